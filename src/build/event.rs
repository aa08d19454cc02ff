//! Progress events of a build. The build itself prints nothing.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::cache::{Observation, is_system_path};
use crate::diagnostic::Diagnostic;

/// Something that has happened in a build: see [`Toolchain::observe`](crate::Toolchain::observe).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A step has to run.
    Started(&'a Step),
    /// A step that started has succeeded or failed.
    Finished(&'a Step),
    /// Another build is running the same step, and this one waits for its result.
    Waiting(&'a Step),
    /// A step's result came from the cache.
    Fresh(&'a Step),
    /// Why a step's result was not in the cache. Sent only if explanations were asked for.
    Missed(&'a Step, &'a [String]),
    /// A command is about to run. It is quoted for a shell.
    Command(&'a str),
    /// A warning or a note, new or replayed from the cache. Errors are returned, not sent.
    Finding(&'a Diagnostic),
    /// The result depends on this file, or on what this folder holds. It may be sent more than once.
    ReadFile(&'a Path),
    /// The result depends on there being nothing at this path. It may be sent more than once.
    NotFound(&'a Path),
    /// The result depends on this environment variable. It may be sent more than once.
    ReadVariable(&'a str),
}

impl<'a> Event<'a> {
    /// The event that reports a dependency.
    pub(crate) fn of(observation: &'a Observation) -> Option<Self> {
        match observation {
            Observation::File(path, _)
            | Observation::Tool(path, _)
            | Observation::Listing(path, _)
            | Observation::Present(path) => Some(Self::ReadFile(path)),
            Observation::NoFile(path) | Observation::NoFolder(path) => {
                (!is_system_path(path)).then_some(Self::NotFound(path))
            }
            Observation::Variable(name, _) => Some(Self::ReadVariable(name)),
            Observation::Location(..) | Observation::Here(_) => None,
        }
    }
}

/// A part of a build that is cached by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// What is being done, such as `Compiling`.
    pub verb: &'static str,
    /// What it is done to, such as `mul.cc`.
    pub subject: String,
    /// Replaces the cache's own explanation of a miss.
    pub(crate) reason: Option<&'static str>,
}

impl Step {
    pub(crate) fn new(verb: &'static str, subject: impl Into<String>) -> Self {
        Self {
            verb,
            subject: subject.into(),
            reason: None,
        }
    }

    pub(crate) fn because(self, reason: &'static str) -> Self {
        let reason = Some(reason);
        Self { reason, ..self }
    }
}

/// The callback for events, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Observer(Option<Arc<Callback>>);

type Callback = dyn Fn(Event<'_>) + Send + Sync;

impl Observer {
    pub fn new(callback: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    pub fn send(&self, event: Event<'_>) {
        tracing::trace!(?event);
        if let Some(callback) = &self.0 {
            callback(event);
        }
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}
