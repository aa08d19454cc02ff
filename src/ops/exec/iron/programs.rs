//! The designs that one process launches. Those that it has used last stay loaded.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::{Artifact, Error, ErrorKind, Generation, LoadOptions, Program, Result, Session};
use crate::{ControlCode, Target};

/// IRON gives this name to the only kernel of its xclbins, and passes it by default for any other.
const DEFAULT_KERNEL: &str = "MLIR_AIE";

#[derive(Debug)]
pub(super) struct Programs {
    session: Session,
    timeout: Option<Duration>,
    /// Each with the name of its kernel.
    known: Vec<(Arc<Artifact>, String)>,
    /// By their indices in `known`. The one that was used last comes last.
    loaded: VecDeque<(usize, Program)>,
}

impl Programs {
    pub fn new(session: Session, timeout: Option<Duration>) -> Self {
        Self {
            session,
            timeout,
            known: Vec::new(),
            loaded: VecDeque::new(),
        }
    }

    /// Loads a design, unless it is loaded, and returns its index.
    pub fn add(&mut self, artifact: Arc<Artifact>, kernel: String) -> Result<usize> {
        let is_same = |it: &(_, String)| Arc::ptr_eq(&it.0, &artifact) && it.1 == kernel;
        let index = self.known.iter().position(is_same).unwrap_or_else(|| {
            self.known.push((artifact, kernel));
            self.known.len() - 1
        });
        self.loaded(index).map(|_| index)
    }

    pub fn loaded(&mut self, index: usize) -> Result<&Program> {
        let position = self.loaded.iter().position(|it| it.0 == index);
        let entry = match position.and_then(|it| self.loaded.remove(it)) {
            Some(entry) => entry,
            None => {
                if self.loaded.len() == self.limit() {
                    self.loaded.pop_front();
                }
                (index, self.load(index)?)
            }
        };
        self.loaded.push_back(entry);
        Ok(&self.loaded[self.loaded.len() - 1].1)
    }

    pub fn unload_all(&mut self) {
        self.loaded.clear();
    }

    /// As many as the driver has contexts. On the simulator each is a process.
    fn limit(&self) -> usize {
        let generation = self.session.npu().and_then(|it| it.generation());
        generation.unwrap_or(Generation::Npu2).contexts()
    }

    fn load(&self, index: usize) -> Result<Program> {
        let unknown = || Error::new(ErrorKind::Usage, "another process has loaded this design");
        let (artifact, kernel) = self.known.get(index).ok_or_else(unknown)?;
        let named = Some(kernel).filter(|it| !it.is_empty() && *it != DEFAULT_KERNEL);
        let options = named
            .into_iter()
            .fold(LoadOptions::new(), LoadOptions::kernel);
        let mut program = self.session.load_with(artifact, &options)?;
        program.set_timeout(self.timeout);
        match (self.session.target(), artifact.instructions()) {
            (Target::Simulator, Some(code)) => program.variant(ControlCode::parse(code)?),
            _ => Ok(program),
        }
    }
}
