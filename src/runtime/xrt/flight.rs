//! One command that XRT has submitted: a run, or a list of them.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use nix::errno::Errno;

use super::api::{self, HwContext, RunList};
use super::cxx::Exception;
use super::launcher::Launch;
use crate::runtime::xdna::command::Health;
use crate::runtime::xdna::protocol::State;

/// It must not be dropped until [`Self::wait`] has seen it end.
#[derive(Debug)]
pub(super) struct Flight {
    list: Option<RunList>,
    launches: Vec<Launch>,
}

/// How a flight that did not complete ended.
#[derive(Debug)]
pub(super) struct Crash {
    pub launch: usize,
    pub state: State,
    pub health: Option<Health>,
}

impl Flight {
    /// Starts the launches as a list in `context`, or else the only one alone. On failure, none ran.
    ///
    /// # Safety
    /// As for [`api::Run::start`].
    pub unsafe fn start(
        mut launches: Vec<Launch>,
        context: Option<&HwContext>,
    ) -> api::Result<Self> {
        loop {
            let runs = launches.iter().map(|it| &it.run);
            let mut list = context.map(|it| it.list(runs)).transpose()?;
            let started = match &mut list {
                // SAFETY: the caller's.
                Some(list) => unsafe { list.execute() },
                // SAFETY: the caller's.
                None => unsafe { launches[0].run.start() },
            };
            if !started.as_ref().is_err_and(Exception::is_interruption) {
                return started.map(|()| Self { list, launches });
            }
        }
    }

    /// Waits for its end. After an error, there is no telling whether the NPU is still working on it.
    pub fn wait(&mut self) -> Result<Option<Crash>, Errno> {
        Errno::clear();
        let waited = match &mut self.list {
            Some(list) => list.wait(),
            None => self.launches[0].run.wait(),
        };
        // XRT 2.25 ignores the result of its call to the driver, so only this shows a failed one.
        let failed_call = Some(Errno::last()).filter(|&it| it != Errno::UnknownErrno);
        let (launch, state) = match waited {
            Err(Exception {
                errno: Some(errno), ..
            }) => return Err(errno),
            _ if self.list.is_none() => (0, self.state_of(0)),
            Ok(()) => return Ok(None),
            Err(thrown) if thrown.what.contains("STATE_NEW") => (0, State::NEW),
            // XRT gives a list's state to the member that failed, and leaves those before it new.
            Err(_) => (0..self.launches.len())
                .map(|it| (it, self.state_of(it)))
                .find(|it| it.1 != State::NEW)
                .unwrap_or((0, State::NEW)),
        };
        if !state.is_final() {
            if failed_call == Some(Errno::EINTR) && self.list.is_none() {
                return self.wait();
            }
            failed_call.map_or(Ok(()), Err)?;
            // The driver has dropped it, but XRT would take it to be in flight still.
            self.launches[0].run.packet()[0].store(State::ABORT.0, Relaxed);
            _ = self.launches[0].run.state();
        }
        let health = |launch: usize| Health::of(self.launches[launch].run.packet());
        Ok((state != State::COMPLETED).then(|| Crash {
            launch,
            state,
            health: health(launch).or_else(|| health(0)),
        }))
    }

    fn state_of(&self, launch: usize) -> State {
        State::of(self.launches[launch].run.packet()[0].load(Relaxed))
    }

    /// Its launches, once it has ended.
    pub fn into_launches(self) -> Vec<Launch> {
        self.launches
    }
}
