//! Stops every child, and every child's child, when the user interrupts.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::locked;

static WATCHED: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
/// The user's command, while one runs.
#[cfg(feature = "cli")]
pub(super) static FOREGROUND: Mutex<Option<Pid>> = Mutex::new(None);

/// Fails once the user has interrupted. Long waits and loops should ask now and then.
pub(crate) fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) {
        return Err(interrupted());
    }
    Ok(())
}

pub(super) fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted")
}

/// Whether the program has taken over its signals.
pub(super) fn is_watched() -> bool {
    WATCHED.load(Ordering::SeqCst)
}

/// The process group of a running tool, which stops, continues and ends with this process.
///
/// Its leader is a shell that waits for the end of a pipe from us, and then kills the group. So the
/// tool and its children do not outlive us, even if we are killed outright.
pub(super) struct Group {
    leader: Child,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        const WATCHDOG: &str = "trap '' HUP TERM TSTP; read -r _; kill -s KILL 0";
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG]).process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let group = Self {
            leader: shell.spawn()?,
        };
        locked(&GROUPS).push(group.id());
        Ok(group)
    }

    pub fn id(&self) -> Pid {
        Pid::from_raw(self.leader.id().cast_signed())
    }

    pub fn kill(&self) {
        let _ = killpg(self.id(), Signal::SIGKILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if check_interrupt().is_err() {
            self.kill();
        }
        locked(&GROUPS).retain(|&it| it != self.id());
        // Only the leader: a server that a tool has left running is not ours to stop.
        let _ = self.leader.kill();
        let _ = self.leader.wait();
    }
}

/// Takes over the signals that end a program, which only `main` should do.
///
/// A signal then stops the tools, whose callers fail with [`ErrorKind::Interrupted`] and clean up
/// as they return. If the program has not ended soon after, `give_up` is called to end it.
#[cfg(feature = "cli")]
pub(crate) fn stop_tools_on_interrupt(give_up: impl FnOnce() + Send + 'static) {
    use std::thread;
    use std::time::Duration;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};

    const GRACE: Duration = Duration::from_secs(1);

    let signal_all = |groups: &[Pid], signal| groups.iter().for_each(|&it| _ = killpg(it, signal));
    let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP];
    let ignored = ignored_signals();
    let wanted = wanted.iter().filter(|&it| ignored >> (it - 1) & 1 == 0);
    let Ok(mut signals) = SignalsInfo::<WithRawSiginfo>::new(wanted) else {
        return;
    };
    WATCHED.store(true, Ordering::SeqCst);
    thread::spawn(move || {
        let ours = signals.forever().filter(|it| !pass_to_foreground(it));
        for _ in ours.take_while(|it| it.si_signo == SIGTSTP) {
            // The lock keeps a new tool from starting in between.
            let groups = locked(&GROUPS);
            signal_all(&groups, Signal::SIGTSTP);
            let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
            signal_all(&groups, Signal::SIGCONT);
        }
        INTERRUPTED.store(true, Ordering::SeqCst);
        if !locked(&GROUPS).is_empty() {
            signal_all(&locked(&GROUPS), Signal::SIGTERM);
            thread::sleep(GRACE);
            signal_all(&locked(&GROUPS), Signal::SIGKILL);
            // Stopping a container takes a command of its own.
            thread::sleep(GRACE * 4);
        } else {
            thread::sleep(GRACE / 4);
        }
        give_up();
    });
}

/// Whether the signal is left to the user's command. Ctrl-Z stops us both.
#[cfg(feature = "cli")]
fn pass_to_foreground(info: &nix::libc::siginfo_t) -> bool {
    let foreground = locked(&FOREGROUND);
    let (Some(command), Ok(signal)) = (*foreground, Signal::try_from(info.si_signo)) else {
        return false;
    };
    // The terminal has sent those of its keys to the command already.
    if info.si_code != nix::libc::SI_KERNEL || signal == Signal::SIGHUP {
        let _ = nix::sys::signal::kill(command, signal);
    }
    signal != Signal::SIGTSTP
}

/// A bit for each signal that `nohup` or a shell has set to be ignored.
#[cfg(feature = "cli")]
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.unwrap_or(0)
}
