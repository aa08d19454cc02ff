//! What the suite found, as Markdown for a bug.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, fs};

use npu_build::{Artifact, Npu};
use tempfile::TempDir;

use crate::hosts::Result;

pub enum Verdict {
    Passed(String),
    Skipped(&'static str),
}

#[derive(Default)]
pub struct Report {
    machine: Vec<(&'static str, String)>,
    tools: Tools,
    cases: Vec<(&'static str, Result<Verdict>)>,
}

/// Each tool's version, by its name.
#[derive(Default)]
pub struct Tools(BTreeMap<String, String>);

impl Tools {
    pub fn learn_from(&mut self, artifact: &Artifact) -> Result<()> {
        let folder = TempDir::new()?;
        let record: serde_json::Value =
            serde_json::from_slice(&fs::read(artifact.save(&folder)?)?)?;
        for (name, tool) in record["tools"].as_object().into_iter().flatten() {
            let version = tool["version"].as_str().unwrap_or("unknown");
            self.0.insert(name.clone(), version.to_owned());
        }
        Ok(())
    }
}

impl Report {
    pub fn about(npu: &Npu) -> Self {
        let linux = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let mut machine = vec![
            ("npu-build", env!("CARGO_PKG_VERSION").to_owned()),
            ("Linux", linux.trim().to_owned()),
            ("NPU", npu.name()),
        ];
        machine.extend(std::env::var("NPU_BUILD_BACKEND").map(|it| ("Back end", it)));
        if let Ok(status) = npu.status() {
            machine.push(("Driver", status.driver));
            machine.extend(status.firmware.map(|it| ("Firmware", it)));
        }
        Self {
            machine,
            ..Self::default()
        }
    }

    /// Runs a case. However it ends, the next can follow.
    pub fn case(&mut self, name: &'static str, case: impl FnOnce(&mut Tools) -> Result<Verdict>) {
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut self.tools)));
        let outcome = outcome.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            Err(format!("panicked: {}", text.unwrap_or_default()).into())
        });
        if !self.machine.is_empty() {
            // At once, in case a later case takes the machine down.
            let word = outcome.as_ref().map_or("FAILED", |_| "done");
            let _ = writeln!(io::stderr(), "{name}: {word}");
        }
        self.cases.push((name, outcome));
    }

    pub fn passed(&self) -> bool {
        self.cases.iter().all(|(_, outcome)| outcome.is_ok())
    }

    pub fn skipped(&self) -> Vec<&str> {
        let cases = self.cases.iter();
        let skipped = cases.filter(|(_, it)| matches!(it, Ok(Verdict::Skipped(_))));
        skipped.map(|&(name, _)| name).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "### Hardware suite\n")?;
        let machine = self.machine.iter().map(|(name, value)| (*name, value));
        for (name, value) in machine.chain(self.tools.0.iter().map(|(name, it)| (&**name, it))) {
            writeln!(f, "- {name}: {value}")?;
        }
        writeln!(f, "\n| Case | Result | |\n|---|---|---|")?;
        for (name, outcome) in &self.cases {
            match outcome {
                Ok(Verdict::Passed(summary)) => writeln!(f, "| {name} | passed | {summary} |")?,
                Ok(Verdict::Skipped(why)) => writeln!(f, "| {name} | skipped | {why} |")?,
                Err(_) => writeln!(f, "| {name} | **failed** | see below |")?,
            }
        }
        for (name, outcome) in &self.cases {
            if let Err(error) = outcome {
                writeln!(f, "\n{name}:\n\n```text\n{error}\n```")?;
            }
        }
        Ok(())
    }
}

#[test]
fn a_failure_or_a_panic_is_reported_and_the_suite_goes_on() {
    let mut report = Report::default();
    report.case("first", |_| Err("wrong".into()));
    report.case("second", |_| panic!("worse"));
    report.case("third", |_| Ok(Verdict::Passed("right".into())));
    assert!(!report.passed());
    for text in [
        "| first | **failed** |",
        "```text\nwrong\n",
        "panicked: worse",
        "| third | passed | right |",
    ] {
        assert!(report.to_string().contains(text), "{report}");
    }
}
