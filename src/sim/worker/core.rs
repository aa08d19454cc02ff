//! A core's own copy of its kernels, and the coroutine that lets them block.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;

use corosensei::stack::Stack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::abi::{Frame, Returned};
use super::modes::ModeRegister;
use super::stack::KernelStack;
use super::statics::Statics;
use super::{checks, traps, turn};
use crate::arch::{CASCADE_WORD_BYTES, Position};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::machine::{Request, Work};
use crate::sim::protocol::{Fault, STACK_BYTES};
use crate::sim::system::{anonymous_file, loaded_object, os_error, public_path};

type CascadeWord = [u8; CASCADE_WORD_BYTES];

/// Why a kernel gave up the processor.
pub(super) enum Pause {
    Returned(Returned),
    Wants(Request),
}

/// What a paused coroutine goes on with. It reads what these point to before it pauses again.
#[derive(Clone, Copy)]
enum Resume {
    Call(usize, *const Frame),
    Received(*const [u8]),
}

thread_local! {
    /// The running kernel's way back to the machine.
    static YIELDER: Cell<*const Yielder<Resume, Pause>> = const { Cell::new(ptr::null()) };
}

/// It is never unloaded: that would run the user's destructors, and unwind through their code.
pub(super) struct Core {
    library: ManuallyDrop<Library>,
    /// The loader tells libraries apart by path, so this one's number must stay taken.
    _file: File,
    coroutine: ManuallyDrop<Coroutine<Resume, Pause, std::convert::Infallible, KernelStack>>,
    stack_limit: usize,
    /// As they were when it was loaded, if it may be loaded again.
    statics: Option<Statics>,
    /// The address of its counters, if it was built with them.
    counters: Option<usize>,
    /// Where the library is loaded.
    pub base: usize,
}

// SAFETY: a coroutine that changes threads is between calls, and holds nothing of a thread's.
unsafe impl Send for Core {}

impl Core {
    /// Loads a fresh copy of `image`, so that statics and rounding modes are this core's alone.
    pub fn load(
        image: &[u8],
        position: Option<Position>,
        checks: checks::Callbacks,
        may_reload: bool,
    ) -> Result<Self> {
        let unloadable = |cause| os_error("load the kernels", cause);
        let file = anonymous_file("npu-kernels", image).map_err(unloadable)?;
        let path = public_path(&file).map_err(unloadable)?;
        // SAFETY: the user's code may do anything, which is why it has a process to itself.
        let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) };
        let library = library.map_err(|cause| {
            let detail = std::error::Error::source(&cause).map(ToString::to_string);
            Error::new(ErrorKind::Run, "the simulator cannot load the kernels")
                .note(detail.unwrap_or_else(|| cause.to_string()))
                .note("it needs a dynamically linked program that may execute a memfd")
        })?;
        let (mut base, mut counters) = (0, None);
        // SAFETY: npu_sim/host.h gives the symbols these types, and no code of theirs is running.
        unsafe {
            if let Ok(table) = library.get::<*mut Callbacks>("npu_sim") {
                table.write(CALLBACKS);
                base = loaded_object(*table as usize).map_or(0, |it| it.dli_fbase as usize);
            }
            if let Ok(table) = library.get::<*mut checks::Callbacks>("npu_sim_checks") {
                table.write(checks);
            }
            if let Ok(address) = library.get::<*const usize>("npu_sim_work") {
                counters = Some(address.read());
            }
            if let (Ok(id), Some(at)) = (library.get::<*mut u32>("npu_sim_core_id"), position) {
                id.write(u32::from(at.column) << 16 | u32::from(at.row));
            }
        }

        let stack = KernelStack::new().map_err(unloadable)?;
        let stack_limit = stack.limit().get();
        Ok(Self {
            library: ManuallyDrop::new(library),
            _file: file,
            coroutine: ManuallyDrop::new(Coroutine::with_stack(stack, serve_calls)),
            stack_limit,
            // SAFETY: the library is never unloaded, and has not been called.
            statics: may_reload.then(|| unsafe { Statics::save(path.as_ref()) }),
            counters,
            base,
        })
    }

    /// Drops the kernel if one `is_blocked`, and resets the static variables if `reloaded`.
    pub fn restart(&mut self, is_blocked: bool, reloaded: bool) {
        if is_blocked {
            // SAFETY: nothing refers to the frames of a blocked kernel, and the coroutine is replaced.
            let stack = unsafe {
                self.coroutine.force_reset();
                ManuallyDrop::take(&mut self.coroutine).into_stack()
            };
            self.coroutine = ManuallyDrop::new(Coroutine::with_stack(stack, serve_calls));
        }
        if let Some(statics) = self.statics.as_ref().filter(|_| reloaded) {
            // SAFETY: the library is never unloaded, and no kernel of this core is running.
            unsafe { statics.restore() };
        }
    }

    /// Reads the counters, and clears them.
    pub fn take_work(&mut self) -> Option<Work> {
        // SAFETY: npu_sim/counting.h gives them this layout, and no kernel of this core is running.
        (self.counters).map(|it| unsafe { (it as *mut Work).replace(Work::default()) })
    }

    pub fn entry(&self, symbol: &str) -> Option<usize> {
        // SAFETY: only the address is taken.
        let found = unsafe { self.library.get::<*const ()>(symbol) };
        found.ok().map(|entry| *entry as usize)
    }

    pub fn stack(&self) -> Range<usize> {
        self.stack_limit..self.stack_limit + STACK_BYTES
    }

    /// As much of the stack as a kernel that fits a core can use.
    pub fn top_of_stack(&self) -> Range<usize> {
        let end = self.stack().end;
        end - (128 << 10)..end
    }

    /// None, if no kernel uses them.
    pub fn mode_registers(&self) -> Vec<ModeRegister> {
        // SAFETY: the address is that symbol's, and the library is never unloaded.
        let both = |modes| unsafe { ModeRegister::both(modes) };
        self.entry("npu_sim_modes")
            .into_iter()
            .flat_map(both)
            .collect()
    }

    /// Starts the function at `entry`, which came from [`Self::entry`]. No other may be blocked.
    #[inline]
    pub fn call(&mut self, entry: usize, frame: &Frame) -> Pause {
        self.switch_to(Resume::Call(entry, frame))
    }

    #[inline]
    pub fn resume(&mut self, received: &[u8]) -> Pause {
        self.switch_to(Resume::Received(received))
    }

    #[inline]
    fn switch_to(&mut self, resume: Resume) -> Pause {
        traps::set_running_kernel(self.base, self.stack_limit);
        let CoroutineResult::Yield(pause) = self.coroutine.resume(resume);
        pause
    }
}

fn serve_calls(yielder: &Yielder<Resume, Pause>, mut resume: Resume) -> std::convert::Infallible {
    loop {
        let Resume::Call(entry, frame) = resume else {
            unreachable!("a core was resumed while no kernel was blocked");
        };
        set_yielder(yielder);
        // SAFETY: `Core::call` still borrows the frame, and `entry` is a function of its library.
        resume = yielder.suspend(Pause::Returned(unsafe { (*frame).call(entry) }));
    }
}

/// In line, it could keep the variable's address from one call to the next, on another thread.
#[inline(never)]
fn set_yielder(yielder: &Yielder<Resume, Pause>) {
    YIELDER.set(yielder);
}

/// Pauses the running kernel until the machine has done `request`, and returns what that fetched.
fn block<const N: usize>(request: Request) -> [u8; N] {
    if turn::is_deferred() {
        traps::die(Fault::Unsupported("a direct use of `npu_sim`".into()));
    }
    let yielder = YIELDER.get();
    // SAFETY: only a running kernel gets here, and its coroutine's yielder lives for ever.
    let Resume::Received(received) = unsafe { &*yielder }.suspend(Pause::Wants(request)) else {
        unreachable!("a core called a kernel while another was blocked");
    };
    YIELDER.set(yielder);
    // SAFETY: `Core::resume` still borrows the bytes.
    let received = unsafe { &*received };
    received.first_chunk().copied().unwrap_or([0; N])
}

/// `struct npu_sim_host` of npu_sim/host.h.
#[repr(C)]
struct Callbacks {
    fault: extern "C" fn(u32, usize, usize, usize) -> !,
    unsupported: unsafe extern "C" fn(*const c_char) -> !,
    put_cascade: extern "C" fn(&CascadeWord),
    get_cascade: unsafe extern "C" fn(*mut CascadeWord),
    put_stream: extern "C" fn(u32, u32),
    get_stream: extern "C" fn() -> u32,
    acquire: extern "C" fn(u32, i32),
    release: extern "C" fn(u32, i32),
}

const CALLBACKS: Callbacks = Callbacks {
    fault,
    unsupported,
    put_cascade,
    get_cascade,
    put_stream,
    get_stream,
    acquire,
    release,
};

/// Only libraries of ABI 1 call this.
extern "C" fn fault(kind: u32, address: usize, bytes: usize, alignment: usize) -> ! {
    // The kinds are a load and a store out of bounds, then a misaligned load and store.
    let write = kind % 2 == 1;
    traps::die(match kind {
        0 | 1 => Fault::OutOfBounds {
            write,
            address,
            bytes: Some(bytes),
        },
        _ => Fault::Misaligned {
            write,
            address,
            bytes,
            alignment,
        },
    })
}

unsafe extern "C" fn unsupported(what: *const c_char) -> ! {
    // SAFETY: the headers pass a string literal.
    let what = unsafe { CStr::from_ptr(what) };
    traps::die(Fault::Unsupported(what.to_string_lossy()))
}

extern "C" fn put_cascade(word: &CascadeWord) {
    block::<0>(Request::PutCascade(Box::new(*word)));
}

unsafe extern "C" fn get_cascade(word: *mut CascadeWord) {
    // SAFETY: the headers pass room for one word.
    unsafe { word.write(block(Request::GetCascade)) };
}

extern "C" fn put_stream(word: u32, last: u32) {
    let last = last != 0;
    block::<0>(Request::PutStream {
        word: Some(word),
        last,
    });
}

extern "C" fn get_stream() -> u32 {
    u32::from_le_bytes(block(Request::GetStream))
}

extern "C" fn acquire(lock: u32, value: i32) {
    block::<0>(Request::Acquire { lock, value });
}

extern "C" fn release(lock: u32, value: i32) {
    block::<0>(Request::Release { lock, value });
}
