//! Gets each build of a design, prebuilt or from source, and decides which may be missing.

use std::path::Path;

use super::prebuilt;
use super::protocol::Cargo;
use crate::arch::{Parameter, Target};
use crate::artifact::Artifact;
use crate::build::{Design, Event, Inputs, Toolchain};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, Severity};
use crate::manifest::Entry;
use crate::os::env;

/// The builds of one design that a crate embeds.
#[derive(Debug)]
pub(super) struct Builds {
    pub name: String,
    /// `None` if the design was not understood.
    pub parameters: Option<Vec<Parameter>>,
    pub npu: Vec<Artifact>,
    pub simulator: Option<Artifact>,
    /// Whether it runs only on the simulator, and Cargo hides the warning that says so.
    pub needs_notice: bool,
}

pub(super) struct Builder<'a> {
    pub cargo: &'a Cargo,
    pub toolchain: &'a Toolchain,
    pub prebuilt: Option<&'a Path>,
    /// Whether the crate asks for builds for the simulator.
    pub simulator: bool,
}

impl Builder<'_> {
    pub fn build_all(&self, entries: &[Entry]) -> Result<Vec<Builds>> {
        if let Some(folder) = self.prebuilt {
            self.cargo.watch(folder);
        }
        for entry in entries {
            self.watch_sources(&entry.design)?;
        }
        if self.cargo.is_docs_rs() {
            return entries.iter().map(|it| self.outline(it)).collect();
        }
        self.toolchain.each(entries, |entry| self.builds(entry))
    }

    /// A build reports its dependencies only if it succeeds, and the crate may go on after a
    /// failure.
    fn watch_sources(&self, design: &Design) -> Result<()> {
        if let Some(path) = design.path() {
            self.cargo.watch(path);
        }
        for kernel in &design.kernels {
            let kernel = design.effective(kernel)?;
            for path in kernel.options.includes.iter().chain([&kernel.path]) {
                self.cargo.watch(path);
            }
        }
        Ok(())
    }

    fn builds(&self, entry: &Entry) -> Result<Builds> {
        let designs = entry.designs();
        let npu = self.toolchain.each(&designs, |it| self.for_npu(it))?;
        let npu: Vec<_> = npu.into_iter().flatten().collect();
        let simulator = match self.for_simulator(&designs[0]) {
            // Only the crate's tests need the simulator, so its failure must not stop the crate's
            // users.
            Err(error) if !npu.is_empty() && error.kind() != ErrorKind::Design => {
                let name = &entry.design.name;
                self.warn(&format!("`{name}` will not run on the simulator"), &error);
                None
            }
            outcome => outcome?,
        };
        let parameters = common_parameters(npu.iter().chain(&simulator))?;
        if parameters.is_none() {
            let message = format!("the arguments of `{}` are not typed", entry.design.name);
            let warning = Diagnostic::warning(message).note("they could not be read from it");
            self.cargo.warn(&warning);
        }
        Ok(Builds {
            name: entry.design.name.clone(),
            parameters,
            needs_notice: npu.is_empty() && self.cargo.hides_warnings(),
            npu,
            simulator,
        })
    }

    /// `None` if the tools are missing, and the simulator may stand in.
    fn for_npu(&self, design: &Design) -> Result<Option<Artifact>> {
        let refusal = match self.prebuilt(design)? {
            Some(Ok(artifact)) => return Ok(Some(artifact)),
            refused => refused.and_then(Result::err),
        };
        let missing = match self.toolchain.build(design, Target::Npu) {
            Err(error) if error.kind() == ErrorKind::Unavailable => error,
            outcome => {
                refusal.inspect(|why| self.cargo.warn(why));
                return outcome.map(Some);
            }
        };
        if self.simulator_may_stand_in() {
            refusal.inspect(|why| self.cargo.warn(why));
            for path in self.toolchain.tools(design).places_to_install() {
                self.cargo.handle(Event::NotFound(&path));
            }
            let warning = Diagnostic::warning("this build will run only on the simulator")
                .note(missing.message())
                .help("for an NPU, run `npu-build setup` and build again");
            self.cargo.warn(&warning);
            return Ok(None);
        }
        let missing = missing.help(match self.simulator && !self.cargo.is_cross() {
            true => {
                "for a release build that runs only on the simulator, set NPU_BUILD_BACKEND=sim"
            }
            false => "a crate can do without them through `Build::prebuilt` or `Build::simulator`",
        });
        Err(match refusal {
            Some(mut why) => {
                why.severity = Severity::Error;
                Error::from_diagnostic(ErrorKind::Unavailable, why)
                    .and(missing.diagnostics().iter().cloned())
            }
            None => missing,
        })
    }

    fn simulator_may_stand_in(&self) -> bool {
        // The variable is read last, since Cargo then rebuilds whenever it changes.
        let is_meant = || env::var("NPU_BUILD_BACKEND").is_some_and(|it| it == "sim");
        self.simulator && !self.cargo.is_cross() && (!self.cargo.is_release() || is_meant())
    }

    fn for_simulator(&self, design: &Design) -> Result<Option<Artifact>> {
        if self.simulator && self.cargo.is_cross() {
            let message = "kernels cannot be compiled for another machine's CPU";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let build = || self.toolchain.build(design, Target::Simulator);
        self.simulator.then(build).transpose()
    }

    fn prebuilt(&self, design: &Design) -> Result<Option<Result<Artifact, Diagnostic>>> {
        let find = |folder| prebuilt::find(folder, design, &self.toolchain.cache, self.cargo);
        self.prebuilt.map(find).transpose()
    }

    /// Reads only the parameters, with no compiler.
    fn outline(&self, entry: &Entry) -> Result<Builds> {
        let design = &entry.designs()[0];
        let parameters = match self.prebuilt(design)? {
            Some(Ok(artifact)) => artifact.parameters,
            _ => self.read_parameters(design).unwrap_or_else(|error| {
                let name = &design.name;
                self.warn(&format!("the arguments of `{name}` are not typed"), &error);
                None
            }),
        };
        Ok(Builds {
            name: design.name.clone(),
            parameters,
            npu: Vec::new(),
            simulator: None,
            needs_notice: false,
        })
    }

    fn read_parameters(&self, design: &Design) -> Result<Option<Vec<Parameter>>> {
        let tools = &self.toolchain.tools(design);
        let inputs = Inputs::load(design, tools)?;
        let mut parameters = inputs.read(design, tools, Target::Simulator)?.parameters;
        inputs.describe(design, &mut parameters)?;
        Ok(parameters)
    }

    /// Reports an error as a warning, with its consequence.
    fn warn(&self, consequence: &str, cause: &Error) {
        let cause = &cause.diagnostics()[0];
        self.cargo.warn(&cause.leading_to(consequence));
    }
}

/// One set of bindings serves all of a design's builds, so they must take the same arguments.
fn common_parameters<'a>(
    mut artifacts: impl Iterator<Item = &'a Artifact>,
) -> Result<Option<Vec<Parameter>>> {
    let signature = |artifact: &Artifact| {
        let term = |it: &Parameter| (it.kind, it.element, it.direction, it.bytes);
        (artifact.parameters()).map(|all| all.iter().map(term).collect::<Vec<_>>())
    };
    let first = artifacts.next().expect("every design has a build");
    let Some(other) = artifacts.find(|it| signature(it) != signature(first)) else {
        return Ok(first.parameters.clone());
    };
    let [one, another] = [first, other].map(|it| it.device.map_or("one device", |it| it.name()));
    let name = &first.name;
    let message = format!("`{name}` takes other arguments for {one} than for {another}");
    Err(Error::new(ErrorKind::Design, message).help("declare a design for each device"))
}
