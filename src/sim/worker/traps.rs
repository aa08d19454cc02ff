//! Catches a worker's faults, and sends the parent the cause and the stack.
//!
//! Any of this can run in a signal handler with a corrupt heap, so none of it allocates.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::watch::{self, Step};
use super::{shadow, turn};
use crate::sim::protocol::{Fault, Reply, STOP};
use crate::sim::system::{PAGE_BYTES, loaded_object};

const FATAL: [Signal; 7] = [
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGILL,
    Signal::SIGTRAP,
    Signal::SIGABRT,
    STOP,
];
const HANDLER_STACK_BYTES: usize = 256 << 10;
const MAX_FRAMES: usize = 64;
/// In a page fault's error code.
const WAS_WRITE: i64 = 1 << 1;
/// In the flags register: trap after each instruction.
const SINGLE_STEP: i64 = 1 << 8;

static PARENT: OnceLock<File> = OnceLock::new();
pub(super) static ARENA: OnceLock<Range<usize>> = OnceLock::new();
static DEBUGGED: AtomicBool = AtomicBool::new(false);
static REPORTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static LIBRARY: Cell<usize> = const { Cell::new(0) };
    static STACK_LIMIT: Cell<usize> = const { Cell::new(0) };
}

#[allow(improper_ctypes, reason = "the unwinder only passes the state on")]
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: FrameVisitor, state: *mut Walk<'_>) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, before_instruction: *mut c_int) -> usize;
}

type FrameVisitor = unsafe extern "C" fn(*mut c_void, *mut Walk<'_>) -> c_int;

pub(super) fn install(parent: OwnedFd, debugged: bool) -> io::Result<()> {
    PARENT.get_or_init(|| parent.into());
    DEBUGGED.store(debugged, Relaxed);
    prepare_thread()?;
    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_NODEFER;
    let catch = SigAction::new(SigHandler::SigAction(on_signal), flags, SigSet::empty());
    let ignore = SigAction::new(SigHandler::SigIgn, flags, SigSet::empty());
    // SAFETY: the handler is written to be one, and no other code has yet used these signals.
    unsafe {
        sigaction(Signal::SIGPIPE, &ignore)?;
        // A terminal may stop a process of another group that prints.
        sigaction(Signal::SIGTTOU, &ignore)?;
        for signal in FATAL {
            sigaction(signal, &catch)?;
        }
    }
    Ok(SigSet::from_iter(FATAL).thread_unblock()?)
}

/// Gives the handler a stack of its own on this thread.
pub(super) fn prepare_thread() -> io::Result<()> {
    let stack = libc::stack_t {
        ss_sp: Vec::<u8>::with_capacity(HANDLER_STACK_BYTES)
            .leak()
            .as_mut_ptr()
            .cast(),
        ss_flags: 0,
        ss_size: HANDLER_STACK_BYTES,
    };
    // SAFETY: the stack is leaked.
    nix::errno::Errno::result(unsafe { libc::sigaltstack(&stack, ptr::null_mut()) })?;
    Ok(())
}

/// Reports a call of `exit`, before the destructors of the libraries loaded so far can run.
pub(super) fn catch_exit() {
    extern "C" fn on_exit() {
        die(Fault::Exit)
    }
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(on_exit) };
}

/// Says where the library and the stack of the kernel that is about to run are.
#[inline]
pub(super) fn set_running_kernel(library: usize, stack_limit: usize) {
    LIBRARY.set(library);
    STACK_LIMIT.set(stack_limit);
}

pub(super) fn running_library() -> usize {
    LIBRARY.get()
}

/// Sends the first fault to the parent. A second one only ends the process.
pub(super) fn report(fault: Fault<'_>) {
    if !matches!(fault, Fault::Stopped) {
        turn::wait();
    }
    if REPORTED.swap(true, Relaxed) {
        quit();
    }
    send(&Reply::Fault(fault));
}

pub(super) fn die(fault: Fault<'_>) -> ! {
    die_after(fault, false)
}

fn die_after(fault: Fault<'_>, has_run: bool) -> ! {
    report(fault);
    // One at a time, in case the walk crashes.
    walk_stack(has_run, &mut |offset| send(&Reply::Frame(offset)));
    if DEBUGGED.load(Relaxed) {
        // Stops in the debugger, with the kernel still on the stack.
        let _ = nix::sys::signal::raise(Signal::SIGTRAP);
    }
    quit()
}

pub(super) fn quit() -> ! {
    // SAFETY: always; it skips the exit handlers, which are the host program's and the kernels'.
    unsafe { libc::_exit(0) }
}

extern "C" fn on_signal(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both to a handler that was installed with SA_SIGINFO.
    let (origin, address, registers) = unsafe {
        let context = &mut *context.cast::<libc::ucontext_t>();
        let address = (*details).si_addr() as usize;
        ((*details).si_code, address, &mut context.uc_mcontext.gregs)
    };
    let is_page_fault = signal == libc::SIGSEGV && origin > 0 && origin != libc::SI_KERNEL;
    let write = registers[libc::REG_ERR as usize] & WAS_WRITE != 0;
    let instruction = registers[libc::REG_RIP as usize] as usize;
    let is_watched = || {
        watch::PAGES
            .iter()
            .any(|it| it.catches(address, write, instruction))
    };
    if is_page_fault && (shadow::map_page_at(address) || is_watched()) {
        return;
    }
    if signal == STOP as c_int && turn::pass_on(signal) {
        return;
    }
    if signal == libc::SIGTRAP {
        match watch::step() {
            Step::NotWatching => {}
            Step::GoOn => return,
            Step::Stop => return registers[libc::REG_EFL as usize] &= !SINGLE_STEP,
            Step::Written(address) => {
                let (write, bytes) = (true, Some(1));
                die_after(
                    Fault::OutOfBounds {
                        write,
                        address,
                        bytes,
                    },
                    true,
                )
            }
        }
    }
    let stack_limit = STACK_LIMIT.get();
    die(match signal {
        _ if signal == STOP as c_int => Fault::Stopped,
        _ if !is_page_fault => Fault::Signal(signal),
        _ if stack_limit != 0 && address.wrapping_sub(stack_limit) < PAGE_BYTES => {
            Fault::StackOverflow
        }
        _ if !ARENA.get().is_some_and(|it| it.contains(&address)) => {
            Fault::BadAddress { write, address }
        }
        _ => Fault::OutOfBounds {
            write,
            address,
            bytes: None,
        },
    })
}

struct Walk<'a> {
    frames_left: usize,
    has_run: bool,
    visit: &'a mut dyn FnMut(usize),
}

/// Gives `visit` the offset of each frame that is in the kernel's library, the innermost first.
///
/// `has_run` says that the instruction of interest is behind even the interrupted frame.
pub(super) fn walk_stack(has_run: bool, visit: &mut dyn FnMut(usize)) {
    unsafe extern "C" fn next(frame: *mut c_void, walk: *mut Walk<'_>) -> c_int {
        let mut interrupted = 0;
        // SAFETY: the unwinder passes its current frame, and the state that it was given.
        let (next, walk) = unsafe { (_Unwind_GetIPInfo(frame, &mut interrupted), &mut *walk) };
        let address = next.saturating_sub((interrupted == 0 || walk.has_run).into());
        if loaded_object(address).is_some_and(|it| it.dli_fbase as usize == running_library()) {
            (walk.visit)(address - running_library());
        }
        walk.frames_left -= 1;
        (walk.frames_left == 0).into()
    }

    let mut walk = Walk {
        frames_left: MAX_FRAMES,
        has_run,
        visit,
    };
    // SAFETY: `next` takes the state for what it is.
    unsafe { _Unwind_Backtrace(next, &mut walk) };
}

fn send(reply: &Reply<'_>) {
    if let Some(mut parent) = PARENT.get() {
        let _ = serde_json::to_writer(parent, reply);
        let _ = parent.write_all(b"\n");
    }
}
