//! Stopping work from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::interrupt::{check_interrupt, interrupted};
use crate::diagnostic::Result;

/// Stops the work that it was given to, from any thread. Its clones are the same token.
///
/// That work then ends its tools, and fails with [`Interrupted`](crate::ErrorKind::Interrupted).
///
/// ```no_run
/// use npu_build::{CancelToken, Design, Target, Toolchain};
///
/// let token = CancelToken::new();
/// let toolchain = Toolchain::from_env().cancel_token(token.clone());
/// let design = Design::open("design.mlir")?;
/// let build = std::thread::spawn(move || toolchain.build(&design, Target::Npu));
/// token.cancel();
/// # Ok::<(), npu_build::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    /// A token that is not cancelled yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns at once. It cannot be undone.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Fails once it is cancelled, or a signal has interrupted the `npu-build` program.
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            return Err(interrupted());
        }
        check_interrupt()
    }
}
