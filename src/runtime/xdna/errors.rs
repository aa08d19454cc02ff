//! The driver's refusals, with their causes and remedies.

use nix::errno::Errno;

use crate::arch::Generation;
use crate::diagnostic::{Error, ErrorKind};
use crate::runtime::backend::HEAP_IS_FULL;

/// `the NPU's driver cannot {operation}: {cause}`.
pub(in crate::runtime) fn refused(operation: &str, cause: Errno) -> Error {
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
    let text = cause.desc();
    let message = format!("the NPU's driver cannot {operation}: {text} ({cause:?})");
    Error::new(kind, message).caused_by(cause)
}

pub(in crate::runtime) fn heap_full(bytes: usize, cause: Errno) -> Error {
    let message = format!("{HEAP_IS_FULL}: it has no room for {bytes} more bytes");
    Error::new(ErrorKind::Run, message)
        .note("it holds the PDIs and control code of all the session's programs")
        .help("drop the programs and variants that are no longer needed, or open another session")
        .caused_by(cause)
}

pub(super) fn wrong_generation(subject: &str, built_for: &str, generation: Generation) -> Error {
    let message = format!("{subject} was built for {built_for}, but this NPU is an {generation}");
    misfit(message, generation)
}

pub(super) fn misfit(message: String, generation: Generation) -> Error {
    let help = format!("build the design with `--device {generation}`");
    Error::new(ErrorKind::Invalid, message).help(help)
}
