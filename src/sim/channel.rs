//! Lines of JSON over a socket, with open files alongside.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::errno::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::os::socket;

#[derive(Debug)]
pub(super) struct Channel {
    socket: UnixStream,
    unread: Vec<u8>,
    files: Vec<OwnedFd>,
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self {
            socket,
            unread: Vec::new(),
            files: Vec::new(),
        }
    }

    pub fn send(&self, message: &impl Serialize, files: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let (mut rest, mut attached) = (line.as_slice(), files);
        while !rest.is_empty() {
            match socket::send(self.socket.as_fd(), rest, attached) {
                Ok(sent) => (rest, attached) = (&rest[sent..], &[]),
                Err(Errno::EINTR) => {}
                Err(cause) => return Err(cause.into()),
            }
        }
        Ok(())
    }

    /// The next message. Fails with `WouldBlock` if `timeout` runs out or a signal arrives first.
    pub fn receive<T: DeserializeOwned>(&mut self, timeout: Option<Duration>) -> io::Result<T> {
        let timeout = timeout.map(|time| time.max(Duration::from_millis(1)));
        let mut searched = 0;
        loop {
            if let Some(at) = self.unread[searched..].iter().position(|&it| it == b'\n') {
                let line = self.unread.drain(..=searched + at);
                return Ok(serde_json::from_slice(line.as_slice())?);
            }
            searched = self.unread.len();
            self.socket.set_read_timeout(timeout)?;
            self.read_more()?;
        }
    }

    /// The files that came with the messages so far.
    pub fn take_files(&mut self) -> Vec<OwnedFd> {
        std::mem::take(&mut self.files)
    }

    pub fn close(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
    }

    fn read_more(&mut self) -> io::Result<()> {
        let mut chunk = [0; 16 << 10];
        let bytes = match socket::receive(self.socket.as_fd(), &mut chunk, &mut self.files) {
            Err(Errno::EINTR) => return Err(io::ErrorKind::WouldBlock.into()),
            other => other?,
        };
        self.unread.extend_from_slice(&chunk[..bytes]);
        match bytes {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
