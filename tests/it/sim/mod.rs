//! The simulator, and `npu-build run`.

mod built;
mod careful;
mod contexts;
mod corpus;
mod data;
mod designs;
mod directions;
mod faults;
mod files;
mod hosts;
mod inside;
mod isolation;
mod kernels;
mod options;
mod precompiled;
mod profile;
mod profile_sweeps;
mod profile_table;
mod projects;
mod samples;
mod sequences;
mod suite;
mod support;
mod threads;
