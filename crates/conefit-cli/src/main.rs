//! The `conefit` command.

#[global_allocator]
static HEAP: conefit_cli::Heap = conefit_cli::Heap;

fn main() -> std::process::ExitCode {
    conefit_cli::run(std::env::args_os()).into()
}
