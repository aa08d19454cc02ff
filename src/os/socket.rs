//! Passes open files over a Unix socket.

#![allow(unsafe_code)]

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

/// The most that Linux passes with one message.
const MAX_FILES: usize = 253;

/// Sends all the files, and returns how many of the bytes went with them.
pub(crate) fn send(
    socket: BorrowedFd<'_>,
    bytes: &[u8],
    files: &[BorrowedFd<'_>],
) -> nix::Result<usize> {
    let files: Vec<RawFd> = files.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = (!files.is_empty()).then_some(ControlMessage::ScmRights(&files));
    let (data, flags) = ([IoSlice::new(bytes)], MsgFlags::MSG_NOSIGNAL);
    sendmsg::<()>(socket.as_raw_fd(), &data, rights.as_slice(), flags, None)
}

/// Appends the files that arrive, and returns how many bytes did.
pub(crate) fn receive(
    socket: BorrowedFd<'_>,
    bytes: &mut [u8],
    files: &mut Vec<OwnedFd>,
) -> nix::Result<usize> {
    let (mut data, flags) = ([IoSliceMut::new(bytes)], MsgFlags::MSG_CMSG_CLOEXEC);
    let mut space = nix::cmsg_space!([RawFd; MAX_FILES]);
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), flags)?;
    for attachment in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(received) = attachment {
            // SAFETY: the kernel has just made these descriptors for this process.
            let own = |file| unsafe { OwnedFd::from_raw_fd(file) };
            files.extend(received.into_iter().map(own));
        }
    }
    Ok(message.bytes)
}
