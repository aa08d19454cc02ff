//! The cache, as a user of the program meets it.

#[path = "../common/mod.rs"]
mod common;

mod concurrency;
mod headers;
mod keys;
mod project;
mod property;
mod s3;
mod shared;
mod stale;
mod store;
