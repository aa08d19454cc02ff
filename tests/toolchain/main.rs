//! Finding, installing, starting and explaining AMD's tools.

#[path = "../common/mod.rs"]
mod common;

mod container;
mod doctor;
mod finding;
mod launcher;
mod messages;
mod releases;
mod scripts;
mod setup;
