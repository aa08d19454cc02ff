//! Stops every child, and every child's child, when the user interrupts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::diagnostic::{Error, ErrorKind, Result};

static WATCHED: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Fails once the user has interrupted. Long waits and loops should ask now and then.
pub(crate) fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) {
        return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
    }
    Ok(())
}

pub(super) fn is_watched() -> bool {
    WATCHED.load(Ordering::SeqCst)
}

/// A running child's process group, which an interrupt stops.
pub(super) struct Group(Pid);

impl Group {
    pub fn enlist(leader: Pid) -> Self {
        groups().push(leader);
        let group = Self(leader);
        group.kill_if_interrupted();
        group
    }

    fn kill_if_interrupted(&self) {
        if check_interrupt().is_err() {
            let _ = killpg(self.0, Signal::SIGKILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill_if_interrupted();
        groups().retain(|&leader| leader != self.0);
    }
}

fn groups() -> MutexGuard<'static, Vec<Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes over the signals that end a program, which is the business of `main` and not of a library.
///
/// A signal then stops the tools, whose callers fail with [`ErrorKind::Interrupted`] and clean up
/// as they return. If the program has not ended soon after, the signal ends it.
#[cfg(feature = "cli")]
pub(crate) fn stop_tools_on_interrupt() {
    use std::thread;
    use std::time::Duration;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    const GRACE: Duration = Duration::from_secs(1);

    let signal_all = |signal| {
        let groups = groups();
        for &leader in groups.iter() {
            let _ = killpg(leader, signal);
        }
        !groups.is_empty()
    };
    let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
    let ignored = ignored_signals();
    let wanted = wanted.iter().filter(|&n| ignored >> (n - 1) & 1 == 0);
    let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) else {
        return;
    };
    WATCHED.store(true, Ordering::SeqCst);
    thread::spawn(move || {
        let Some(received) = signals.forever().next() else {
            return;
        };
        INTERRUPTED.store(true, Ordering::SeqCst);
        if signal_all(Signal::SIGTERM) {
            thread::sleep(GRACE);
            signal_all(Signal::SIGKILL);
            // Stopping a container takes a command of its own.
            thread::sleep(GRACE * 4);
        } else {
            thread::sleep(GRACE / 4);
        }
        let _ = signal_hook::low_level::emulate_default_handler(received);
    });
}

/// A bit for each signal that `nohup` or a shell has told us to ignore.
#[cfg(feature = "cli")]
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .unwrap_or(0)
}
