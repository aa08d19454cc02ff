//! Keeps what calls on several threads find in the order in which one thread would find it.
//!
//! Each deferred call has a ticket. It may compute at any time, but it uses the checks or reports a
//! fault only once every earlier call has returned. As in traps.rs, nothing here allocates.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;
use std::time::Duration;

use nix::libc;

/// Tickets start from 1.
const NONE: u64 = 0;
const EAGER_LOOKS: u32 = 1000;
const PAUSE: Duration = Duration::from_micros(100);

/// The ticket of the oldest call, and its thread, while it runs.
static TURN: AtomicU64 = AtomicU64::new(NONE);
static HOLDER: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static TICKET: Cell<u64> = const { Cell::new(NONE) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ThreadHandle(usize);

impl ThreadHandle {
    pub fn current() -> Self {
        // SAFETY: always.
        Self(unsafe { libc::pthread_self() } as usize)
    }
}

pub(super) fn with_ticket(ticket: u64, call: impl FnOnce()) {
    TICKET.set(ticket);
    call();
    TICKET.set(NONE);
}

pub(super) fn is_deferred() -> bool {
    TICKET.get() != NONE
}

pub(super) fn give(ticket: u64, thread: ThreadHandle) {
    HOLDER.store(thread.0, Release);
    TURN.store(ticket, Release);
}

pub(super) fn end() {
    TURN.store(NONE, Release);
    HOLDER.store(0, Release);
}

/// Returns at once outside a deferred call.
#[inline]
pub(super) fn wait() {
    let (ticket, mut looks) = (TICKET.get(), 0..EAGER_LOOKS);
    while ticket != NONE && TURN.load(Acquire) != ticket {
        match looks.next() {
            Some(_) => thread::yield_now(),
            None => thread::sleep(PAUSE),
        }
    }
}

/// Sends a signal on to the thread whose turn it is. Returns whether that is another.
pub(super) fn pass_on(signal: libc::c_int) -> bool {
    let holder = HOLDER.load(Acquire);
    let is_another = holder != 0 && ThreadHandle(holder) != ThreadHandle::current();
    // SAFETY: the threads that run kernels never end.
    is_another && unsafe { libc::pthread_kill(holder as libc::pthread_t, signal) } == 0
}
