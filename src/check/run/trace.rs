//! The trace that a design asks for, which the simulator makes from its model of time.

use super::state::State;
use crate::diagnostic::{Code, Diagnostic};

impl State<'_> {
    /// Says what has become of the trace, once.
    pub(super) fn note_trace(&self, is_written: bool) {
        let (Some(units), Some(span)) = (&self.machine.observer.trace, self.model.trace_span())
        else {
            return;
        };
        if !is_written {
            return self.warnings.add(Code::TraceIgnored, span, || {
                Diagnostic::new_note("the trace stays empty")
                    .label(self.model.place(span), "")
                    .help("the sequence must choose its events, and queue a buffer of the host on a channel that carries only traces")
            });
        }
        self.warnings.add(Code::TraceModelled, span, || {
            let note = Diagnostic::new_note(
                "the trace comes from the simulator's model, and is no measurement",
            )
            .label(self.model.place(span), "");
            let silent = Vec::from_iter(units.silent.iter().map(String::as_str)).join(", ");
            match silent.is_empty() {
                true => note,
                false => note.note(format!(
                    "these events are not modelled, and so never happen: {silent}"
                )),
            }
        });
    }
}
