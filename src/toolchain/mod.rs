//! Finding and starting tools: Peano, aiecc, the host compiler, launchers, installation.

mod aiecc;
pub(crate) mod env;
mod examine;
mod find;
pub(crate) mod host;
mod install;
mod launcher;
mod memo;
pub(crate) mod messages;
mod peano;
pub(crate) mod process;
mod releases;
mod script;
mod tools;
mod work;

pub(crate) use aiecc::{Aiecc, Assembly, Product, is_allocator_retry};
#[cfg(feature = "sim")]
pub(crate) use examine::examine_host_compiler;
pub(crate) use install::Request;
pub(crate) use launcher::Launcher;
pub(crate) use memo::Memory;
pub(crate) use peano::{Compile, Peano};
pub(crate) use process::{Invocation, Outcome, Runner};
pub(crate) use script::{Printed, ScriptKernel};
pub(crate) use tools::{Identity, Settings, Tools};
pub(crate) use work::WorkFolder;
