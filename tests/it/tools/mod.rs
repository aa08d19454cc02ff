//! Finding, installing, starting and explaining AMD's tools.

mod container;
mod doctor;
mod finding;
mod launcher;
mod messages;
mod processes;
mod releases;
mod scripts;
mod sequences;
mod setup;
mod xclbins;
