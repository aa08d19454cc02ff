//! The flags of `npu-build test`, and its progress.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::flags::{BackendFlags, ToolFlags, parsed};
use super::output::Output;
use super::{FAILED, status};
use crate::ops::{self, CaseReport, Outcome, TestEvent, TestOptions, WatchedFiles};
use crate::os::locked;
use crate::{Device, ErrorKind, Result};

#[derive(Debug, Args)]
pub(super) struct Test {
    /// Run only the cases whose titles, such as `mul::small (npu2)`, contain one of these; the first may be a project's folder
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,

    /// Take the cases from this npu.toml [default: the nearest]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,

    /// Use this device in place of the project's
    #[arg(long, value_name = "NAME", value_parser = parsed::<Device>)]
    device: Option<Device>,

    #[command(flatten)]
    backend: BackendFlags,

    /// On the simulator, look for races by repeating each case with its events in N other orders
    #[arg(long, value_name = "N", default_value = "2")]
    schedules: u64,

    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Run again whenever a file changes
    #[arg(long, conflicts_with = "json")]
    watch: bool,

    #[command(flatten)]
    tools: ToolFlags,
}

impl Test {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let options = TestOptions {
            filters: self.filters,
            manifest: self.manifest,
            device: self.device,
            backend: self.backend.target(),
            npu: self.backend.npu(),
            other_schedules: self.schedules,
            junit: self.junit,
        };
        let files = WatchedFiles::default();
        let run = || -> Result<ExitCode> {
            // A build's findings are shown with its case.
            let toolchain = self.tools.toolchain(output).observe(|_| {});
            let progress = Progress::new(*output, self.tools.verbosity.quiet);
            let report = ops::test(&options, &toolchain, &files, &|event| progress.show(event))?;
            drop(progress);
            output.result(&report)?;
            Ok(status(report.passed, FAILED))
        };
        if !self.watch {
            return run();
        }
        loop {
            files.until_change(|| {
                match run() {
                    Err(error) if files.is_empty() || error.kind() == ErrorKind::Interrupted => {
                        return Err(error);
                    }
                    Err(error) => output.failure(&error),
                    Ok(_) => {}
                }
                output.status("Watching", "for changes; Ctrl-C ends it");
                Ok(())
            })?;
        }
    }
}

struct Progress {
    output: Output,
    is_quiet: bool,
    /// It draws only on a terminal.
    bar: ProgressBar,
    /// Many cases share a build, and its warnings.
    warnings: Mutex<HashSet<String>>,
}

impl Progress {
    fn new(output: Output, is_quiet: bool) -> Self {
        let style =
            ProgressStyle::with_template("{prefix:>12.cyan.bold} [{bar:30}] {pos}/{len} {elapsed}");
        let bar = if is_quiet {
            ProgressBar::hidden()
        } else {
            ProgressBar::no_length()
        };
        let bar = (bar.with_style(style.expect("the template is valid").progress_chars("=> ")))
            .with_prefix("Testing")
            .with_finish(ProgressFinish::AndClear);
        Self {
            output,
            is_quiet,
            bar,
            warnings: Mutex::default(),
        }
    }

    fn show(&self, event: TestEvent<'_>) {
        match event {
            TestEvent::Planned(cases) => self.bar.set_length(cases as u64),
            TestEvent::Finished(case) => {
                self.bar.suspend(|| self.print(case));
                self.bar.inc(1);
            }
        }
    }

    fn print(&self, case: &CaseReport) {
        let (output, mut warnings) = (&self.output, locked(&self.warnings));
        let line = format!("{} in {:.2} s", case.title(), case.seconds);
        match case.outcome {
            Outcome::Failed => output.alert("Failed", line),
            _ if self.is_quiet => {}
            Outcome::Passed => output.status("Passed", line),
            Outcome::Skipped => output.status("Skipped", case.title()),
        }
        let is_shown = |it: &&crate::Diagnostic| {
            case.outcome == Outcome::Failed || warnings.insert(it.to_string())
        };
        output.diagnostics(case.diagnostics.iter().filter(is_shown));
    }
}
