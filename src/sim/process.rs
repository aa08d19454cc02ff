//! Starts a worker from any host program, with no help from its `main`.
//!
//! The worker is the host program itself, started again. A constructor sees a variable in its
//! environment, and takes the process over before `main` can run.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;

use super::shared::public_path;
use super::worker;

/// Holds the number of the worker's socket.
const SOCKET_VARIABLE: &str = "NPU_BUILD_SIM_WORKER";
/// Shows in `ps`, and makes a program that is somehow not taken over refuse to start.
const ARGUMENT: &str = "--npu-build-simulator-worker";

// The number puts it before the host program's own constructors, but after the standard library's.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: extern "C" fn() = take_over;

extern "C" fn take_over() {
    let Some(socket) = std::env::var_os(SOCKET_VARIABLE) else {
        return;
    };
    // SAFETY: this only reads the process's start-up vector.
    let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    // A set-user-id program must not run whatever code its invoker sends.
    if !privileged
        && let Some(socket) = socket.to_str().and_then(|it| it.parse::<RawFd>().ok())
        && std::fs::read_link(format!("/proc/self/fd/{socket}"))
            .is_ok_and(|file| file.as_os_str().as_bytes().starts_with(b"socket:"))
    {
        // SAFETY: the descriptor is open, and nothing has run that could own it.
        worker::serve(unsafe { UnixStream::from_raw_fd(socket) })
    }
}

#[derive(Debug)]
pub(super) struct Started {
    pub child: Child,
    pub socket: UnixStream,
    /// The worker opens it by our descriptor, which must stay open until then.
    pub preloaded: Option<File>,
}

/// Starts a worker, under `debugger` if that is not empty.
pub(super) fn start(debugger: &[OsString]) -> io::Result<Started> {
    let (socket, theirs) = UnixStream::pair()?;
    let mut command = match debugger {
        [] => plain(theirs),
        [program, arguments @ ..] => debugged(program, arguments, theirs)?,
    };
    let preloaded = own_library().map(File::open).transpose()?;
    if let Some(library) = &preloaded {
        // By descriptor, since this list has no way to quote a space or a colon.
        let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        list.push(" ");
        list.push(public_path(library)?);
        command.env("LD_PRELOAD", list);
    }
    // What kernels print must not mix with the host program's results.
    let child = command.arg(ARGUMENT).stdout(io::stderr()).spawn()?;
    Ok(Started {
        child,
        socket,
        preloaded,
    })
}

fn plain(socket: UnixStream) -> Command {
    // This name still works once the program's file has been replaced or deleted.
    let mut command = Command::new("/proc/self/exe");
    command
        .env(SOCKET_VARIABLE, libc::STDIN_FILENO.to_string())
        .stdin(OwnedFd::from(socket));
    command
}

/// A debugger needs the terminal, so the socket goes under its own number.
fn debugged(program: &OsStr, arguments: &[OsString], socket: UnixStream) -> io::Result<Command> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .arg(std::env::current_exe()?)
        .env(SOCKET_VARIABLE, socket.as_raw_fd().to_string());
    let inherit = move || Ok(fcntl(&socket, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?);
    // SAFETY: `fcntl` is safe to call between fork and exec.
    unsafe { command.pre_exec(inherit) };
    Ok(command)
}

/// The shared library that this crate is in, unless it is in the program itself.
fn own_library() -> Option<&'static Path> {
    // Using the constructor also keeps any linker from dropping it.
    let ours = loaded_object(*std::hint::black_box(&CONSTRUCTOR) as usize)?;
    // SAFETY: this only reads the process's start-up vector.
    let program = loaded_object(unsafe { libc::getauxval(libc::AT_PHDR) } as usize)?;
    (ours.dli_fbase != program.dli_fbase).then(|| {
        // SAFETY: the loader keeps the name for as long as this code is loaded.
        let name = unsafe { CStr::from_ptr(ours.dli_fname) };
        Path::new(OsStr::from_bytes(name.to_bytes()))
    })
}

/// The program or library that holds `address`.
pub(super) fn loaded_object(address: usize) -> Option<libc::Dl_info> {
    let mut object = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills in the result when it returns other than 0.
    unsafe {
        let found = libc::dladdr(address as *const c_void, object.as_mut_ptr()) != 0;
        found.then(|| object.assume_init())
    }
}
