//! Building designs for an NPU, mostly with the tools' doubles.

#[path = "../common/mod.rs"]
mod common;

mod artifact;
mod command;
mod designs;
mod kernels;
mod levels;
mod manifest;
mod real;
mod running;

use common::project::{NONE, Project, SCALE};
