//! The `conefit` command.

fn main() -> std::process::ExitCode {
    conefit_cli::run(std::env::args_os()).into()
}
