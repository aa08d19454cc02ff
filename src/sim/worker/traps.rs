//! Catches a worker's faults, and sends the parent the cause and the stack.
//!
//! Any of this can run in a signal handler with a corrupt heap, so none of it allocates.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::sim::arena::{self, CANARY};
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
static DEBUGGED: AtomicBool = AtomicBool::new(false);
static KERNEL_ENTRY: AtomicUsize = AtomicUsize::new(0);
static STACK_LIMIT: AtomicUsize = AtomicUsize::new(0);
static REPORTED: AtomicBool = AtomicBool::new(false);
/// The canary whose writer is being looked for, or 0.
static WATCHED: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn _Unwind_Backtrace(visit: FrameVisitor, state: *mut Walk) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, before_instruction: *mut c_int) -> usize;
}

type FrameVisitor = unsafe extern "C" fn(*mut c_void, *mut Walk) -> c_int;

pub(super) fn install(parent: OwnedFd, debugged: bool) -> io::Result<()> {
    PARENT.get_or_init(|| parent.into());
    DEBUGGED.store(debugged, Relaxed);
    let stack = libc::stack_t {
        ss_sp: Vec::<u8>::with_capacity(HANDLER_STACK_BYTES)
            .leak()
            .as_mut_ptr()
            .cast(),
        ss_flags: 0,
        ss_size: HANDLER_STACK_BYTES,
    };
    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_NODEFER;
    let catch = SigAction::new(SigHandler::SigAction(on_signal), flags, SigSet::empty());
    let ignore = SigAction::new(SigHandler::SigIgn, flags, SigSet::empty());
    // SAFETY: the stack is leaked, the handler is written to be one, and no other code has yet used
    // these signals or C's stdout.
    unsafe {
        // What a kernel printed just before it crashed is what its author most wants to see.
        libc::setvbuf(stdout, ptr::null_mut(), libc::_IONBF, 0);
        nix::errno::Errno::result(libc::sigaltstack(&stack, ptr::null_mut()))?;
        sigaction(Signal::SIGPIPE, &ignore)?;
        // A terminal may stop a process of another group that prints.
        sigaction(Signal::SIGTTOU, &ignore)?;
        for signal in FATAL {
            sigaction(signal, &catch)?;
        }
    }
    Ok(SigSet::from_iter(FATAL).thread_unblock()?)
}

/// Reports a call of `exit`, before the destructors of the libraries loaded so far can run.
pub(super) fn catch_exit() {
    extern "C" fn on_exit() {
        die(Fault::Exit)
    }
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(on_exit) };
}

/// Names the kernel that is about to run.
#[inline]
pub(super) fn set_running_kernel(entry: usize, stack_limit: usize) {
    KERNEL_ENTRY.store(entry, Relaxed);
    STACK_LIMIT.store(stack_limit, Relaxed);
}

/// Sends the first fault to the parent. A second one only ends the process.
pub(super) fn report(fault: Fault<'_>) {
    if REPORTED.swap(true, Relaxed) {
        quit();
    }
    send(&Reply::Fault(fault));
}

pub(super) fn die(fault: Fault<'_>) -> ! {
    report(fault);
    send_frames(false);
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

/// Restores the canary at `address`, and makes the next write to it send its stack.
///
/// The page becomes read-only. Each write to it is let through for one instruction, after which the
/// canary is looked at.
pub(super) fn watch(address: usize) -> io::Result<()> {
    // SAFETY: a canary is in a writable page of the arena, and belongs to no buffer.
    unsafe { (address as *mut u8).write_volatile(CANARY) };
    // The kernel has already printed all this once.
    nix::unistd::dup2_stdout(File::create("/dev/null")?)?;
    WATCHED.store(address, Relaxed);
    Ok(arena::set_writable(address..address + 1, false)?)
}

extern "C" fn on_signal(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both to a handler that was installed with SA_SIGINFO.
    let (origin, address, registers) = unsafe {
        let context = &mut *context.cast::<libc::ucontext_t>();
        let address = (*details).si_addr() as usize;
        ((*details).si_code, address, &mut context.uc_mcontext.gregs)
    };
    if step_watched(signal, address, &mut registers[libc::REG_EFL as usize]) {
        return;
    }
    let is_page_fault = signal == libc::SIGSEGV && origin > 0 && origin != libc::SI_KERNEL;
    let stack_limit = STACK_LIMIT.load(Relaxed);
    die(match signal {
        _ if signal == STOP as c_int => Fault::Stopped,
        _ if !is_page_fault => Fault::Signal(signal),
        _ if stack_limit != 0 && address.wrapping_sub(stack_limit) < PAGE_BYTES => {
            Fault::StackOverflow
        }
        _ => Fault::OutOfBounds {
            write: registers[libc::REG_ERR as usize] & WAS_WRITE != 0,
            address,
            bytes: None,
        },
    })
}

/// Handles a signal that [`watch`] caused, if this is one.
fn step_watched(signal: c_int, address: usize, flags: &mut i64) -> bool {
    let watched = WATCHED.load(Relaxed);
    let stepping = match signal {
        _ if watched == 0 => return false,
        libc::SIGSEGV if address / PAGE_BYTES == watched / PAGE_BYTES => true,
        libc::SIGTRAP => false,
        _ => return false,
    };
    // SAFETY: the arena is always readable.
    if unsafe { (watched as *const u8).read_volatile() } != CANARY {
        send_frames(true);
        quit();
    }
    *flags = *flags & !SINGLE_STEP | if stepping { SINGLE_STEP } else { 0 };
    arena::set_writable(watched..watched + 1, stepping).is_ok()
}

#[repr(C)]
struct Walk {
    library: usize,
    frames_left: usize,
    /// Whether the instruction of interest has already run, even in the interrupted frame.
    after_instruction: bool,
}

/// Sends the frames that are in the kernel's library, one at a time in case the walk crashes.
fn send_frames(after_instruction: bool) {
    unsafe extern "C" fn visit(frame: *mut c_void, walk: *mut Walk) -> c_int {
        let mut interrupted = 0;
        // SAFETY: the unwinder passes its current frame, and the state that it was given.
        let (next, walk) = unsafe { (_Unwind_GetIPInfo(frame, &mut interrupted), &mut *walk) };
        let has_run = interrupted == 0 || walk.after_instruction;
        let address = next.saturating_sub(has_run.into());
        if loaded_object(address).is_some_and(|it| it.dli_fbase as usize == walk.library) {
            send(&Reply::Frame(address - walk.library));
        }
        walk.frames_left -= 1;
        (walk.frames_left == 0).into()
    }

    if let Some(library) = loaded_object(KERNEL_ENTRY.load(Relaxed)) {
        let mut walk = Walk {
            library: library.dli_fbase as usize,
            frames_left: MAX_FRAMES,
            after_instruction,
        };
        // SAFETY: `visit` takes the state for what it is.
        unsafe { _Unwind_Backtrace(visit, &mut walk) };
    }
}

fn send(reply: &Reply<'_>) {
    if let Some(mut parent) = PARENT.get() {
        let _ = serde_json::to_writer(parent, reply);
        let _ = parent.write_all(b"\n");
    }
}
