//! Long work that lets other threads run, and stops at Ctrl-C.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use npu_build::{BuildEvent, CancelToken, Toolchain};
use pyo3::prelude::*;

use crate::findings::{Finding, raise};

/// How often Python's signal handlers get their turn.
pub const TICK: Duration = Duration::from_millis(50);

/// Does `work` with the environment's toolchain. Returns its result, and the warnings of its builds.
pub fn with_toolchain<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&Toolchain) -> npu_build::Result<T> + Send,
) -> PyResult<(T, Vec<Finding>)> {
    let (token, warnings) = (CancelToken::new(), Arc::new(Mutex::new(Vec::new())));
    let observed = Arc::clone(&warnings);
    let toolchain = Toolchain::from_env().cancel_token(token.clone());
    let toolchain = toolchain.observe(move |event| {
        if let BuildEvent::Finding(finding) = event {
            observed.lock().unwrap().push(Finding::from(finding));
        }
    });
    let outcome = py.detach(|| {
        thread::scope(|scope| {
            let (working, done) = mpsc::channel::<()>();
            let worker = scope.spawn(move || {
                let _working = working;
                work(&toolchain)
            });
            while done.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                Python::attach(|py| py.check_signals()).inspect_err(|_| token.cancel())?;
            }
            let outcome = worker.join();
            outcome
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                .map_err(raise)
        })
    });
    let warnings = std::mem::take(&mut *warnings.lock().unwrap());
    Ok((outcome?, warnings))
}
