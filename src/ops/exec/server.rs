//! The socket through which a command's processes reach us, with a thread for each connection.

use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;
use std::{io, thread};

use nix::sys::socket;

use crate::os::WorkFolder;
use crate::{Error, ErrorKind, Result};

/// How long connections get to clean up, once the command has ended.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Server {
    listener: UnixListener,
    pub path: PathBuf,
}

impl Server {
    /// Listens in a new folder, which only this user can enter.
    pub fn bind() -> Result<(Self, WorkFolder)> {
        // A socket's path has at most 107 bytes, which rules out some temporary folders.
        let bound = WorkFolder::candidates([]).find_map(|folder| {
            let path = folder.path().join("socket");
            let listener = UnixListener::bind(&path).ok()?;
            Some((Self { listener, path }, folder))
        });
        bound.ok_or_else(|| {
            Error::new(ErrorKind::Io, "cannot make a socket for the command")
                .help("set TMPDIR to a writable folder with a short path")
        })
    }

    /// Calls `serve` with each connection that comes while `work` runs, and then closes them all.
    ///
    /// A thread that is still busy soon after, say with a launch that hangs, is left behind.
    pub fn serve_during<T>(
        self,
        serve: impl Fn(&UnixStream) + Clone + Send + 'static,
        work: impl FnOnce() -> T,
    ) -> T {
        let (busy, all_done) = mpsc::channel::<()>();
        let result = thread::scope(|scope| {
            scope.spawn(|| self.accept(serve, busy));
            let result = work();
            // This makes `accept` fail.
            let _ = socket::shutdown(self.listener.as_raw_fd(), socket::Shutdown::Both);
            result
        });
        let _ = all_done.recv_timeout(GRACE);
        result
    }

    fn accept(&self, serve: impl Fn(&UnixStream) + Clone + Send + 'static, busy: mpsc::Sender<()>) {
        let mut open: Vec<Weak<UnixStream>> = Vec::new();
        for stream in self.listener.incoming() {
            let stream = match stream {
                Ok(stream) => Arc::new(stream),
                Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => break,
                // Out of descriptors, until a client leaves.
                Err(_) => {
                    thread::sleep(GRACE / 100);
                    continue;
                }
            };
            open.retain(|it| it.strong_count() > 0);
            open.push(Arc::downgrade(&stream));
            let (serve, busy) = (serve.clone(), busy.clone());
            // If no thread can be started, the client sees its connection close.
            let _ = thread::Builder::new().spawn(move || {
                serve(&stream);
                drop((serve, busy));
            });
        }
        for stream in open.iter().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}
