//! Starts a worker from any host program, with no help from its `main`.
//!
//! The worker is the host program started again, or a named one that has this crate in it. A
//! constructor sees a variable in its environment, and takes the process over before `main` can run.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;

use super::system::{loaded_object, public_path};
use super::worker;

/// Holds the number of the worker's socket.
const SOCKET_VARIABLE: &str = "NPU_BUILD_SIM_WORKER";
/// Shows in `ps`, and makes a program that is somehow not taken over refuse to start.
const ARGUMENT: &str = "--npu-build-simulator-worker";

/// The shared library that this crate is in, if it is in one. It is opened as it is loaded, since
/// its path may later name another release, or nothing.
static OWN_LIBRARY: OnceLock<io::Result<File>> = OnceLock::new();

// The number puts it before the host program's own constructors, but after the standard library's.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: extern "C" fn() = become_worker;

extern "C" fn become_worker() {
    let Some(socket) = std::env::var_os(SOCKET_VARIABLE) else {
        if let Some(path) = own_library() {
            OWN_LIBRARY.get_or_init(|| File::open(path));
        }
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

/// Starts a worker, under `debugger` if that is not empty, and returns our end of its socket.
pub(super) fn start(
    named: Option<&Path>,
    debugger: &[OsString],
    is_silent: bool,
) -> io::Result<(Child, UnixStream)> {
    // This keeps any linker from dropping the constructor.
    std::hint::black_box(&CONSTRUCTOR);
    let (socket, theirs) = UnixStream::pair()?;
    let mut command = match debugger {
        [] => plain(named, theirs)?,
        [program, arguments @ ..] => debugged(program, arguments, named, theirs)?,
    };
    // What the user has preloaded is meant for the host, and would start a second time.
    match OWN_LIBRARY.get().filter(|_| named.is_none()) {
        None => command.env_remove("LD_PRELOAD"),
        Some(Ok(library)) => command.env("LD_PRELOAD", public_path(library)?),
        Some(Err(cause)) => {
            let message = format!("cannot open the shared library that holds it: {cause}");
            return Err(io::Error::other(message));
        }
    };
    // What kernels print must not mix with the host program's results.
    command.arg(ARGUMENT).stdout(io::stderr());
    if is_silent {
        command.stdout(Stdio::null()).stderr(Stdio::null());
    }
    let child = command.spawn()?;
    Ok((child, socket))
}

fn plain(named: Option<&Path>, socket: UnixStream) -> io::Result<Command> {
    // This name still works once the program's file has been replaced or deleted.
    let mut command = Command::new(named.unwrap_or("/proc/self/exe".as_ref()));
    if named.is_none() {
        command.args(loader_arguments()?);
    }
    command
        .env(SOCKET_VARIABLE, libc::STDIN_FILENO.to_string())
        .stdin(OwnedFd::from(socket))
        // A host that survives Ctrl-C must not lose its workers to it.
        .process_group(0);
    Ok(command)
}

/// In a host that was started as `ld.so [OPTION]... PROGRAM`, the executable is the loader. These
/// are the words that it needs.
fn loader_arguments() -> io::Result<Vec<OsString>> {
    // SAFETY: this only reads the process's start-up vector.
    if unsafe { libc::getauxval(libc::AT_BASE) } != 0 {
        return Ok(Vec::new());
    }
    let line = std::fs::read("/proc/self/cmdline")?;
    let words = line.split_inclusive(|&byte| byte == 0);
    let taken = words
        .clone()
        .count()
        .saturating_sub(std::env::args_os().len());
    let word = |it: &[u8]| OsStr::from_bytes(&it[..it.len() - 1]).to_owned();
    Ok(words.skip(1).take(taken).map(word).collect())
}

/// A debugger needs the terminal, so the socket goes under its own number.
fn debugged(
    program: &OsStr,
    arguments: &[OsString],
    named: Option<&Path>,
    socket: UnixStream,
) -> io::Result<Command> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .arg(named.map_or_else(std::env::current_exe, |it| Ok(it.into()))?)
        .env(SOCKET_VARIABLE, socket.as_raw_fd().to_string());
    let inherit = move || Ok(fcntl(&socket, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?);
    // SAFETY: `fcntl` is safe to call between fork and exec.
    unsafe { command.pre_exec(inherit) };
    Ok(command)
}

/// The shared library that this crate is in, unless it is in the program itself.
fn own_library() -> Option<&'static Path> {
    let ours = loaded_object(CONSTRUCTOR as usize)?;
    // SAFETY: this only reads the process's start-up vector.
    let program = loaded_object(unsafe { libc::getauxval(libc::AT_PHDR) } as usize)?;
    (ours.dli_fbase != program.dli_fbase).then(|| {
        // SAFETY: the loader keeps the name for as long as this code is loaded.
        let name = unsafe { CStr::from_ptr(ours.dli_fname) };
        Path::new(OsStr::from_bytes(name.to_bytes()))
    })
}
