//! The cache, as a user of the program meets it.

mod concurrency;
mod headers;
mod keys;
mod precompiled;
mod project;
mod property;
mod s3;
mod shared;
mod stale;
mod store;
