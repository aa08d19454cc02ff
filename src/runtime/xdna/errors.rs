//! The driver's refusals, with their causes and remedies.

use std::io;
use std::path::Path;

use nix::errno::Errno;

use super::node::Node;
use super::status::{ContextStatus, contexts};
use crate::diagnostic::{Error, ErrorKind, counted};

/// That of npu1.
const LOWEST_CONTEXT_LIMIT: usize = 6;

/// `the NPU's driver cannot {operation}: {cause}`.
pub(super) fn refused(operation: &str, cause: Errno) -> Error {
    let error = of_kind(ErrorKind::Run, operation, cause);
    match cause {
        Errno::ENOMEM => error.help("free some memory, or raise `ulimit -v`"),
        Errno::EMFILE => error.help("close some files, or raise `ulimit -n`"),
        Errno::ENODEV | Errno::EIO => {
            error.help("the NPU has failed or gone: reload the amdxdna module, and if that is not enough, rescan the PCI bus or reboot")
        }
        _ => error.help("`sudo dmesg | grep amdxdna` may say why"),
    }
}

pub(super) fn of_kind(kind: ErrorKind, operation: &str, cause: Errno) -> Error {
    let message = format!(
        "the NPU's driver cannot {operation}: {} ({cause:?})",
        cause.desc()
    );
    Error::new(kind, message).caused_by(cause)
}

pub(super) fn cannot_open(path: &Path, cause: io::Error) -> Error {
    let errno = Errno::from_raw(cause.raw_os_error().unwrap_or(Errno::EIO as i32));
    let help = match errno {
        Errno::EACCES | Errno::EPERM => {
            "join the group that owns it, usually with `sudo usermod -aG render $USER`, and log in again"
        }
        Errno::ENOENT => "in a container, pass the device in, as with `--device /dev/accel/accel0`",
        Errno::EINVAL | Errno::ENODEV => {
            "the driver needs the IOMMU: turn it on in the BIOS, and drop `amd_iommu=off` from the boot options"
        }
        _ => "`sudo dmesg | grep amdxdna` may say why",
    };
    let message = format!("cannot open the NPU `{}`: {}", path.display(), errno.desc());
    Error::new(ErrorKind::Unavailable, message)
        .help(help)
        .caused_by(cause)
}

pub(super) fn not_an_npu(path: &Path) -> Error {
    let message = format!("`{}` is not a device of the amdxdna driver", path.display());
    Error::new(ErrorKind::Unavailable, message).help("`npu-build devices` lists the NPUs")
}

pub(super) fn heap_full(bytes: usize, cause: Errno) -> Error {
    let message = format!("the NPU's heap is full: it has no room for {bytes} more bytes");
    Error::new(ErrorKind::Run, message)
        .note("it holds the PDIs and control code of all the session's programs")
        .help("drop the programs and variants that are no longer needed, or open another session")
        .caused_by(cause)
}

pub(super) fn no_context(node: &Node, cause: Errno, hinted: bool) -> Error {
    let live = contexts(node).unwrap_or_default();
    let is_full = match cause {
        // One of AMD's own drivers says `ENOENT` at the limit.
        Errno::ENOSPC | Errno::ENOENT | Errno::ENODEV | Errno::EBUSY => !live.is_empty(),
        Errno::EINVAL => {
            node.version.may_not_count_contexts() && !hinted && live.len() >= LOWEST_CONTEXT_LIMIT
        }
        _ => false,
    };
    let error = match cause {
        _ if is_full => {
            Error::new(ErrorKind::Unavailable, "the NPU has no free context").caused_by(cause)
        }
        Errno::EINVAL if hinted => of_kind(ErrorKind::Run, "create a context", cause)
            .help("the hints may ask for more than the NPU can do"),
        _ => refused("create a context", cause),
    };
    if live.is_empty() {
        return error;
    }
    error
        .note(format!("contexts are held by {}", holders(live)))
        .help("drop a program of another xclbin, or end one of those processes")
}

fn holders(mut live: Vec<ContextStatus>) -> String {
    live.sort_by_key(|context| context.pid);
    let describe = |held: &[ContextStatus]| {
        let name = held[0].process.as_ref().map(|name| format!(" `{name}`"));
        let count = counted(held.len(), "context");
        format!(
            "process {}{} ({count})",
            held[0].pid,
            name.unwrap_or_default()
        )
    };
    let all: Vec<_> = live.chunk_by(|a, b| a.pid == b.pid).map(describe).collect();
    all.join(", ")
}
