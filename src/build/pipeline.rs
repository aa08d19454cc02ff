//! The step of a whole build, around all the others.

use std::sync::Arc;

use super::event::{Event, Step};
use super::job::{Job, Log, add_values, anchored};
use super::npu::CompileCommand;
use super::{Design, Inputs, Toolchain, checks, npu, provenance, simulator};
use crate::artifact::Artifact;
use crate::cache::{Key, Outcome, Product, Work};
use crate::design;
use crate::diagnostic::Result;
use crate::target::Target;
use crate::toolchain::{Tools, env};

#[derive(Debug)]
pub(crate) struct Built {
    pub artifact: Artifact,
    /// Whether no compiler had to run.
    pub cached: bool,
    /// How Peano compiles each source.
    pub compile_commands: Vec<CompileCommand>,
}

struct Pipeline<'a> {
    toolchain: &'a Toolchain,
    design: &'a Design,
    target: Target,
    tools: &'a Tools,
    inputs: &'a Inputs,
    log: &'a Log<'a>,
}

pub(super) fn build(toolchain: &Toolchain, design: &Design, target: Target) -> Result<Built> {
    let tools = &toolchain.tools(design);
    let inputs = &Inputs::load(design, tools)?;
    let log = &Log::new(toolchain, design);
    let pipeline = Pipeline {
        toolchain,
        design,
        target,
        tools,
        inputs,
        log,
    };
    let (key, is_complete) = pipeline.key();
    let outcome = key.run(|whole| {
        if !is_complete {
            whole.do_not_keep("a tool was not found");
        }
        pipeline.make(whole)
    });
    log.warn(toolchain.cache.take_warnings());
    key.files()
        .for_each(|path| pipeline.tell(Event::ReadFile(path)));
    pipeline.finish(outcome?)
}

impl Pipeline<'_> {
    /// The key, and whether it covers the tools. If one is missing the build still starts, so that
    /// a fault in the design is reported first.
    fn key(&self) -> (Key, bool) {
        let Self { design, inputs, .. } = self;
        let subject = format!("{} {:?} {:?}", design.name, design.selection, self.target);
        let mut key = self.toolchain.cache.key("build", &subject);
        key.folder("the design's folder", design.folder())
            .value("the design", inputs.source.text())
            .value("the options", design.options_as_text())
            .list("the allowed findings", &design.allowed)
            .value("the checks", [u8::from(design.check)])
            .value("the target", format!("{:?}", self.target));
        for kernel in &inputs.kernels {
            kernel.add_to(&mut key);
            key.list("the object's name", &kernel.object)
                .list("the prefix", &kernel.prefix);
            add_values(&mut key, "the new name of", &kernel.renames);
        }
        let tools = match self.target {
            Target::Npu => npu::add_tools(&mut key, design, inputs, self.tools),
            Target::Simulator => simulator::add_tools(&mut key, design, inputs),
        };
        (key, tools.is_ok())
    }

    /// The artifact's files, without what may differ between builds that share a key.
    fn make(&self, whole: &Work<'_>) -> Result<Product> {
        let reading = design::read(Arc::clone(&self.inputs.source), &self.design.selection)?;
        let job = Job {
            design: self.design,
            kernels: &self.inputs.kernels,
            aiecc_flags: &self.inputs.aiecc_flags,
            reading: &reading,
            tools: self.tools,
            cache: whole.cache(),
            whole: Some(whole),
            log: self.log,
        };
        let artifact = checks::beside(&job, self.target, || match self.target {
            Target::Npu => npu::build(&job),
            Target::Simulator => simulator::build(&job),
        })?;
        let artifact = Artifact {
            name: "stored".to_owned(),
            device: reading.device().ok(),
            parameters: reading.parameters.clone(),
            selection: self.design.selection.clone(),
            ..artifact
        };
        Ok(anchored(Product {
            value: (),
            files: artifact.to_files().into_iter().collect(),
            warnings: self.log.warnings(),
        }))
    }

    fn finish(&self, outcome: Outcome) -> Result<Built> {
        let Self {
            design,
            inputs,
            log,
            ..
        } = self;
        let mut artifact = Artifact::unpack("stored", &outcome.product.files)?;
        artifact.name.clone_from(&design.name);
        artifact.design = Some(Arc::clone(&inputs.source));
        design.apply_names(&mut artifact.parameters)?;
        provenance::record(
            &mut artifact.provenance,
            design,
            inputs,
            &outcome,
            &self.toolchain.cache,
        )?;

        if outcome.hit {
            self.tell(Event::Fresh(&Step::new("Building", &design.name)));
        }
        self.tell_what_was_read(&outcome);
        log.warn(outcome.product.warnings);
        log.warn(inputs.printed.iter().flat_map(|it| it.warnings.clone()));
        artifact.warnings = log.warnings();
        let compile_commands = match (self.target, artifact.device) {
            (Target::Npu, Some(device)) => {
                npu::compile_commands(&inputs.kernels, device.generation(), self.tools)
            }
            _ => Vec::new(),
        };
        Ok(Built {
            artifact,
            cached: !log.has_compiled(),
            compile_commands,
        })
    }

    fn tell_what_was_read(&self, outcome: &Outcome) {
        for path in self.inputs.files_read().chain(self.design.path()) {
            self.tell(Event::ReadFile(path));
        }
        for (path, _) in outcome.files_read() {
            self.tell(Event::ReadFile(&path));
        }
        let variables = env::variables_read().into_iter().map(str::to_owned);
        for name in variables.chain(outcome.variables_read()) {
            self.tell(Event::ReadVariable(&name));
        }
    }

    fn tell(&self, event: Event<'_>) {
        self.toolchain.observer.tell(event);
    }
}
