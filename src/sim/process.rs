//! Starts a worker from any host program, with no help from its `main`.
//!
//! The worker is the host program itself, started again. A constructor sees a variable in its
//! environment, and takes the process over before `main` can run.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;

use super::shared::public_path;
use super::worker;
use crate::toolchain::process::apart;

/// Holds the name of the parent's socket. The worker cannot simply inherit one: while an NPU is
/// open, children are started with no descriptors.
const SOCKET_VARIABLE: &str = "NPU_BUILD_SIM_WORKER";
/// Shows in `ps`, and makes a program that is somehow not taken over refuse to start.
const ARGUMENT: &str = "--npu-build-simulator-worker";

// The number puts it before the host program's own constructors, but after the standard library's.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: extern "C" fn() = take_over;

extern "C" fn take_over() {
    let Some(name) = std::env::var_os(SOCKET_VARIABLE) else {
        return;
    };
    // A set-user-id program must not run whatever code its invoker sends.
    // SAFETY: this only reads the process's start-up vector.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        return;
    }
    let parent = SocketAddr::from_abstract_name(name.as_bytes());
    match parent.and_then(|parent| UnixStream::connect_addr(&parent)) {
        Ok(socket) if is_same_user(&socket) => worker::serve(socket),
        _ => worker::quit(),
    }
}

fn is_same_user(socket: &UnixStream) -> bool {
    getsockopt(socket, PeerCredentials).is_ok_and(|peer| peer.uid() == geteuid().as_raw())
}

/// Starts a worker, under `debugger` if that is not empty.
pub(super) fn start(debugger: &[OsString]) -> io::Result<(Child, UnixStream)> {
    let name = format!("npu-build-{:x}", RandomState::new().hash_one(()));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    let mut command = command(debugger)?;
    let preloaded = own_library().map(File::open).transpose()?;
    if let Some(library) = &preloaded {
        // By descriptor, since this list has no way to quote a space or a colon.
        let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        list.push(" ");
        list.push(public_path(library)?);
        command.env("LD_PRELOAD", list);
    }
    // What kernels print must not mix with the host program's results.
    command.stdout(io::stderr());
    command.arg(ARGUMENT).env(SOCKET_VARIABLE, name);
    let mut child = apart(|| command.spawn())?;
    let socket = accept(&listener, &mut child).inspect_err(|_| {
        let _ = child.kill().and_then(|()| child.wait());
    })?;
    Ok((child, socket))
}

fn command(debugger: &[OsString]) -> io::Result<Command> {
    let Some((program, arguments)) = debugger.split_first() else {
        // This name still works once the program's file has been replaced or deleted.
        let mut command = Command::new("/proc/self/exe");
        command.stdin(Stdio::null());
        return Ok(command);
    };
    let mut command = Command::new(program);
    command.args(arguments).arg(std::env::current_exe()?);
    Ok(command)
}

/// Waits for `child` to call, for as long as it lives.
fn accept(listener: &UnixListener, child: &mut Child) -> io::Result<UnixStream> {
    const POLL_MILLISECONDS: u16 = 50;
    loop {
        let mut call = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        match poll(&mut call, POLL_MILLISECONDS) {
            Ok(0) | Err(Errno::EINTR) => {}
            Ok(_) => match listener.accept()? {
                (socket, _) if is_same_user(&socket) => return Ok(socket),
                _ => {}
            },
            Err(cause) => return Err(cause.into()),
        }
        if let Some(status) = child.try_wait()? {
            return Err(io::Error::other(format!("it ended at once, with {status}")));
        }
    }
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
