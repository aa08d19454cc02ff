//! The designs that take turns on one simulated array.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use crate::artifact::Artifact;
use crate::diagnostic::Result;
use crate::sim::{Pool, Settings, Simulation};

/// A design, with all that loading it takes.
#[derive(Debug)]
pub(super) struct Member {
    pub artifact: Artifact,
    pub pool: Arc<Pool>,
    pub settings: Settings,
}

/// What a step runs: control code, or else the design's own sequence.
pub(super) struct Code {
    pub member: Arc<Member>,
    pub control_code: Option<Vec<u8>>,
}

/// Each design has a simulation of its own, by the name that it was fused under.
#[derive(Debug, Default)]
pub(super) struct Array {
    simulations: HashMap<String, Simulation>,
    /// The one that is loaded.
    current: String,
}

impl Member {
    fn key(&self) -> &str {
        self.artifact.kernel().unwrap_or_default()
    }
}

impl Array {
    /// Loads `member` afresh, unless it is the one that is loaded.
    pub fn switch_to(&mut self, member: &Member) -> Result<&mut Simulation> {
        let is_other = self.current != member.key();
        member.key().clone_into(&mut self.current);
        Ok(match self.simulations.entry(self.current.clone()) {
            Entry::Occupied(entry) if is_other => entry.into_mut().reload(),
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (pool, settings) = (Arc::clone(&member.pool), member.settings.clone());
                entry.insert(Simulation::load(&member.artifact, pool, settings)?)
            }
        })
    }

    /// `None` if it has never been loaded here.
    pub fn simulation_of(&mut self, member: &Member) -> Option<&mut Simulation> {
        self.simulations.get_mut(member.key())
    }
}
