//! The outermost step of a build, which contains all the others.

use std::path::Path;
use std::sync::Arc;

use super::context::{Context, Log, add_values, with_absolute_paths};
use super::event::{Event, Step};
use super::filing::headers_among;
use super::npu::CompileCommand;
use super::{Design, Inputs, Toolchain, checks, npu, provenance, simulator};
use crate::arch::Target;
use crate::artifact::{Artifact, Extra, FiledDesign, FiledKernel, Headers, instance_digests};
use crate::cache::{Dependencies, Key, Lookup, Product, Work};
use crate::design::{self, Selection};
use crate::diagnostic::Result;
use crate::format::Xclbin;
use crate::os::env;
use crate::tools::Tools;
use crate::tools::find::drop_ins;
use crate::tools::host::HostCompiler;

#[derive(Debug)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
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
    selection: Selection,
    log: &'a Log<'a>,
}

impl Toolchain {
    /// Builds `design` for `target`, or takes the result from the cache.
    ///
    /// It prints nothing: see [`Artifact::warnings`]. Several threads may call it at once, and then
    /// share the limit on [`jobs`](Self::jobs).
    pub fn build(&self, design: &Design, target: Target) -> Result<Artifact> {
        Ok(self.produce(design, target)?.artifact)
    }

    /// As [`Self::build`], with details of how it went.
    pub(crate) fn produce(&self, design: &Design, target: Target) -> Result<Built> {
        self.run_pipeline(design, target, &self.tools(design))
    }

    pub(super) fn run_pipeline(
        &self,
        design: &Design,
        target: Target,
        tools: &Tools,
    ) -> Result<Built> {
        let inputs = &Inputs::load(design, tools)?;
        let loaded = provenance::of_inputs(inputs, &self.cache);
        let log = &Log::new(self, design, &inputs.source);
        let pipeline = Pipeline {
            toolchain: self,
            design,
            target,
            tools,
            inputs,
            selection: inputs.selection(design, tools, target),
            log,
        };
        let (key, is_complete) = pipeline.key();
        let step = Step::new("Building", &design.name);
        let lookup = key.run(log.waiting(&step), |whole| {
            if !is_complete {
                whole.do_not_keep("a tool was not found");
            }
            pipeline.make(whole)
        });
        log.warn(self.cache.take_warnings());
        key.files()
            .for_each(|path| pipeline.send(Event::ReadFile(path)));
        if lookup.as_ref().is_ok_and(|it| it.hit) {
            pipeline.send(Event::Fresh(&step));
        }
        let mut lookup = lookup.map_err(|error| error.map(|it| inputs.source.relocate(it)))?;
        // After a hit they are most likely filed already, and a hit must be quick.
        let is_to_be_filed = target == Target::Npu && (!lookup.hit || drop_ins::folder().is_some());
        let sources: Vec<_> = key.files().collect();
        let headers = is_to_be_filed.then(|| headers_among(&lookup.dependencies, &sources));
        lookup.dependencies.extend(loaded);
        let built = pipeline.finish(&key, lookup)?;
        headers.and_then(|it| pipeline.file_sources(&built.artifact, it));
        Ok(built)
    }
}

/// A program's size and modification time, which identify it without reading it.
fn stamp(program: &Path) -> String {
    let metadata = program.metadata().ok();
    format!("{:?}", metadata.map(|it| (it.len(), it.modified().ok())))
}

impl Pipeline<'_> {
    /// The key, and whether it covers the tools. If one is missing the build still starts, so that
    /// a fault in the design is reported first.
    fn key(&self) -> (Key, bool) {
        let Self { design, inputs, .. } = self;
        let subject = format!("{} {:?} {:?}", design.name, self.selection, self.target);
        let mut key = self.toolchain.cache.key("build", &subject);
        key.folder("the design's folder", design.folder())
            .value("the design", inputs.source.text())
            .value("the options", design.options_as_text())
            .list("the allowed findings", &design.allowed)
            .value("the checks", [u8::from(design.check)])
            .value("the target", format!("{:?}", self.target));
        // The checks' findings are stored, and depend on this program and on the host's compiler.
        key.value("npu-build", env!("NPU_BUILD_SOURCES"))
            .local_value(stamp(Path::new("/proc/self/exe")));
        // Miss when the shared cache becomes writable, so that the nested steps are uploaded too.
        if let Some(remote) = self.toolchain.cache.remote().filter(|it| it.is_writable()) {
            key.local_value(remote.address());
        }
        if self.target == Target::Npu && design.check && !inputs.kernels.is_empty() {
            for compiler in HostCompiler::find(self.tools.runner().clone()).iter() {
                (compiler.programs()).for_each(|it| _ = key.local_value(stamp(&it)));
            }
        }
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

    /// Builds the artifact's files. [`Self::finish`] adds what the key does not cover, such as
    /// names.
    fn make(&self, whole: &Work<'_>) -> Result<Product> {
        let reading = design::read(Arc::clone(&self.inputs.source), &self.selection)?;
        let counting = simulator::counting_if_traced(self.design, &reading);
        let context = Context {
            design: (counting
                .as_ref()
                .filter(|_| self.target == Target::Simulator))
            .unwrap_or(self.design),
            kernels: &self.inputs.kernels,
            aiecc_flags: &self.inputs.aiecc_flags,
            reading: &reading,
            tools: self.tools,
            cache: whole.cache(),
            whole: Some(whole),
            log: self.log,
        };
        let artifact = checks::run_alongside(&context, self.target, || match self.target {
            Target::Npu => npu::build(&context),
            Target::Simulator => simulator::build(&context),
        })?;
        let artifact = Artifact {
            name: "stored".to_owned(),
            device: reading.device().ok(),
            parameters: reading.parameters.clone(),
            selection: self.selection.clone(),
            ..artifact
        };
        Ok(with_absolute_paths(Product {
            value: (),
            files: artifact.to_files().into_iter().collect(),
            warnings: self.log.warnings(),
        }))
    }

    fn finish(&self, key: &Key, lookup: Lookup) -> Result<Built> {
        let Self {
            design,
            inputs,
            log,
            ..
        } = self;
        let mut artifact = Artifact::unpack("stored", &lookup.product.files)?;
        artifact.name.clone_from(&design.name);
        artifact.design = Some(Arc::clone(&inputs.source));
        inputs.describe(design, &mut artifact.parameters)?;
        provenance::record(
            &mut artifact.provenance,
            design,
            inputs,
            key,
            &lookup.dependencies,
            &self.toolchain.cache,
        )?;

        self.send_dependencies(&lookup.dependencies);
        log.warn(lookup.product.warnings);
        log.warn(inputs.printed.iter().flat_map(|it| it.warnings.clone()));
        let warnings = log.warnings().into_iter();
        artifact.warnings = warnings.map(|it| inputs.source.relocate(it)).collect();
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

    /// Lets the virtual NPU run the xclbin, whose own PDI comes last, or else the full ELF.
    fn file_sources(&self, artifact: &Artifact, headers: Headers) -> Option<()> {
        let inputs = self.inputs;
        let source = artifact.placed_design.as_ref().unwrap_or(&inputs.source);
        let mut filed = FiledDesign {
            kernels: inputs.kernels.iter().map(FiledKernel::new).collect(),
            headers,
            ..FiledDesign::new(self.design, inputs, source)
        };
        if let Some(xclbin) = artifact.xclbin() {
            let pdi = Xclbin::parse("", xclbin).ok()?.pdis(xclbin).pop()?;
            self.toolchain.file_design(pdi, &filed);
            return Some(());
        }
        let elf = artifact.elf(Extra::FullElf).ok()??;
        for instance in &elf.instances {
            filed.selection = filed.selection.of_instance(instance);
            for digest in instance_digests(&elf, instance) {
                self.toolchain.file_design(digest.as_ref(), &filed);
            }
        }
        Some(())
    }

    fn send_dependencies(&self, dependencies: &Dependencies) {
        (self.design.path()).inspect(|path| self.send(Event::ReadFile(path)));
        for name in env::variables_read() {
            self.send(Event::ReadVariable(name));
        }
        let observations = dependencies.observations.iter();
        (observations.filter_map(Event::of)).for_each(|event| self.send(event));
    }

    fn send(&self, event: Event<'_>) {
        self.toolchain.observer.send(event);
    }
}
