//! Building designs for an NPU, mostly with the tools' doubles.

mod artifact;
mod command;
mod designs;
mod kernels;
mod levels;
mod manifest;
mod real;
mod running;

use crate::common::project::{NONE, Project, SCALE};
