//! A core with the checks around each of its calls: all that a call needs, on any thread.

use std::sync::Arc;

use super::abi::Frame;
use super::core::{Core, Pause};
use super::modes::ModeRegister;
use super::{shadow, traps};
use crate::sim::arena::Arena;
use crate::sim::protocol::{CallSite, Fault};

pub(super) struct Processor {
    pub core: Core,
    pub modes: Vec<ModeRegister>,
    /// For its canaries.
    pub arena: Arc<Arena>,
}

impl Processor {
    #[inline]
    pub fn call(
        &mut self,
        entry: usize,
        frame: &Frame,
        site: CallSite,
        watches_stack: bool,
    ) -> Pause {
        for register in &mut self.modes {
            register.before_call(site.function);
        }
        if watches_stack {
            shadow::set_watched(self.core.top_of_stack(), true);
        }
        let pause = self.core.call(entry, frame);
        if watches_stack {
            shadow::set_watched(self.core.top_of_stack(), false);
        }
        pause
    }

    /// Looks at what a kernel that was given `buffers` has done, when it returns or blocks.
    #[inline]
    pub fn check(&mut self, site: CallSite, buffers: &[u32]) {
        let overwritten = |&buffer| self.arena.overwritten_beside(buffer);
        if let Some(address) = buffers.iter().find_map(overwritten) {
            traps::report(Fault::Overwritten { address });
            traps::quit();
        }
        for register in &mut self.modes {
            register.after_pause(site, !buffers.is_empty(), self.core.base);
        }
    }
}
