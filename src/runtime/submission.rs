//! The launches that are submitted as one, and what their end means for buffers and for the caller.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::argument::Argument;
use super::backend::{Batch, Failure, Step, Value, timed_out};
use super::explain;
use super::loaded::LoadedProgram;
use super::report::Report;
use super::storage::{IsViewed, Region};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::locked;

/// A batch, with the program of each step. It is reused, so that a run allocates nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Submission {
    pub batch: Batch,
    programs: Vec<Arc<LoadedProgram>>,
}

impl Submission {
    /// Checks the arguments, and adds a step with them.
    pub fn push(
        &mut self,
        program: &Arc<LoadedProgram>,
        arguments: &[Argument<'_>],
        timeout: Option<Duration>,
    ) -> Result<()> {
        let Batch { steps, values } = &mut self.batch;
        let first = values.len();
        (program.signature.bind(arguments, values)).inspect_err(|_| values.truncate(first))?;
        arguments.iter().for_each(Argument::end_views);
        steps.push(Step {
            code: Arc::clone(&program.code),
            values: first..values.len(),
            timeout,
        });
        self.programs.push(Arc::clone(program));
        Ok(())
    }

    pub fn clear(&mut self) {
        self.batch.steps.clear();
        self.batch.values.clear();
        self.programs.clear();
    }

    pub fn steps(&self) -> impl Iterator<Item = (&LoadedProgram, &[Value])> {
        let steps = self.programs.iter().zip(self.batch.steps());
        steps.map(|(program, (_, values))| (&**program, values))
    }

    /// Stops at the first buffer that `take` finds the host to be viewing, and names it.
    pub fn take_regions(
        &self,
        mut take: impl FnMut(&Region) -> Result<(), IsViewed>,
    ) -> Result<()> {
        for (program, values) in self.steps() {
            let is_viewed = |it: &Value| it.region().is_some_and(|it| take(it).is_err());
            if let Some(index) = values.iter().position(is_viewed) {
                return Err(still_viewed(program, index));
            }
        }
        Ok(())
    }

    /// Marks what it wrote. It has failed too if it read the output of a failed run.
    pub fn record_outputs<T>(&self, mut outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            let checked = self.steps().try_for_each(|step| {
                reaches(step).try_for_each(|(region, reach)| region.check_input(&reach))?;
                reaches(step).for_each(|(region, reach)| region.record_success(&reach));
                Ok(())
            });
            outcome = checked.and(outcome);
        }
        outcome.inspect_err(|error| {
            let (error, all) = (Arc::new(error.duplicate()), self.steps().flat_map(reaches));
            all.for_each(|(region, reach)| region.record_failure(reach, &error));
        })
    }

    /// `times` are when the caller asked for it, when it was ready, and when the device had it.
    pub fn report(&self, times: [Instant; 3], mut warnings: Vec<Diagnostic>) -> Report {
        let ([asked, prepared, submitted], ended) = (times, Instant::now());
        let mut stages = [prepared - asked, submitted - prepared, ended - submitted];
        if let steps @ 2.. = self.programs.len() {
            stages = stages.map(|stage| stage / steps as u32);
        }
        for program in &self.programs {
            locked(&program.timings).add_run(stages);
        }
        for warning in &warnings {
            tracing::warn!(code = warning.code(), "{}", warning.message());
        }
        let elapsed = ended - asked;
        // In a chain, there is no telling which program a warning is about.
        if let [only] = &self.programs[..] {
            let relocate = |it| only.source.artifact.relocate(it);
            warnings = warnings.into_iter().map(relocate).collect();
        }
        Report { elapsed, warnings }
    }

    pub fn explain(&self, failure: Failure) -> Error {
        let (programs, mut error) = (&self.programs, failure.error);
        let (count, step) = (programs.len(), failure.step.min(programs.len() - 1));
        if count > 1 {
            let name = programs[step].source.artifact.name();
            error = error.note(format!(
                "this was step {step} of a chain of {count}, counting from 0: `{name}`"
            ));
        }
        if failure.hung {
            error = explain::timeout(error, &programs[step], failure.instruction);
        }
        error.map(|it| programs[step].source.artifact.relocate(it))
    }

    /// The error for a run that has outlasted its caller's timeout.
    pub fn abandon(&self) -> Error {
        let error = timed_out(self.batch.timeout().unwrap_or_default())
            .note("an NPU cannot cancel a run: its buffers stay in use until the driver ends it");
        match &self.programs[..] {
            [only] => explain::timeout(error, only, None),
            _ => error,
        }
    }
}

/// A step's regions, each with the part of it that the step can touch.
fn reaches<'a>(
    (program, values): (&'a LoadedProgram, &'a [Value]),
) -> impl Iterator<Item = (&'a Region, Range<usize>)> {
    values.iter().enumerate().filter_map(|(index, value)| {
        let region = value.region()?;
        Some((region, program.signature.reach(index, region)))
    })
}

fn still_viewed(program: &LoadedProgram, index: usize) -> Error {
    let (design, parameter) = (
        program.source.artifact.name(),
        program.signature.name(index),
    );
    let message =
        format!("the host may still have a slice of the buffer for `{parameter}` of `{design}`");
    Error::new(ErrorKind::Usage, message)
        .note("it has called `read` or `write` since it last lent the buffer to the chain")
        .help("lend it again, as in `chain.run_with((&input, &mut output))`; or copy with `download` and `upload`")
}
