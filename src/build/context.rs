//! What the steps of one build share.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::event::{Event, Step};
use super::job_slots::JobSlots;
use super::plan::{Planner, Symbols};
use super::{Design, Inputs, Kernel, Toolchain, wrappers};
use crate::cache::{Cache, Key, Product, Work};
use crate::design::Reading;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, Source, from_here};
use crate::os::locked;
use crate::tools::host::HostCompiler;
use crate::tools::{Identity, Peano, Tools};

const SILENT_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub design: &'a Design,
    /// The kernels, with the design's shared options applied.
    pub kernels: &'a [Kernel],
    /// The script's flags, then the user's.
    pub aiecc_flags: &'a [String],
    pub reading: &'a Reading,
    pub tools: &'a Tools,
    pub cache: &'a Cache,
    /// The step of the whole build. Report to it any file that is read outside a nested step.
    pub whole: Option<&'a Work<'a>>,
    pub log: &'a Log<'a>,
}

/// A build's warnings so far, and whether it has run any step.
pub(super) struct Log<'a> {
    toolchain: &'a Toolchain,
    design: &'a Design,
    source: &'a Source,
    warnings: Mutex<Vec<Diagnostic>>,
    has_compiled: AtomicBool,
}

impl<'a> Context<'a> {
    /// For a command that only looks at a design.
    pub fn outside_a_build(
        inputs: &'a Inputs,
        reading: &'a Reading,
        tools: &'a Tools,
        log: &'a Log<'a>,
    ) -> Self {
        Self {
            design: log.design,
            kernels: &inputs.kernels,
            aiecc_flags: &inputs.aiecc_flags,
            reading,
            tools,
            cache: &log.toolchain.cache,
            whole: None,
            log,
        }
    }

    pub fn cache(&self) -> &Cache {
        self.cache
    }

    /// A context for steps that affect no output, so the build does not depend on what they read.
    pub fn detached(&self) -> Self {
        Self {
            cache: &self.log.toolchain.cache,
            whole: None,
            ..*self
        }
    }

    pub fn host_compiler(&self) -> Result<HostCompiler> {
        Ok(HostCompiler::find(self.tools.runner().clone())?.reusing(self.cache))
    }

    pub fn jobs(&self) -> &JobSlots {
        &self.log.toolchain.jobs
    }

    pub fn planner<'p>(&'p self, kernels: &'p [Kernel], symbols: &'p [Symbols]) -> Planner<'p> {
        Planner {
            source: &self.reading.source,
            outline: &self.reading.outline,
            kernels,
            symbols,
        }
    }

    /// The step's product, from the cache or from `make`, with its warnings passed on.
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        step: &Step,
        key: &Key,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Product<T>> {
        let product = self.run_quietly(step, key, make)?;
        self.log.warn(product.warnings.iter().cloned());
        Ok(product)
    }

    /// As [`Self::run`], but leaves the warnings to the caller.
    pub fn run_quietly<T: Serialize + DeserializeOwned>(
        &self,
        step: &Step,
        key: &Key,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Product<T>> {
        let Toolchain {
            observer, explains, ..
        } = self.log.toolchain;
        let lookup = key.run(self.log.waiting(step), |work| {
            wrappers::observe(key, work);
            self.log.has_compiled.store(true, Ordering::Relaxed);
            if *explains {
                let reasons = step
                    .reason
                    .map_or_else(|| work.reasons(), |it| vec![it.into()]);
                observer.send(Event::Missed(step, &reasons));
            }
            observer.send(Event::Started(step));
            let made = make(work);
            observer.send(Event::Finished(step));
            made.map(with_absolute_paths)
        })?;
        if lookup.hit {
            observer.send(Event::Fresh(step));
        }
        Ok(lookup.product)
    }

    /// Reports the warnings among `findings` and fails on errors, except those that the user
    /// allows.
    pub fn report(&self, findings: impl IntoIterator<Item = Diagnostic>) -> Result<()> {
        let reported = findings.into_iter().filter(|it| !self.design.allows(it));
        let (errors, warnings): (Vec<_>, _) = reported.partition(Diagnostic::is_error);
        self.log.warn(warnings);
        Error::from_findings(ErrorKind::Design, errors).map_or(Ok(()), Err)
    }
}

impl<'a> Log<'a> {
    pub fn new(toolchain: &'a Toolchain, design: &'a Design, source: &'a Source) -> Self {
        Self {
            toolchain,
            design,
            source,
            warnings: Mutex::default(),
            has_compiled: AtomicBool::new(false),
        }
    }

    /// Reports each of `findings` once, unless the user allows it.
    pub fn warn(&self, findings: impl IntoIterator<Item = Diagnostic>) {
        let mut warnings = locked(&self.warnings);
        for finding in findings.into_iter().map(with_relative_paths) {
            if !self.design.allows(&finding) && !warnings.contains(&finding) {
                let shown = self.source.relocate(finding.clone());
                self.toolchain.observer.send(Event::Finding(&shown));
                warnings.push(finding);
            }
        }
    }

    /// The warnings, sorted so that the order does not depend on thread timing.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = locked(&self.warnings).clone();
        warnings.sort_by_cached_key(|it| {
            let place = it.labels.first().map(|label| &label.place);
            let place = place.map(|it| (it.file.clone(), it.line, it.column));
            (place, it.message.clone())
        });
        warnings
    }

    /// A callback for waiting on another build: it reports the wait once, and stops on an
    /// interrupt.
    pub fn waiting(&self, step: &Step) -> impl FnMut(Duration) -> Result<()> {
        let mut has_said = false;
        move |waited| {
            if waited > SILENT_WAIT && !std::mem::replace(&mut has_said, true) {
                self.toolchain.observer.send(Event::Waiting(step));
            }
            self.toolchain.cancel.clone().unwrap_or_default().check()
        }
    }

    pub fn has_compiled(&self) -> bool {
        self.has_compiled.load(Ordering::Relaxed)
    }
}

/// Adds a tool's identity to the key.
pub(super) fn add_tool(key: &mut Key, identity: &Identity) {
    let place = match identity.is_launched {
        true => "a launcher or container",
        false => "this machine",
    };
    key.choice("the source of the tools", place);
    for (label, path) in &identity.files {
        key.tool(&format!("the tool `{label}`"), path);
    }
    add_values(key, "the tools'", &identity.facts);
}

/// Adds the compiler, and the folders that its own headers come from.
pub(super) fn add_peano(key: &mut Key, peano: Peano<'_>) {
    add_tool(key, &peano.identity());
    for (name, folder) in peano.folders() {
        key.installation(name, folder);
    }
}

pub(super) fn add_values(key: &mut Key, kind: &str, values: &BTreeMap<String, String>) {
    for (name, value) in values {
        key.value(&format!("{kind} `{name}`"), value);
    }
}

/// Makes the warnings' paths absolute, so that the cache can rewrite them when a project moves.
pub(super) fn with_absolute_paths<T>(mut product: Product<T>) -> Product<T> {
    for label in product.warnings.iter_mut().flat_map(|it| &mut it.labels) {
        if let Ok(path) = std::path::absolute(&label.place.file) {
            label.place.file = path.display().to_string();
        }
    }
    product
}

/// Makes the finding's paths relative to the working directory, if they are below it.
pub(super) fn with_relative_paths(mut finding: Diagnostic) -> Diagnostic {
    for label in &mut finding.labels {
        label.place.file = from_here(label.place.file.as_ref()).display().to_string();
    }
    finding
}
