//! Finding and starting tools: Peano, aiecc, the host compiler, launchers, installation.

mod aiecc;
mod examine;
mod find;
pub(crate) mod host;
mod install;
mod launcher;
mod memo;
pub(crate) mod messages;
mod peano;
mod python;
mod releases;
mod toolset;

pub(crate) use aiecc::{Aiecc, Assembly, Product, is_allocator_retry};
#[cfg(feature = "sim")]
pub(crate) use examine::examine_host_compiler;
pub(crate) use install::Request;
pub(crate) use launcher::Launcher;
pub(crate) use memo::Memory;
pub(crate) use peano::{Compile, Peano};
pub(crate) use python::{Printed, ScriptKernel};
pub(crate) use toolset::{Identity, Settings, Tools};
