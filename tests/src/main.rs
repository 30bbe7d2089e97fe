//! The `conefit` command, for the tests of this package to run.

fn main() -> std::process::ExitCode {
    conefit_cli::run(std::env::args_os()).into()
}
