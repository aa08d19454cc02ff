//! Keeps an NPU from suspending itself, which would lose what its tiles hold.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::backend::no_thread;
use super::npu::Npu;
use crate::diagnostic::Result;

/// The driver suspends a device after 5 s without a submission or a query.
const INTERVAL: Duration = Duration::from_secs(2);

/// Queries the device until it is dropped.
#[derive(Debug)]
pub(super) struct KeepAwake {
    stop: mpsc::Sender<()>,
    /// `None` only while dropping.
    thread: Option<JoinHandle<()>>,
}

impl KeepAwake {
    pub fn start(npu: Npu) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let query = move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // A device that has failed will say so at its next run.
                let _ = npu.status();
            }
        };
        let thread = thread::Builder::new().name("npu-keep-awake".into());
        let thread = Some(thread.spawn(query).map_err(no_thread)?);
        Ok(Self { stop, thread })
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        drop(self.thread.take().map(JoinHandle::join));
    }
}
