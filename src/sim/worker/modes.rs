//! Notices a kernel that uses a rounding or saturation mode without setting it, on a core where
//! some kernel leaves that mode changed.

#![allow(unsafe_code)]

use super::checks::with_checker;
use super::watch::PAGES;
use crate::sim::protocol::{CallSite, Fault, Mode, ModeContents as Contents, Subject};
use crate::sim::system::PAGE_BYTES;

/// One of a core's `npu_sim_modes`.
pub(super) struct ModeRegister {
    mode: Mode,
    page: *mut Contents,
    initial: Contents,
    /// Its value when the latest call began.
    before: u32,
    /// The function that left it changed, and as what. One that takes no buffer is there to do so.
    setter: Option<(usize, Contents)>,
    /// The functions that have been called.
    watched: Vec<usize>,
    /// The calls that read it before any write, each with the offset of the instruction.
    readers: Vec<(CallSite, usize)>,
    is_watching: bool,
}

// SAFETY: the page is its core's, whose calls never overlap.
unsafe impl Send for ModeRegister {}

impl ModeRegister {
    /// # Safety
    /// `modes` must be the address of a loaded library's `npu_sim_modes`.
    pub unsafe fn both(modes: usize) -> [Self; 2] {
        [Mode::Rounding, Mode::Saturation].map(|mode| {
            let page = (modes + mode as usize * PAGE_BYTES) as *mut Contents;
            Self {
                mode,
                page,
                // SAFETY: the caller's promise.
                initial: unsafe { page.read() },
                before: 0,
                setter: None,
                watched: Vec::new(),
                readers: Vec::new(),
                is_watching: false,
            }
        })
    }

    fn value(&self) -> u32 {
        // SAFETY: the library stays loaded, and no page is protected between kernels.
        unsafe { self.page.read_volatile()[0] }
    }

    #[inline]
    pub fn before_call(&mut self, function: usize) {
        if !self.watched.contains(&function) {
            self.watch_or_vary(function);
        }
        if !self.is_watching {
            self.before = self.value();
        }
    }

    #[cold]
    fn watch_or_vary(&mut self, function: usize) {
        let left = |subject: &Subject| match *subject {
            Subject::InheritedMode {
                function: reader,
                mode,
                left,
            } => (reader == function && mode == self.mode).then_some(left),
            _ => None,
        };
        match with_checker(|it| Some(it.trial.as_ref()?.varied.iter().find_map(left))) {
            Some(Some(left)) => {
                let other = if self.value() == 0 {
                    left
                } else {
                    self.initial
                };
                // SAFETY: as in `value`.
                unsafe { self.page.write(other) };
            }
            Some(None) => self.watched.push(function),
            None => {
                self.watched.push(function);
                (self.before, self.is_watching) = (self.value(), true);
                // SAFETY: `after_pause` ends the watch before the page is looked at again.
                unsafe { PAGES[self.mode as usize].begin(self.page as usize) };
            }
        }
    }

    /// `library` is where the kernel's is loaded.
    #[inline]
    pub fn after_pause(&mut self, site: CallSite, has_buffers: bool, library: usize) {
        if std::mem::take(&mut self.is_watching)
            && let Some(reader) = PAGES[self.mode as usize].end()
        {
            self.readers.push((site, reader.wrapping_sub(library)));
        }
        if self.value() != self.before {
            // SAFETY: as in `value`.
            let left = unsafe { self.page.read() };
            self.setter = (has_buffers && left[0] != 0).then_some((site.function, left));
        }
        if let Some((setter, left)) = self.setter {
            while let Some((site, offset)) = self.readers.pop() {
                let (function, mode) = (site.function, self.mode);
                let subject = Subject::InheritedMode {
                    function,
                    mode,
                    left,
                };
                let fault = Fault::InheritedMode { mode, setter };
                with_checker(|it| it.suspect(subject, fault, Some(site), vec![offset]));
            }
        }
    }
}
