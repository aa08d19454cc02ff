//! Decides which calls of kernels may run on other threads, and when the machine must wait for them.
//!
//! The machine goes on as if a deferred call had returned, and waits only when it touches a buffer
//! that the core has ever been given. So its schedule is the same with any number of threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use object::{Object, ObjectSymbol};

use super::threads::{CoreSet, Threads};
use crate::sim::protocol::{CallSite, Setup, SharedProgress};

/// A shorter call is over before another thread could have it.
const LONG_CALL: Duration = Duration::from_micros(10);
/// So many long calls in a row show that a function is slow, and not just the machine busy.
const LONG_CALLS: u8 = 3;
/// One in so many calls of a quick function is timed.
const SAMPLING: u32 = 61;
/// So many quick calls after a slow one are deferred too, or they would have to wait for it.
const MAX_FOLLOWERS: u32 = 128;
/// From this one on, a library has the function below if any of its kernels can block.
const MARKED_ABI: u32 = 3;
const BLOCKING_MARK: &str = "npu_sim_array";
/// What a kernel may use of the C library, beside its mathematics, since it keeps no state.
const STATELESS: [&str; 5] = ["memcmp", "memcpy", "memmove", "memset", "strlen"];

pub(super) struct Deferring {
    threads: Threads,
    /// Those whose calls may be deferred.
    able: CoreSet,
    /// By buffer, the cores that have been given it. A kernel may have kept the pointer.
    users: Vec<CoreSet>,
    /// By core, the others that have been given one of its buffers.
    sharers: Vec<CoreSet>,
    /// By function.
    paces: Vec<Arc<Pace>>,
    calls: u32,
    /// How many more quick calls may be deferred.
    followers: u32,
}

/// How many of a function's latest calls were long.
#[derive(Default)]
pub(super) struct Pace(AtomicU8);

impl Pace {
    pub fn time<T>(&self, call: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = call();
        let (old, is_long) = (self.0.load(Relaxed), start.elapsed() >= LONG_CALL);
        let new = if is_long { LONG_CALLS.min(old + 1) } else { 0 };
        if new != old {
            self.0.store(new, Relaxed);
        }
        result
    }
}

impl Deferring {
    /// `None` if every call is to run at once. The counts are of cores, buffers and functions.
    pub fn new(
        setup: &Setup<'_>,
        [cores, buffers, functions]: [usize; 3],
        progress: &Arc<SharedProgress>,
    ) -> Option<Self> {
        // These look at each call as it returns, or at one thread.
        let is_watched = setup.debugged
            || setup.record.is_some()
            || setup.trial.is_some()
            || setup.sought.is_some();
        let count = setup.threads.min(cores);
        let is_possible = setup.abi >= MARKED_ABI && cores <= CoreSet::BITS as usize;
        (count > 1 && is_possible && !is_watched).then(|| Self {
            threads: Threads::new(count, Arc::clone(progress)),
            able: 0,
            users: vec![0; buffers],
            sharers: vec![0; cores],
            paces: (0..functions).map(|_| Arc::default()).collect(),
            calls: 0,
            followers: 0,
        })
    }

    pub fn add_library(&mut self, cores: &[usize], library: &[u8]) {
        if is_self_contained(library) == Some(true) {
            self.able = cores.iter().fold(self.able, |set, it| set | 1 << it);
        }
    }

    /// Notes that a core is about to be given these buffers.
    #[inline]
    pub fn give(&mut self, core: usize, buffers: &[u32]) {
        for &buffer in buffers {
            let users = &mut self.users[buffer as usize];
            if *users & 1 << core == 0 {
                self.sharers[core] |= *users;
                for (other, sharers) in self.sharers.iter_mut().enumerate() {
                    *sharers |= (*users >> other & 1) << core;
                }
                *users |= 1 << core;
            }
        }
    }

    /// Whether to defer a call that returns nothing.
    #[inline]
    pub fn wants(&mut self, site: CallSite) -> bool {
        if self.able & 1 << site.core == 0 {
            return false;
        }
        self.followers = match self.paces[site.function].0.load(Relaxed) {
            LONG_CALLS => MAX_FOLLOWERS,
            _ if self.threads.is_idle() => 0,
            _ => self.followers.saturating_sub(1),
        };
        self.followers > 0
    }

    pub fn defer(&mut self, site: CallSite, call: impl FnOnce() + Send + 'static) {
        self.threads.finish(self.sharers[site.core]);
        let pace = Arc::clone(&self.paces[site.function]);
        self.threads.defer(site, Box::new(move || pace.time(call)));
    }

    /// Makes way for a call that is not deferred. Returns its function's pace, if it is to be timed.
    #[inline]
    pub fn make_way(&mut self, function: usize) -> Option<&Pace> {
        self.finish();
        self.calls = self.calls.wrapping_add(1);
        let pace = &*self.paces[function];
        (self.calls < SAMPLING || self.calls.is_multiple_of(SAMPLING) || pace.0.load(Relaxed) > 0)
            .then_some(pace)
    }

    /// Waits for the calls that may use a buffer.
    #[inline]
    pub fn claim(&mut self, buffer: u32) {
        if !self.threads.is_idle() {
            self.threads.finish(self.users[buffer as usize]);
        }
    }

    #[inline]
    pub fn finish(&mut self) {
        self.threads.finish(CoreSet::MAX);
    }
}

/// Whether a library's kernels never block, print, or use any state that cores share.
fn is_self_contained(library: &[u8]) -> Option<bool> {
    let file = object::File::parse(library).ok()?;
    file.symbol_table()?;
    let can_block = (file.symbols()).any(|it| it.name().is_ok_and(|it| it.contains(BLOCKING_MARK)));
    let is_stateless = |import: object::Import<'_>| {
        let object::NameOrOrdinal::Name(name) = import.name() else {
            return false;
        };
        // Each thread has a floating-point environment of its own.
        let is_mathematics = import.library().starts_with(b"libm.") && !name.starts_with(b"fe");
        // The start-up code has weak references.
        import.is_weak() || is_mathematics || STATELESS.iter().any(|it| it.as_bytes() == name)
    };
    Some(!can_block && file.imports().ok()?.all(|it| it.is_ok_and(is_stateless)))
}
