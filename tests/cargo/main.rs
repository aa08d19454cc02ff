//! Designs in crates: build scripts, bindings, and new projects.

#![allow(unsafe_code, reason = "the mock is written in C")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../runtime/mock/mod.rs"]
mod mock;

mod crates;
mod new;
mod script;
mod shell;
