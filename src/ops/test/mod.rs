//! `npu-build test`: runs the cases of an npu.toml.

mod junit;
mod report;
mod watch;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::output_files::FileGuard;
use super::project::locate_manifest;
use super::run::{RunOptions, run_subject};
use super::subject::{Subject, named_device};
use crate::manifest::{Case, FILE_NAME, NamedCase, read_cases};
use crate::os::has_extension;
use crate::os::process::check_interrupt;
use crate::runtime::Chosen;
use crate::runtime::NpuChoice;
use crate::{Design, Device, Error, ErrorKind, Result, Session, Target, Toolchain};
pub(crate) use report::{CaseReport, Outcome, TestReport};
pub(crate) use watch::WatchedFiles;

#[derive(Debug)]
pub(crate) struct TestOptions {
    /// A case runs if its title contains any of these. The first may instead name a project.
    pub filters: Vec<String>,
    pub manifest: Option<PathBuf>,
    /// Replaces the cases' own devices.
    pub device: Option<Device>,
    /// `None` takes an NPU for the devices that fit it, and the simulator for the rest.
    pub backend: Option<Target>,
    pub npu: NpuChoice,
    /// How many other legal orders the simulator tries.
    pub other_schedules: u64,
    pub junit: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum TestEvent<'a> {
    /// So many cases are about to run.
    Planned(usize),
    Finished(&'a CaseReport),
}

/// A case, on one device.
struct Job<'a> {
    named: &'a NamedCase,
    plan: Result<(&'a Case, Design), &'a Error>,
}

/// Fails only if no case could be run. `files` learns of all that a rerun depends on.
pub(crate) fn test(
    options: &TestOptions,
    toolchain: &Toolchain,
    files: &WatchedFiles,
    listener: &(dyn Fn(TestEvent<'_>) + Sync),
) -> Result<TestReport> {
    let (start, guard) = (Instant::now(), files.guard());
    let (manifest, filters) = options.project()?;
    guard.protect(&manifest);
    (options.junit.iter()).for_each(|path| junit::remove_earlier(path, &guard));
    let cases = read_cases(&manifest)?;
    let all: Vec<_> = cases
        .iter()
        .flat_map(|it| Job::all(it, options.device))
        .collect();
    let is_wanted = |job: &&Job<'_>| {
        filters.is_empty() || filters.iter().any(|it| job.report().title().contains(it))
    };
    let jobs: Vec<_> = all.iter().filter(is_wanted).collect();
    if jobs.is_empty() {
        return Err(no_cases(&manifest, &cases));
    }
    (all.iter().flat_map(Job::files)).for_each(|it| guard.protect(it));
    // This finds most mistakes before the run. Only that tells which headers are read.
    (options.junit.iter()).try_for_each(|path| guard.check(path))?;

    let npu = match Session::choose(options.backend, options.npu, |_| Ok(()))? {
        Chosen::Npu(session, ()) => Some(session),
        Chosen::Simulator(_) => None,
    };
    listener(TestEvent::Planned(jobs.len()));
    let run = |job: &&Job<'_>| {
        let report = job.run(options, npu.as_ref(), &guard, toolchain);
        check_interrupt()?;
        listener(TestEvent::Finished(&report));
        Ok(report)
    };
    // An NPU has few contexts, so its cases take turns.
    let reports = match npu {
        Some(_) => jobs.iter().map(run).collect::<Result<_>>()?,
        None => toolchain.each(&jobs, run)?,
    };
    let report = TestReport::new(reports, start.elapsed());
    if let Some(path) = &options.junit {
        guard
            .claim(path)?
            .write(|file| junit::write(file, &report))?;
    }
    Ok(report)
}

impl TestOptions {
    /// The npu.toml, and the filters that do not name it.
    fn project(&self) -> Result<(PathBuf, &[String])> {
        let is_project = |it: &Path| it.join(FILE_NAME).is_file() || has_extension(it, "toml");
        let (path, filters) = match (&self.manifest, self.filters.split_first()) {
            (None, Some((first, rest))) if is_project(first.as_ref()) => {
                (Some(Path::new(first)), rest)
            }
            (manifest, _) => (manifest.as_deref(), &self.filters[..]),
        };
        Ok((locate_manifest(path)?, filters))
    }
}

fn no_cases(manifest: &Path, cases: &[NamedCase]) -> Error {
    let names: Vec<_> = cases
        .iter()
        .map(|it| format!("{}::{}", it.subject, it.name))
        .collect();
    match names.is_empty() {
        true => Error::new(
            ErrorKind::Usage,
            format!("`{}` has no test case", manifest.display()),
        )
        .help("add a table `[[designs.NAME.tests]]`, with `in` and `expect` or a `reference`"),
        false => Error::new(ErrorKind::Usage, "no case has such a name")
            .note(format!("there are {}", names.join(", "))),
    }
}

impl<'a> Job<'a> {
    fn all(named: &'a NamedCase, device: Option<Device>) -> Vec<Self> {
        let plans = match (&named.case, device) {
            (Err(error), _) => vec![Err(error)],
            (Ok(case), Some(device)) => vec![Ok((case, case.entry.design.clone().device(device)))],
            (Ok(case), None) => case
                .entry
                .designs()
                .into_iter()
                .map(|it| Ok((case, it)))
                .collect(),
        };
        plans.into_iter().map(|plan| Self { named, plan }).collect()
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        self.plan.iter().flat_map(|(case, design)| {
            let data = case
                .inputs
                .iter()
                .chain(&case.expectations)
                .map(|it| &*it.1);
            let code = design
                .kernels
                .iter()
                .map(|it| &*it.path)
                .chain(design.path());
            data.chain(code)
                .chain(case.reference.iter().map(|it| &*it.file))
        })
    }

    /// As it stands before the run.
    fn report(&self) -> CaseReport {
        CaseReport {
            design: self.named.subject.clone(),
            name: self.named.name.clone(),
            device: self.plan.as_ref().ok().and_then(|it| it.1.selection.device),
            backend: None,
            outcome: Outcome::Failed,
            seconds: 0.0,
            diagnostics: Vec::new(),
        }
    }

    fn run(
        &self,
        options: &TestOptions,
        npu: Option<&Session>,
        guard: &FileGuard,
        toolchain: &Toolchain,
    ) -> CaseReport {
        let (start, mut report) = (Instant::now(), self.report());
        let (case, design) = match &self.plan {
            Ok(plan) => plan,
            Err(error) => {
                return CaseReport {
                    diagnostics: error.diagnostics().into(),
                    ..report
                };
            }
        };
        let misfits = npu.is_some_and(|npu| named_device(design).is_some_and(|it| !npu.fits(it)));
        let backend = match options.backend {
            Some(Target::Npu) if misfits => {
                return CaseReport {
                    outcome: Outcome::Skipped,
                    ..report
                };
            }
            None if misfits => Some(Target::Simulator),
            backend => backend,
        };
        let mut run = RunOptions {
            backend,
            npu: options.npu,
            launches: 1,
            other_schedules: options.other_schedules,
            timeout: case.timeout,
            inputs: assignments(&case.inputs),
            expectations: assignments(&case.expectations),
            scalars: assignments(&case.scalars),
            reference: case.reference.clone(),
            seed: case.seed,
            ranges: case.ranges.clone(),
            tolerance: case.tolerance,
            ..RunOptions::default()
        };
        run.design.allow.extend(design.allowed.iter().cloned());
        let subject = Subject::Designs(vec![design.clone()]);
        match run_subject(&run, &subject, guard, toolchain, &|_| {}) {
            Ok(run) => {
                (report.backend, report.diagnostics) = (Some(run.backend), run.diagnostics);
                report.outcome = if run.passed {
                    Outcome::Passed
                } else {
                    Outcome::Failed
                };
            }
            Err(error) => report.diagnostics = error.diagnostics().into(),
        }
        CaseReport {
            seconds: start.elapsed().as_secs_f64(),
            ..report
        }
    }
}

/// Each as `ARG=VALUE`.
fn assignments(pairs: &[(String, impl AsRef<OsStr>)]) -> Vec<OsString> {
    let assign = |(name, value): &(String, _)| {
        [name.as_ref(), AsRef::<OsStr>::as_ref(value)].join(OsStr::new("="))
    };
    pairs.iter().map(assign).collect()
}
