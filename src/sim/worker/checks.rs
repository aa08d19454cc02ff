//! What happens when one of a kernel's checks fails.
//!
//! A certain fault ends the worker, unless it is allowed. What hardware may tolerate is noted as a
//! suspicion, and the kernel goes on. The parent then tries whether it changes an output.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashSet};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use nix::libc;

use super::shadow::GRANULE;
use super::written::Written;
use super::{shadow, traps, turn, watch};
use crate::diagnostic::Code;
use crate::machine::Buffer;
use crate::os::locked;
use crate::sim::arena::{Arena, Slots};
use crate::sim::protocol::{CallSite, Fault, Incident, Setup, SharedProgress, Subject, Trial};
use crate::sim::system::PAGE_BYTES;

static CHECKER: Mutex<Option<Checker>> = Mutex::new(None);

pub(super) struct Checker {
    progress: Arc<SharedProgress>,
    slots: Slots,
    pub has_shadow: bool,
    /// By buffer, if there is a shadow.
    written: Vec<Written>,
    allowed: Vec<String>,
    is_debugged: bool,
    pub trial: Option<Trial>,
    /// All so far, each with whether the current run has raised it.
    suspicions: BTreeMap<Subject, (Incident<'static>, bool)>,
    /// The pages of statics that a trial has made writable.
    unprotected: HashSet<usize>,
}

#[inline]
pub(super) fn with_checker<T>(action: impl FnOnce(&mut Checker) -> T) -> T {
    turn::wait();
    action(
        locked(&CHECKER)
            .as_mut()
            .expect("it is installed before any kernel"),
    )
}

impl Checker {
    pub fn install(
        setup: &Setup<'_>,
        buffers: &[Buffer],
        arena: &mut Arena,
        progress: Arc<SharedProgress>,
    ) -> std::io::Result<()> {
        let mut checker = Self {
            progress,
            slots: arena.slots,
            has_shadow: setup.checks.sanitize,
            written: Vec::new(),
            allowed: setup.checks.allowed.clone(),
            is_debugged: setup.debugged,
            trial: setup.trial.clone(),
            suspicions: BTreeMap::new(),
            unprotected: HashSet::new(),
        };
        if checker.trial.is_some() || checker.allows(Code::OutOfBounds) {
            arena.remove_guards()?;
        }
        if checker.has_shadow {
            shadow::create(arena.addresses())?;
            for (buffer, index) in buffers.iter().zip(0..) {
                let mut written = Written::nothing(arena.slots.addresses(index as usize, buffer));
                if buffer.initial.is_some() || buffer.tile.is_none() || checker.trial.is_some() {
                    written.mark_all();
                }
                checker.written.push(written);
                if let Some(trial) = &checker.trial {
                    let junk = trial.junk(Subject::Unwritten { buffer: index });
                    (arena.bytes(index).iter_mut().enumerate()).for_each(|(at, it)| *it = junk(at));
                }
            }
        }
        *locked(&CHECKER) = Some(checker);
        Ok(())
    }

    fn allows(&self, code: Code) -> bool {
        self.allowed.iter().any(|it| it == code.name())
    }

    pub fn suspect(
        &mut self,
        subject: Subject,
        fault: Fault<'static>,
        site: Option<CallSite>,
        frames: Vec<usize>,
    ) {
        let incident = Incident {
            fault,
            site,
            frames,
        };
        self.suspicions.insert(subject, (incident, true));
    }

    /// Suspects the running kernel. Returns whether that is new.
    fn suspect_kernel(&mut self, subject: Subject, fault: Fault<'static>) -> bool {
        if let Some((_, is_current)) = self.suspicions.get_mut(&subject) {
            *is_current = true;
            return false;
        }
        let mut frames = Vec::new();
        traps::walk_stack(false, &mut |offset| frames.push(offset));
        self.suspect(subject, fault, self.progress.running(), frames);
        true
    }

    /// Those that were raised since the last call.
    pub fn take_suspicions(&mut self) -> Vec<(Subject, Incident<'static>)> {
        let current = self.suspicions.iter_mut().filter(|(_, it)| it.1);
        let take =
            |(&subject, (incident, is_current)): (&Subject, &mut (Incident<'static>, bool))| {
                *is_current = false;
                (subject, incident.clone())
            };
        current.map(take).collect()
    }

    /// Whether no access to a buffer's own bytes can be suspect any more.
    pub fn is_written(&self, buffer: u32) -> bool {
        (self.written.get(buffer as usize)).is_none_or(Written::is_complete)
    }

    /// A DMA, the sequence or a core's own code writes to a buffer.
    #[inline]
    pub fn writing(&mut self, buffer: u32, range: Range<usize>) {
        if let Some(written) = self.written.get_mut(buffer as usize) {
            written.mark(range);
        }
    }

    /// A DMA, if `is_sent`, or else a core reads a buffer.
    #[inline]
    pub fn reading(&mut self, buffer: u32, range: Range<usize>, is_sent: bool) {
        let Some(written) = self.written.get_mut(buffer as usize) else {
            return;
        };
        let Some((offset, count)) = written.gaps(range.clone()) else {
            return;
        };
        // Once is enough, and a kernel is slow while its reads are seen.
        written.mark_all();
        let (subject, writer) = (Subject::Unwritten { buffer }, written.writer);
        if is_sent {
            let fault = Fault::SentUnwritten {
                buffer,
                offset,
                count,
                of: range.len(),
            };
            self.suspect(subject, fault, writer, Vec::new());
        } else {
            self.suspect_kernel(subject, Fault::ReadUnwritten { buffer, offset });
        }
    }

    /// The running kernel's function, and the offset of `caller` in its library.
    fn place(&self, caller: usize) -> (usize, usize) {
        let function = self.progress.running().unwrap_or_default().function;
        (function, caller.wrapping_sub(traps::running_library()))
    }

    /// Returns whether to single-step.
    fn access(&mut self, write: bool, range: Range<usize>, caller: usize) -> bool {
        let slot = self.slots.slot_of(range.start);
        let buffer = slot.and_then(|it| self.written.get_mut(it));
        let inside = buffer.as_ref().map_or(0..0, |it| it.addresses.clone());
        if let (Some(slot), Some(written)) = (slot, buffer)
            && inside.start <= range.start
            && range.end <= inside.end
        {
            let range = range.start - inside.start..range.end - inside.start;
            if write {
                written.writer = self.progress.running();
                written.mark(range);
            } else {
                self.reading(slot as u32, range, false);
            }
            return false;
        }

        if range.clone().any(shadow::is_watched) && range.clone().all(shadow::is_allowed) {
            if !write {
                self.read_local(range, caller);
            }
            return false;
        }

        let fault = Fault::OutOfBounds {
            write,
            address: range.start,
            bytes: Some(range.len()),
        };
        let (function, offset) = self.place(caller);
        let subject = Subject::StrayRead { function, offset };
        let mut strays = range.filter(|it| !inside.contains(it) && !shadow::is_allowed(*it));
        if self.allows(Code::OutOfBounds) {
            false
        } else if write || self.is_debugged && !self.allows(Code::StrayRead) {
            traps::die(fault)
        } else if let Some(trial) = &self.trial {
            let junk = trial.junk(subject);
            strays.for_each(|address| self.overwrite(address, junk(address)));
            false
        } else if !watch::is_stepping()
            && self.suspect_kernel(subject, fault)
            && !self.is_debugged
            && let Some(first) = strays.next()
        {
            let following = strays.zip(first + 1..).take_while(|(a, b)| a == b).count();
            // SAFETY: what the shadow forbids is in the arena, or is a variable's padding.
            unsafe { watch::for_write(first..first + 1 + following) };
            true
        } else {
            false
        }
    }

    /// Looks for g++'s filling of unset locals in what a kernel reads from a watched stack.
    fn read_local(&mut self, range: Range<usize>, caller: usize) {
        const UNSET: [u8; GRANULE] = [0xfe; GRANULE];
        let (function, offset) = self.place(caller);
        let subject = Subject::UnsetLocal { function, offset };
        let granules = (range.start / GRANULE..range.end.div_ceil(GRANULE)).map(|it| it * GRANULE);
        for granule in granules.filter(|&it| shadow::is_watched(it)) {
            shadow::set_watched(granule..granule + GRANULE, false);
            // SAFETY: only a stack is watched, and its kernel waits for us.
            let bytes = unsafe { &mut *(granule as *mut [u8; GRANULE]) };
            match &self.trial {
                _ if *bytes != UNSET => {}
                Some(trial) if trial.varies(subject) => {
                    *bytes = std::array::from_fn(trial.junk(subject))
                }
                Some(_) => {}
                None => _ = self.suspect_kernel(subject, Fault::UnsetLocal),
            }
        }
    }

    /// Changes a byte that the shadow forbids.
    fn overwrite(&mut self, address: usize, value: u8) {
        let page = address / PAGE_BYTES * PAGE_BYTES;
        // SAFETY: the byte is a guard or padding, and its page only gains rights.
        unsafe {
            // A constant may share its page with code.
            if self.slots.slot_of(address).is_none() && self.unprotected.insert(page) {
                let access = libc::PROT_READ | libc::PROT_WRITE;
                if libc::mprotect(page as _, PAGE_BYTES, access | libc::PROT_EXEC) != 0 {
                    libc::mprotect(page as _, PAGE_BYTES, access);
                }
            }
            (address as *mut u8).write_volatile(value);
        }
    }

    /// Whether the fault lies in where the host's compiler put a variable, and not in the offset.
    fn is_variable_misplaced(&self, address: usize, alignment: usize) -> bool {
        // It puts none that could hold a vector off a multiple of this.
        const LEAST_ALIGNMENT: usize = 16;
        let start = || {
            self.has_shadow
                .then(|| shadow::start_of_variable(address))?
        };
        self.slots.slot_of(address).is_none()
            && address.is_multiple_of(LEAST_ALIGNMENT)
            && start().is_none_or(|start| !start.is_multiple_of(alignment))
    }
}

/// `struct npu_sim_checks` of npu_sim/host.h.
#[repr(C)]
pub(super) struct Callbacks {
    access: extern "C" fn(u32, usize, usize, usize) -> u32,
    misaligned: extern "C" fn(u32, usize, usize, usize, usize) -> usize,
    assert_failed: unsafe extern "C" fn(*const c_char),
    promise_broken: extern "C" fn(i64, i64),
    arena: usize,
    arena_bytes: usize,
}

impl Callbacks {
    pub fn new(arena: Range<usize>) -> Self {
        Self {
            access,
            misaligned,
            assert_failed,
            promise_broken,
            arena: arena.start,
            arena_bytes: arena.len(),
        }
    }
}

extern "C" fn access(store: u32, address: usize, bytes: usize, caller: usize) -> u32 {
    let range = address..address.saturating_add(bytes);
    with_checker(|it| it.access(store != 0, range, caller)).into()
}

extern "C" fn misaligned(
    store: u32,
    address: usize,
    bytes: usize,
    alignment: usize,
    caller: usize,
) -> usize {
    with_checker(|checker| {
        if checker.is_variable_misplaced(address, alignment) {
            let (function, offset) = checker.place(caller);
            let subject = Subject::UnalignedVariable { function, offset };
            checker.suspect_kernel(subject, Fault::UnalignedVariable { alignment });
            address
        } else if checker.allows(Code::MisalignedAccess) {
            address / alignment * alignment
        } else {
            traps::die(Fault::Misaligned {
                write: store != 0,
                address,
                bytes,
                alignment,
            })
        }
    })
}

unsafe extern "C" fn assert_failed(condition: *const c_char) {
    if !with_checker(|it| it.allows(Code::FailedAssert)) {
        // SAFETY: the header passes a string literal.
        let condition = unsafe { CStr::from_ptr(condition) };
        traps::die(Fault::AssertFailed(condition.to_string_lossy()))
    }
}

extern "C" fn promise_broken(iterations: i64, promised: i64) {
    if !with_checker(|it| it.allows(Code::LoopCount)) {
        traps::die(Fault::PromiseBroken {
            iterations,
            promised,
        })
    }
}
