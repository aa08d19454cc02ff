//! Why a run cannot go on: the trail of waits from the sequence to the root cause.

mod amounts;
mod cause;
mod doubt;
mod report;
mod trail;

use super::state::State;
use crate::diagnostic::{Error, ErrorKind};

impl State<'_> {
    pub(super) fn explain_hang(&self, kernels_ran: bool) -> Error {
        let trail = self.trail();
        if let Some((span, why)) = self.unmodelled(&trail, kernels_ran) {
            return Error::new(ErrorKind::Unsupported, why).label(self.model.place(span), "");
        }
        let cause = self.cause(&trail);
        let fault = Error::fault(cause.code, self.report(cause.report, &trail));
        self.doubt(&trail).into_iter().fold(fault, Error::in_doubt)
    }
}
