//! The messages of toolchain/exec/device.c: one request and one reply for each call.

use std::io::Write;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use bytemuck::{AnyBitPattern, Pod};
use nix::errno::Errno;
use nix::sys::socket::{getsockopt, sockopt};

use crate::os::socket;

/// Either message begins with four words, and then has the argument and the data.
const HEADER_BYTES: usize = 16;
const ARGUMENT_BYTES: usize = 64;
/// Of each input, and of the output.
const MAX_DATA_BYTES: usize = 16 << 10;

/// In place of an errno: the client is to repeat the call soon, and let its other threads call meanwhile.
pub(super) const ASK_AGAIN: Errno = Errno::UnknownErrno;

#[derive(Debug)]
pub(super) struct Call {
    /// An ioctl's, or one of the library's own.
    pub number: u32,
    argument: [u8; ARGUMENT_BYTES],
    memory: Memory,
}

/// What a call reaches through its argument.
#[derive(Debug, Default)]
pub(super) struct Memory {
    /// Empty where the client could not read it.
    inputs: [Vec<u8>; 2],
    output: (u64, Vec<u8>),
    /// The descriptor that came with the call, or that goes with its reply.
    pub file: Option<OwnedFd>,
}

impl Call {
    /// Lets `handle` read and change the argument, as a `T`.
    pub fn with<T: Pod>(
        &mut self,
        handle: impl FnOnce(&mut T, &mut Memory) -> nix::Result<()>,
    ) -> nix::Result<()> {
        let bytes = &mut self.argument[..size_of::<T>()];
        let mut argument = bytemuck::pod_read_unaligned(bytes);
        handle(&mut argument, &mut self.memory)?;
        bytes.copy_from_slice(bytemuck::bytes_of(&argument));
        Ok(())
    }
}

impl Memory {
    /// The `count` elements behind the argument's `index`th pointer.
    pub fn input<T: AnyBitPattern>(&self, index: usize, count: u32) -> nix::Result<Vec<T>> {
        let elements = self.inputs[index].chunks_exact(size_of::<T>());
        match elements.len() == count as usize {
            true => Ok(elements.map(bytemuck::pod_read_unaligned).collect()),
            false => Err(Errno::EFAULT),
        }
    }

    /// Writes as much of `bytes` as fits the caller's `room`, and returns how much that is.
    pub fn output(&mut self, address: u64, room: usize, bytes: &[u8]) -> usize {
        let length = bytes.len().min(room).min(MAX_DATA_BYTES);
        self.output = (address, bytes[..length].to_vec());
        length
    }
}

/// It is shut when dropped.
#[derive(Debug)]
pub(super) struct Connection<'a> {
    stream: &'a UnixStream,
    received: Vec<u8>,
}

impl<'a> Connection<'a> {
    pub fn new(stream: &'a UnixStream) -> Self {
        let received = vec![0; HEADER_BYTES + ARGUMENT_BYTES + 2 * MAX_DATA_BYTES];
        Self { stream, received }
    }

    pub fn process(&self) -> i64 {
        getsockopt(self.stream, sockopt::PeerCredentials).map_or(0, |it| it.pid().into())
    }

    /// `None` once the client has gone, or has sent what is no request.
    pub fn receive(&mut self) -> Option<Call> {
        let (mut length, mut files) = (0, Vec::new());
        loop {
            match socket::receive(
                self.stream.as_fd(),
                &mut self.received[length..],
                &mut files,
            ) {
                Ok(more @ 1..) => length += more,
                Err(Errno::EINTR) => continue,
                _ => return None,
            }
            if let Some(mut call) = parse(&self.received[..length]) {
                call.memory.file = files.pop();
                return Some(call);
            }
        }
    }

    pub fn reply(&self, call: Call, outcome: nix::Result<()>) {
        let error = match outcome {
            Ok(()) => 0,
            Err(ASK_AGAIN) => -1,
            Err(errno) => errno as i32,
        };
        let (address, data) = &call.memory.output;
        let (error, length) = (error.to_ne_bytes(), (data.len() as u32).to_ne_bytes());
        let message = [
            &error[..],
            &length,
            &address.to_ne_bytes(),
            &call.argument,
            data,
        ]
        .concat();
        let file = call
            .memory
            .file
            .as_ref()
            .filter(|_| outcome.is_ok())
            .map(AsFd::as_fd);
        let mut stream = self.stream;
        let sent = socket::send(stream.as_fd(), &message, file.as_slice()).unwrap_or(0);
        // If the client has gone, `receive` finds out.
        let _ = stream.write_all(&message[sent..]);
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

/// `None` until all of it is there.
fn parse(bytes: &[u8]) -> Option<Call> {
    let (header, rest) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let [number, _, first, second]: [u32; 4] = bytemuck::cast(*header);
    let (&argument, data) = rest.split_first_chunk()?;
    let (first, data) = data.split_at_checked(first as usize)?;
    let inputs = [first, data.get(..second as usize)?].map(<[u8]>::to_vec);
    Some(Call {
        number,
        argument,
        memory: Memory {
            inputs,
            ..Memory::default()
        },
    })
}
