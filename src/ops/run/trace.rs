//! `--trace` on an NPU, which decodes what the design's trace units have written.

use super::report::FindingLog;
use crate::arch::ParameterKind;
use crate::build::Inputs;
use crate::format::{Capture, words_from_trace_on};
use crate::ops::output_files::Destination;
use crate::ops::subject::Subject;
use crate::ops::trace::{Legend, TraceReport};
use crate::{
    Artifact, ControlCode, Diagnostic, Parameter, Program, Result, Session, Target, Timings,
    Toolchain,
};

/// Whether an NPU would have anything to show of it, as far as can be told before it is built.
pub(super) fn is_traced(subject: &Subject<'_>, toolchain: &Toolchain) -> bool {
    match subject {
        Subject::Built(artifact, _) => {
            let code = artifact
                .instructions()
                .and_then(|it| ControlCode::parse(it).ok());
            !Legend::of_artifact(artifact, code.as_ref())
                .units
                .is_empty()
        }
        Subject::Designs(designs) => designs.iter().any(|design| {
            let tools = &toolchain.tools(design);
            let reading = Inputs::load(design, tools)
                .and_then(|it| it.read(design, tools, Target::Simulator));
            reading.is_ok_and(|it| it.model.is_ok_and(|model| model.trace_span().is_some()))
        }),
    }
}

pub(super) struct HardwareTrace {
    legend: Legend,
}

impl HardwareTrace {
    pub fn new(artifact: &Artifact, program: &Program) -> Self {
        Self {
            legend: Legend::of_artifact(artifact, program.control_code()),
        }
    }

    pub fn is_set_up(&self) -> bool {
        !self.legend.units.is_empty()
    }

    /// `host` has the stages of the first launch, and `values` the buffers after the last.
    pub fn save(
        &self,
        destination: &Destination,
        (session, host): (&Session, Timings),
        values: &[(&Parameter, &[u8])],
        log: &mut FindingLog<'_>,
    ) -> Result<TraceReport> {
        // The trace has a buffer of its own, or follows the last output.
        let written = values
            .iter()
            .rev()
            .filter(|it| it.0.direction.is_written() && self.is_set_up());
        let mut traces = written
            .filter_map(|&(parameter, bytes)| Some((parameter, words_from_trace_on(bytes)?)));
        let (parameter, words) = traces.next().unzip();
        let words = words.unwrap_or_default();
        let mut capture = Capture::decode("the trace", &words)?;
        if parameter.is_none_or(|it| it.kind != ParameterKind::Trace) {
            // What the NPU has not written of an output is not zero.
            capture.stray_words = 0;
        } else if words.last().is_some_and(|&it| it != 0) {
            let warning =
                Diagnostic::warning("the trace buffer is full, so the trace may end early");
            log.extend([
                warning.help("give it more bytes, or choose events that happen less often")
            ]);
        }
        if capture.units.is_empty() {
            let (why, help) = match self.is_set_up() {
                true => (
                    "no packet reached the trace buffer",
                    "a unit sends nothing until it has filled a packet, or is stopped",
                ),
                false => (
                    "the design sets up no hardware trace",
                    "add one, or see the simulator's timeline with `--backend sim`",
                ),
            };
            log.extend([Diagnostic::warning(format!(
                "{why}, so the timeline shows only the host"
            ))
            .help(help)]);
        }
        let mut report = TraceReport::new(capture, &self.legend);
        log.extend(std::mem::take(&mut report.diagnostics));
        let megahertz = session.npu().and_then(|it| it.status().ok()?.array_mhz);
        if let Some(megahertz @ 1..) = megahertz {
            report.clock_hertz = f64::from(megahertz) * 1e6;
        }
        destination.write(|out| report.write_timeline(out, Some(host)))?;
        Ok(report)
    }
}
