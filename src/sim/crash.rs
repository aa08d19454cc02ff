//! Explains why a worker has ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;

use super::protocol::{CallSite, Fault, Incident, Limit};
use super::report::{Reporter, Verdict};
use crate::diagnostic::{Error, ErrorKind};

/// All that is known of a worker's end.
#[derive(Debug, Default)]
pub(super) struct Crash<'a> {
    pub fault: Option<Fault<'a>>,
    pub frames: Vec<usize>,
    pub site: Option<CallSite>,
    pub status: Option<ExitStatus>,
    /// Why the parent stopped it, if it did.
    pub limit: Option<Limit>,
    /// If so, the status is the debugger's.
    pub debugged: bool,
}

impl Crash<'_> {
    pub fn explain(self, reporter: Reporter<'_>) -> Error {
        let signal = self.status.and_then(|it| it.signal());
        let stops = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].map(|it| Some(it as i32));
        if stops.contains(&signal) {
            return Error::new(ErrorKind::Interrupted, "interrupted");
        }
        if self.debugged && self.fault.is_none() {
            return debugger_has_ended();
        }
        if self.site.is_none() && !matches!(self.fault, Some(Fault::Overwritten { .. })) {
            return self.worker_error();
        }
        let fault = match (self.fault, self.limit, signal) {
            (Some(Fault::Stopped) | None, Some(limit), _) => Fault::Unfinished(limit),
            (Some(fault), ..) => fault,
            (None, None, Some(signal)) => Fault::Signal(signal),
            (None, None, None) if self.status.is_some() => Fault::Exit,
            (None, None, None) => Fault::Vanished,
        };
        let kind = match fault {
            Fault::Unfinished(_) => ErrorKind::Timeout,
            Fault::Unsupported(_) => ErrorKind::Unsupported,
            _ => ErrorKind::Run,
        };
        let (site, frames) = (self.site, self.frames);
        let incident = Incident {
            fault,
            site,
            frames,
        };
        Error::from_diagnostic(kind, reporter.report(&incident, Verdict::Certain))
    }

    fn worker_error(&self) -> Error {
        if let Some(Limit::Run(limit) | Limit::Kernel(limit)) = self.limit {
            let message = format!("the simulator did not finish within {limit:?}");
            return Error::new(ErrorKind::Timeout, message);
        }
        let signal = match self.fault {
            Some(Fault::Signal(signal)) => Some(signal),
            Some(Fault::OutOfBounds { .. } | Fault::BadAddress { .. }) => {
                Some(Signal::SIGSEGV as i32)
            }
            _ => self.status.and_then(|status| status.signal()),
        };
        let how = match signal.and_then(|signal| Signal::try_from(signal).ok()) {
            Some(signal) => format!("was ended by {signal}"),
            None => "ended unexpectedly".into(),
        };
        let error = Error::new(
            ErrorKind::Run,
            format!("the simulator's worker process {how}, outside any call of a kernel"),
        );
        match self.fault {
            Some(_) => error
                .note("a constructor of a kernel's static, or an earlier stray write, can do this"),
            None => error.note("the system may have run out of memory"),
        }
    }
}

pub(super) fn debugger_has_ended() -> Error {
    Error::new(ErrorKind::Interrupted, "the debugger has ended the run")
}
