//! Builds a design's kernels for the simulator: an object for each source, and a library for each
//! set of files that a core links.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::context::{Context, add_values, with_absolute_paths};
use super::design::Origin;
use super::headers::{self, Compilation};
use super::npu::compile_of;
use super::plan::{Member, Plan, Symbols};
use super::{Design, Inputs, Kernel, Step, checks, wrappers};
use crate::arch::Target;
use crate::artifact::{Artifact, KernelLibrary, SimulatorImage, ToolRecord};
use crate::cache::{Digest, Key, Product, Work};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::Kind;
use crate::os::Runner;
use crate::tools::host::{ABI, HostCompiler, Link, cpu_features, embedded_files};

const OUTPUT: &str = "output";

static HEADERS: LazyLock<Digest> =
    LazyLock::new(|| Digest::of_parts(embedded_files().flat_map(<[&str; 2]>::from)));

impl Design {
    /// With `true`, a build for the simulator checks every access that a kernel makes to memory.
    /// That makes kernels some ten times slower.
    pub fn sanitize(mut self, sanitize: bool) -> Self {
        self.instrumentation.sanitize = sanitize;
        self
    }

    /// The design of an artifact, as aiecc placed it, and without its kernels.
    ///
    /// Control code names physical channels and addresses. To simulate the artifact's, add the
    /// kernels, build this for the simulator, and run a [variant](crate::Program::variant).
    pub fn placed(artifact: &Artifact) -> Result<Self> {
        let placed = artifact
            .npu
            .as_ref()
            .and_then(|it| it.placed_design.as_ref());
        let source = placed.or(artifact.design.as_ref()).ok_or_else(|| {
            let message = format!(
                "the simulator cannot run `{}` without its design",
                artifact.name
            );
            Error::new(ErrorKind::Unavailable, message)
                .note("an xclbin holds machine code for the NPU, and has no build record beside it")
                .help("name the design instead: `npu-build run DESIGN KERNEL... --insts FILE`")
        })?;
        let mut design = Self::new(artifact.name.clone(), Origin::Text(Arc::clone(source)));
        design.selection = artifact.selection.clone();
        let names = artifact.parameters.iter().flatten().map(|it| &it.name);
        // The design was checked when it was built.
        Ok(design.parameter_names(names).no_check())
    }
}

/// Adds to the key of the whole build all that the libraries depend on beyond the design and the
/// kernels.
pub(super) fn add_tools(key: &mut Key, design: &Design, inputs: &Inputs) -> Result<()> {
    key.local();
    if !inputs.kernels.is_empty() {
        add_compiler(key, &HostCompiler::find(Runner::default())?, design);
    }
    Ok(())
}

fn add_compiler(key: &mut Key, compiler: &HostCompiler, design: &Design) {
    for program in compiler.programs() {
        key.tool("the host's compiler", &program);
    }
    key.list("the compiler's own flags", &compiler.command().arguments)
        .list("the CPU's features", cpu_features())
        .value("the simulator's headers", *HEADERS)
        .value("npu-build", env!("NPU_BUILD_HOST_COMPILER_SOURCES"))
        .value(
            "the instrumentation",
            format!("{:?}", design.instrumentation),
        )
        .local();
}

/// An artifact with only `simulator` and `provenance.tools` filled in.
pub(super) fn build(context: &Context<'_>) -> Result<Artifact> {
    context.reading.device()?;
    context.reading.model.as_ref().map_err(Error::duplicate)?;
    let mut artifact = Artifact {
        simulator: Some(SimulatorImage::default()),
        ..Artifact::empty()
    };
    if context.kernels.is_empty() {
        // This fails if any core wants a kernel.
        return plan(context, &[]).map(|_| artifact);
    }

    let compiler = &HostCompiler::find(context.tools.runner().clone())?;
    let objects = context
        .jobs()
        .map(context.kernels, |it| compile(context, compiler, it))?;
    let bundles = bundles(context, &plan(context, &objects)?);
    let libraries = context
        .jobs()
        .map(&bundles, |it| link(context, compiler, it, &objects))?;
    artifact.simulator = Some(SimulatorImage { libraries });

    let digests = compiler.programs().map(|it| context.cache().digest(&it));
    let record = ToolRecord {
        version: Some(compiler.version().to_owned()),
        identity: Digest::of_parts(digests.collect::<Result<Vec<_>>>()?).to_string(),
    };
    artifact.provenance.tools.insert("c++".into(), record);
    Ok(artifact)
}

fn compile(context: &Context<'_>, compiler: &HostCompiler, kernel: &Kernel) -> Result<Arc<[u8]>> {
    let step = Step::new("Compiling", format!("{} for the simulator", kernel.title()));
    let product = context.run(&step, &object_key(context, compiler, kernel)?, |work| {
        let _slot = context.jobs().take(1);
        make_object(context, compiler, kernel, work)
    })?;
    Ok(output_of(&product))
}

/// For the checks, which want only the object's debugging information.
pub(super) fn compile_quietly(
    context: &Context<'_>,
    compiler: &HostCompiler,
    kernel: &Kernel,
) -> Result<Arc<[u8]>> {
    let key = object_key(context, compiler, kernel)?;
    let step = Step::new("Compiling", kernel.title());
    let outcome = key.run(context.log.waiting(&step), |work| {
        wrappers::observe(&key, work);
        make_object(context, compiler, kernel, work).map(with_absolute_paths)
    })?;
    Ok(output_of(&outcome.product))
}

fn object_key(context: &Context<'_>, compiler: &HostCompiler, kernel: &Kernel) -> Result<Key> {
    require_source(&kernel.path)?;
    let generation = context.reading.device()?.generation();
    let mut key = context.cache().key("host kernel", &kernel.title());
    kernel.add_to(&mut key);
    key.value("the architecture", generation.facts().architecture);
    add_compiler(&mut key, compiler, context.design);
    Ok(key)
}

fn make_object(
    context: &Context<'_>,
    compiler: &HostCompiler,
    kernel: &Kernel,
    work: &Work<'_>,
) -> Result<Product> {
    work.ignore(compiler.headers_folder()?);
    let (object, list) = (
        work.scratch()?.join("kernel.o"),
        work.scratch()?.join("kernel.d"),
    );
    let compilable = super::pasted::compilable(kernel, work.scratch()?)?;
    let compile = compile_of(&compilable, context.reading.device()?.generation(), false);
    let command = compiler.compiling(&compile, context.design.instrumentation, &object, &list)?;
    let warnings = compiler.compile(&command, &kernel.path)?;
    headers::observe(
        work,
        &Compilation {
            depfile: &list,
            directory: Path::new("."),
            arguments: &command.arguments,
            launched: false,
        },
    );
    Ok(Product::new(())
        .file(OUTPUT, read(&object)?)
        .warnings(warnings))
}

fn output_of(product: &Product) -> Arc<[u8]> {
    product.files.get(OUTPUT).cloned().unwrap_or_default()
}

fn require_source(path: &Path) -> Result<()> {
    let bytes = read(path)?;
    if Kind::of(&bytes) == Kind::LfsPointer {
        return Err(Kind::LfsPointer.refusal(&format!("`{}`", path.display()), "a kernel"));
    }
    let compiled: [&[u8]; 4] = [b"\x7fELF", b"!<arch>\n", b"BC\xc0\xde", b"; ModuleID"];
    if !compiled.iter().any(|magic| bytes.starts_with(magic)) {
        return Ok(());
    }
    let message = format!(
        "the simulator cannot run `{}`, which is already compiled",
        path.display()
    );
    Err(Error::new(ErrorKind::Unsupported, message).help("give its C++ or C source"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Error::io("read", path, cause))
}

fn plan(context: &Context<'_>, objects: &[Arc<[u8]>]) -> Result<Plan> {
    let symbols: Vec<_> = objects.iter().map(|it| Symbols::of(it)).collect();
    let planner = context.planner(context.kernels, &symbols);
    let plan = planner.plan()?;
    let objects: Vec<_> = objects.iter().map(|it| &**it).collect();
    checks::kernels(context, planner, &plan, Target::Simulator, &objects)?;
    Ok(plan)
}

/// The kernels that some cores link.
#[derive(Debug, Default)]
struct Bundle<'a> {
    members: BTreeSet<Member>,
    cores: Vec<usize>,
    called: BTreeSet<&'a str>,
}

fn bundles<'a>(context: &Context<'a>, plan: &Plan) -> Vec<Bundle<'a>> {
    let outline = &context.reading.outline;
    let mut bundles = BTreeMap::<_, Bundle<'_>>::new();
    for (index, core) in outline.cores.iter().enumerate() {
        let members = core.links.iter().flat_map(|&link| &plan.links[link]);
        let members: BTreeSet<_> = members.cloned().collect();
        if !members.is_empty() && !core.calls.is_empty() {
            let bundle = bundles.entry(members.clone()).or_default();
            let called = core.calls.iter().map(|&it| &*outline.functions[it].symbol);
            bundle.members = members;
            bundle.cores.push(index);
            bundle.called.extend(called);
        }
    }
    bundles.into_values().collect()
}

fn link(
    context: &Context<'_>,
    compiler: &HostCompiler,
    bundle: &Bundle<'_>,
    objects: &[Arc<[u8]>],
) -> Result<KernelLibrary> {
    let members = || bundle.members.iter();
    let names: Vec<_> = members()
        .map(|it| context.kernels[it.kernel].title())
        .collect();
    let names = names.join(", ");
    let mut key = context.cache().key("host library", &names);
    for member in members() {
        key.value("a kernel's object", &objects[member.kernel]);
        add_values(&mut key, "the new name of", &member.renames);
    }
    key.list("the functions that are called", &bundle.called);
    add_compiler(&mut key, compiler, context.design);

    let product = context.run(&Step::new("Linking", names), &key, |_| {
        let _slot = context.jobs().take(1);
        let library = compiler.link(&Link {
            objects: members()
                .map(|it| (&*objects[it.kernel], &it.renames))
                .collect(),
            exports: &bundle.called,
            instrumentation: context.design.instrumentation,
        })?;
        Ok(Product::new(()).file(OUTPUT, library))
    })?;
    Ok(KernelLibrary {
        image: output_of(&product),
        abi: ABI,
        cpu_features: cpu_features().into_iter().map(String::from).collect(),
        cores: bundle.cores.clone(),
    })
}
