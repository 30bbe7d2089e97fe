//! Runs the `conefit` command as a user does, each test in a folder of its own.

mod advice;
mod bad_input;
mod factor;
mod folder;
mod large;
mod matching;
mod missing;
mod nmf;
mod objective;
#[path = "../public/mod.rs"]
mod public;
mod real_data;
mod results;
mod sandbox;
mod scenes;
mod search;
mod sparse;
mod streams;
mod unmix;
