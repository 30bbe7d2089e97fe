//! Runs the `conefit` command as a user does, each test in a folder of its own.

mod bad_input;
mod folder;
mod matching;
mod missing;
mod objective;
mod real_data;
mod results;
mod sandbox;
mod scenes;
mod sparse;
mod streams;
