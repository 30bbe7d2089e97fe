//! The `conefit` command line, as a function that other programs can call.
//!
//! This crate owns flags, messages, the results folder and its report. It holds no arithmetic, and takes the
//! defaults of every method from the crate that implements it.

mod advice;
mod args;
mod basis;
mod console;
mod demo;
mod diagnostics;
mod extraction;
mod factor;
mod failure;
mod folder;
mod generate;
mod groups;
mod heap;
mod info;
mod input;
mod interrupt;
mod job;
mod known;
mod litter;
mod maps;
mod nmf;
mod nnls;
mod objective;
mod problem;
mod reading;
mod reference;
mod report;
mod results;
mod search;
mod supports;
mod unmix;

use std::ffi::OsString;

use clap::Parser;

use crate::args::{Arguments, Command};
use crate::failure::Failure;
pub use crate::heap::Heap;
use crate::interrupt::Interrupt;

/// Runs one command. `args` starts with the program's name, as [`std::env::args_os`] does.
///
/// Returns the exit status: 0 with a result, 1 for bad data or a failure, 2 for bad usage, and 130
/// after Ctrl-C.
///
/// The call writes to standard output and error, and handles Ctrl-C as the process's main job: while
/// there is no result to save yet, Ctrl-C ends the process. A handler that was installed before the
/// call keeps working; the default one is not put back. Results larger than memory need [`Heap`].
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments = match Arguments::try_parse_from(args) {
        Ok(arguments) => arguments,
        Err(usage) => {
            // Help and usage have nowhere else to go if their stream is closed.
            let _ = usage.print();
            return if usage.use_stderr() { failure::BAD_USAGE } else { 0 };
        }
    };
    dispatch(&arguments.command).unwrap_or_else(|failure| {
        console::tell(format_args!("error: {failure}"));
        failure.exit_status()
    })
}

fn dispatch(command: &Command) -> Result<u8, Failure> {
    let interrupt = Interrupt::listen()?;
    match command {
        Command::Demo(args) => demo::run(args, &interrupt),
        Command::Factor(args) => factor::run(args, &interrupt),
        Command::Apply(args) => factor::apply::run(args, &interrupt),
        Command::Generate(args) => generate::run(args),
        Command::Info(args) => info::run(args),
        Command::Unmix(args) => unmix::run(args, &interrupt),
        Command::Nmf(args) => nmf::run(args, &interrupt),
        Command::Nnls(args) => nnls::run(args, &interrupt),
    }?;
    Ok(if interrupt.happened() { interrupt::EXIT_STATUS } else { 0 })
}
