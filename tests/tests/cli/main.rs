//! Runs the `conefit` command as a user does, each test in a folder of its own.

mod bad_input;
mod folder;
mod missing;
mod objective;
mod real_data;
mod results;
mod sandbox;
mod sparse;
mod streams;
