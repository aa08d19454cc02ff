//! Finding and starting tools: Peano, aiecc, the host compiler, launchers, installation.

mod aiecc;
pub(crate) mod depfile;
pub(crate) mod env;
pub(crate) mod messages;
mod peano;
pub(crate) mod process;
mod script;
mod tools;
mod work;

pub(crate) use aiecc::{Aiecc, Assembled, Assembly, Product};
pub(crate) use peano::{Compile, Compiled, Peano};
pub(crate) use process::{Invocation, Outcome, Runner};
pub(crate) use script::{Printed, ScriptKernel};
pub(crate) use tools::{Identity, Launcher, Settings, Tools};
pub(crate) use work::WorkFolder;
