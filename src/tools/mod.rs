//! Finding and starting tools: Peano, aiecc, the host compiler, launchers, installation.

pub(crate) mod aiecc;
pub(crate) mod find;
pub(crate) mod host;
pub(crate) mod launcher;
mod memo;
pub(crate) mod messages;
mod peano;
mod python;
pub(crate) mod releases;
mod toolset;

pub(crate) use aiecc::{Aiecc, Assembly, Product, is_allocator_retry};
pub(crate) use launcher::Launcher;
pub(crate) use memo::Memory;
pub(crate) use peano::{Compile, Peano};
pub(crate) use python::{Printed, ScriptKernel};
pub(crate) use toolset::{Identity, Settings, Tools};
