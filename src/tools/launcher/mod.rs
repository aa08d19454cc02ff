//! Running the tools through another program, which may be the only one that can see them.

mod container;
mod probe;

use std::ffi::OsString;
use std::path::PathBuf;

use super::Settings;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Invocation, env};

pub(super) use probe::probe;

/// What starts the tools, if we do not start them directly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Launcher {
    /// A command, split as a shell would, that is given the tool and its arguments.
    Prefix(String),
    /// An image for Podman or Docker.
    Container(String),
}

impl Launcher {
    /// Runs the tools directly, whatever the environment says.
    #[cfg(feature = "cli")]
    pub(crate) const NONE: Self = Self::Prefix(String::new());

    /// The one in the settings, or else in the environment.
    pub(crate) fn chosen(settings: &Settings) -> Option<Self> {
        let chosen = (settings.launcher.clone())
            .or_else(|| env::text("NPU_BUILD_CONTAINER").map(Self::Container))
            .or_else(|| env::text("IRON_TOOL_LAUNCHER").map(Self::Prefix));
        chosen.filter(|it| !matches!(it, Self::Prefix(command) if command.trim().is_empty()))
    }

    /// The command that runs `tool` with access to these folders.
    pub(super) fn wrap(&self, tool: Invocation, access: &Access) -> Result<Invocation> {
        match self {
            Self::Prefix(command) => prefixed(command, tool),
            Self::Container(image) => container::wrap(image, &tool, access),
        }
    }
}

impl std::fmt::Display for Launcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Prefix(command) => write!(f, "behind the launcher `{command}`"),
            Self::Container(image) => write!(f, "in the image `{image}`"),
        }
    }
}

/// The folders that a command needs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

impl Access {
    pub fn writing(folder: impl Into<PathBuf>) -> Self {
        Self {
            read: Vec::new(),
            write: vec![folder.into()],
        }
    }
}

fn prefixed(command: &str, tool: Invocation) -> Result<Invocation> {
    let words = shlex::split(command).unwrap_or_default();
    let Some((name, arguments)) = words.split_first() else {
        let message = format!("the launcher `{command}` is not a command: is a quote left open?");
        return Err(Error::new(ErrorKind::Usage, message));
    };
    // Made absolute now, since the command may run in another folder.
    let program = env::program(name).ok_or_else(|| {
        let message = format!("the launcher `{name}` is not a program that can be found");
        Error::new(ErrorKind::Unavailable, message)
            .help("correct --launcher or IRON_TOOL_LAUNCHER; quote a path that has spaces")
    })?;
    let mut launched = Invocation::new(program).args(arguments);
    // A launcher need not pass our environment on.
    if !tool.variables.is_empty() {
        launched = launched.arg("env").args(assignments(&tool));
    }
    launched = launched.args(tool.words());
    launched.folder = tool.folder;
    Ok(launched)
}

/// `NAME=VALUE` for each variable that a command sets.
fn assignments(tool: &Invocation) -> impl Iterator<Item = OsString> {
    let variables = tool.variables.iter();
    variables.map(|(name, value)| [name.as_ref(), value.as_os_str()].join("=".as_ref()))
}
