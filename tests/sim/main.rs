//! The simulator, and `npu-build run`.

#![cfg(feature = "cli")]

#[path = "../common/mod.rs"]
mod common;

mod built;
mod corpus;
mod data;
mod designs;
mod directions;
mod faults;
mod hosts;
mod isolation;
mod kernels;
mod options;
mod samples;
mod support;
