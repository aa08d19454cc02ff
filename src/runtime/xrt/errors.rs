//! XRT's exceptions, with their remedies.

use nix::errno::Errno;

use super::cxx::Exception;
use crate::diagnostic::{Error, ErrorKind};
use crate::runtime::xdna::errors as driver;

const WITHOUT_XRT: &str = "the back end `npu` needs no XRT";

/// Makes the error for an operation that XRT, or the driver below it, has refused.
pub(super) fn refused(operation: &str) -> impl Fn(Exception) -> Error {
    move |cause| match cause.errno {
        Some(errno) if cause.what.contains("IOCTL") => {
            driver::refused(operation, errno).note(format!("XRT says: {}", cause.what))
        }
        _ => of_kind(
            ErrorKind::Run,
            operation,
            cause,
            &format!("try another release of XRT; {WITHOUT_XRT}"),
        ),
    }
}

pub(super) fn cannot_open(cause: Exception) -> Error {
    let help = format!(
        "install XRT's NPU plug-in (Debian's libxrt-npu2), and see whether `xrt-smi examine` lists the NPU; {WITHOUT_XRT}"
    );
    of_kind(ErrorKind::Unavailable, "open the NPU", cause, &help)
}

pub(super) fn of_kind(kind: ErrorKind, operation: &str, cause: Exception, help: &str) -> Error {
    let error = Error::new(kind, format!("XRT cannot {operation}: {}", cause.what));
    let error = match cause.errno {
        Some(Errno::EAGAIN) if cause.what.contains("mmap") => error.help(format!(
            "XRT locks all its memory, from 64 MiB up, so raise `ulimit -l`; {WITHOUT_XRT}, and locks none"
        )),
        _ => error.help(help),
    };
    cause.errno.into_iter().fold(error, Error::caused_by)
}
