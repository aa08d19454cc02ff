//! Decides whether what a worker suspects changes a run's outputs.
//!
//! A trial repeats the run on a freshly loaded design, with junk in place of what some suspects
//! read, and keeps only digests of the outputs. A suspect that hardware tolerates changes none.

use std::collections::HashSet;

use super::protocol::{Incident, Subject, Trial};
use super::report::{Reporter, Verdict};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};

/// As integers and as floats, one is positive and one negative. Both are finite.
const JUNK: [u8; 2] = [0x5a, 0xc5];

type Suspicion = (Subject, Incident<'static>);

/// What a loaded design's earlier runs have settled.
#[derive(Debug, Default)]
pub(super) struct Trials {
    /// Each subject with a digest of the scalars and the control code that it was tried with.
    tried: HashSet<(Subject, u64)>,
    reported: HashSet<Subject>,
    /// How many runs have had a suspicion.
    runs: u64,
}

/// Runs a trial, and gives a digest of its outputs.
pub(super) type RunTrial<'a> = &'a mut dyn FnMut(Trial) -> Result<u64>;

impl Trials {
    /// The warnings for a run's suspicions, or the error if a stray read reaches an output.
    pub fn judge(
        &mut self,
        reporter: Reporter<'_>,
        mut suspicions: Vec<Suspicion>,
        arguments: u64,
        run: RunTrial<'_>,
    ) -> Result<Vec<Diagnostic>> {
        self.runs += u64::from(!suspicions.is_empty());
        // Other data may carry a value further, but to try every run would be slow.
        let is_due = self.runs.is_power_of_two();
        suspicions.retain(|it| self.tried.insert((it.0, arguments)) || is_due);
        let mut judge = Judge {
            run,
            baseline: None,
        };
        let mut warnings = Vec::<Diagnostic>::new();
        for group in suspicions.chunk_by(|a, b| a.1.fault.code() == b.1.fault.code()) {
            let (subject, first) = &group[0];
            let is_stray = matches!(subject, Subject::StrayRead { .. });
            let (verdict, culprits) = match subject {
                _ if reporter.sources.image.checks.allows(first.fault.code()) => continue,
                Subject::UnalignedVariable { .. } => (Verdict::Possible, group),
                _ => match judge.culprit(group) {
                    Ok(Some(culprit)) => (Verdict::ChangesOutput, std::slice::from_ref(culprit)),
                    Ok(None) if is_stray => (Verdict::Harmless, group),
                    Ok(None) => continue,
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    Err(_) => (Verdict::Possible, group),
                },
            };
            if is_stray && verdict == Verdict::ChangesOutput {
                self.tried.clear();
                let report = reporter.report(&culprits[0].1, verdict);
                return Err(Error::from_diagnostic(ErrorKind::Run, report));
            }
            let new = culprits.iter().filter(|it| self.reported.insert(it.0));
            for warning in new.map(|it| reporter.report(&it.1, verdict)) {
                // An unrolled loop has one line at several addresses.
                let is_same = |it: &Diagnostic| {
                    it.code == warning.code && it.location() == warning.location()
                };
                if !warnings.iter().any(is_same) {
                    warnings.push(warning);
                }
            }
        }
        Ok(warnings)
    }
}

struct Judge<'a> {
    run: RunTrial<'a>,
    baseline: Option<u64>,
}

impl Judge<'_> {
    /// One of `suspects` that changes an output. It fails if the trials cannot tell.
    fn culprit<'s>(&mut self, mut suspects: &'s [Suspicion]) -> Result<Option<&'s Suspicion>> {
        if !self.changes_output(suspects)? {
            return Ok(None);
        }
        if self.baseline != Some((self.run)(Trial::default())?) {
            return Err(Error::new(
                ErrorKind::Run,
                "the outputs differ from run to run",
            ));
        }
        while suspects.len() > 1 {
            let (low, high) = suspects.split_at(suspects.len() / 2);
            suspects = if self.changes_output(low)? { low } else { high };
        }
        Ok(suspects.first())
    }

    fn changes_output(&mut self, suspects: &[Suspicion]) -> Result<bool> {
        let baseline = match self.baseline {
            Some(digest) => digest,
            None => *self.baseline.insert((self.run)(Trial::default())?),
        };
        let needs_junk = !matches!(suspects[0].0, Subject::InheritedMode { .. });
        for &junk in &JUNK[..if needs_junk { JUNK.len() } else { 1 }] {
            let varied = suspects.iter().map(|it| it.0).collect();
            match (self.run)(Trial { varied, junk }) {
                Ok(digest) if digest == baseline => {}
                // With a code, junk has made a kernel fail, or the array hang.
                Err(error) if error.diagnostics()[0].code.is_none() => return Err(error),
                Err(error) if error.kind() == ErrorKind::Timeout => return Err(error),
                _ => return Ok(true),
            }
        }
        Ok(false)
    }
}
