//! The integration tests, a module for each area.

#![cfg(feature = "cli")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../mock-driver/mod.rs"]
#[allow(unsafe_code, reason = "the mock is written in C")]
mod mock;

mod bad_input;
mod build;
mod cache;
mod cargo;
mod check;
mod compare;
mod docs;
mod exec;
mod first_release;
mod kernels;
mod layers;
mod operators;
mod runtime;
mod sim;
mod tools;
