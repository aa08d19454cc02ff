//! Designs in crates: build scripts, bindings, and new projects.

#![allow(unsafe_code, reason = "the mock is written in C")]

mod crates;
mod new;
mod script;
mod shell;
