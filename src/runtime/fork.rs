//! Keeps a forked child away from its parent's sessions.
//!
//! The child shares the parent's open device and simulator workers, but has none of its threads or
//! buffers. So it may neither use a handle nor free what the handle holds.

#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::diagnostic::{Error, ErrorKind, Result};

/// How many forks lie between the first process and this one. Unlike the pid, it costs no system call.
static FORKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Relaxed);
}

/// A value that is dropped only in the process that made it.
#[derive(Clone, Debug)]
pub(super) struct ProcessLocal<T> {
    /// `None` only while dropping.
    value: Option<T>,
    forks: u32,
}

impl<T> ProcessLocal<T> {
    pub fn new(value: T) -> Self {
        static WATCH: Once = Once::new();
        // SAFETY: the handler only changes an atomic, as a child of a threaded process may.
        WATCH.call_once(|| _ = unsafe { nix::libc::pthread_atfork(None, None, Some(count_fork)) });
        Self {
            value: Some(value),
            forks: FORKS.load(Relaxed),
        }
    }

    pub fn is_inherited(&self) -> bool {
        self.forks != FORKS.load(Relaxed)
    }

    /// The value, or an error in a forked child.
    pub fn local(&self) -> Result<&T> {
        if self.is_inherited() {
            let message = "a forked child cannot use its parent's session, programs or buffers";
            return Err(Error::new(ErrorKind::Usage, message)
                .help("open a new session in the child, or start the child with `exec`"));
        }
        Ok(self)
    }
}

impl<T: Default> Default for ProcessLocal<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for ProcessLocal<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("it has not been dropped")
    }
}

impl<T> DerefMut for ProcessLocal<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("it has not been dropped")
    }
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.value.take());
        }
    }
}
