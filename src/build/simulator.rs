//! Builds a design's kernels for the simulator: an object for each source, and a library for each
//! set of files that a core links.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::context::{Context, add_values};
use super::design::Origin;
use super::host_objects::{add_compiler, compile};
use super::plan::{Member, Plan, Symbols};
use super::{Design, Inputs, Step, checks};
use crate::arch::Target;
use crate::artifact::{Artifact, KernelLibrary, SimulatorChecks, SimulatorImage, ToolRecord};
use crate::cache::{Key, Product};
use crate::design::Reading;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::Number;
use crate::os::{Digest, Runner};
use crate::tools::host::{ABI, HostCompiler, Link, cpu_features};

impl Design {
    /// With `false`, a build for the simulator leaves out `assert` and the checks on each access to
    /// memory, which slow a scalar kernel some three times. The default is `true`.
    pub fn sanitize(mut self, sanitize: bool) -> Self {
        self.instrumentation.sanitize = sanitize;
        self.instrumentation.count &= !sanitize;
        self
    }

    /// With `true`, kernels that are built for the simulator count their work, which a
    /// [profile](crate::Program::profile) and a timeline need. That turns [`Self::sanitize`] off.
    pub fn count_work(mut self, count: bool) -> Self {
        self.instrumentation.count = count;
        self.instrumentation.sanitize &= !count;
        self
    }

    /// The design of an artifact, as aiecc placed it, and without its kernels.
    ///
    /// Control code names physical channels and addresses. To simulate the artifact's, add the
    /// kernels, build this for the simulator, and run a [variant](crate::Program::variant).
    pub fn placed(artifact: &Artifact) -> Result<Self> {
        let placed = artifact.placed_design.as_ref();
        let source = placed.or(artifact.design.as_ref()).ok_or_else(|| {
            let message = format!(
                "the simulator cannot run `{}` without its design",
                artifact.name
            );
            Error::new(ErrorKind::Unavailable, message)
                .note("it holds machine code for the NPU, and has no build record beside it")
                .help("name the design instead: `npu-build run DESIGN KERNEL... --insts FILE`")
        })?;
        let mut design = Self::new(artifact.name.clone(), Origin::Text(Arc::clone(source)));
        design.selection = artifact.selection.clone();
        for parameter in artifact.parameters.iter().flatten() {
            if let Some(bits) = parameter.value {
                design = design.arg(&parameter.name, Number::from_bits(parameter.element, bits));
            }
        }
        let names = artifact.parameters.iter().flatten().map(|it| &it.name);
        // The design was checked when it was built.
        Ok(design.parameter_names(names).no_check())
    }
}

/// The design with kernels that count their work, if it has a trace, which takes its times from that.
pub(super) fn counting_if_traced(design: &Design, reading: &Reading) -> Option<Design> {
    reading.model.as_ref().ok()?.trace_span()?;
    let mut design = design.clone();
    design.instrumentation.count |= !design.instrumentation.debug;
    Some(design)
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

/// An artifact with only `simulator` and `provenance.tools` filled in.
pub(super) fn build(context: &Context<'_>) -> Result<Artifact> {
    context.reading.device()?;
    context.reading.model.as_ref().map_err(Error::duplicate)?;
    let image = |libraries| SimulatorImage {
        libraries,
        checks: SimulatorChecks {
            sanitize: context.design.instrumentation.sanitize,
            allowed: context.design.allowed.iter().cloned().collect(),
        },
    };
    let mut artifact = Artifact {
        simulator: Some(image(Vec::new())),
        ..Artifact::empty()
    };
    if context.kernels.is_empty() {
        // Planning fails if any core calls a kernel.
        return plan(context, &[]).map(|_| artifact);
    }

    let compiler = &context.host_compiler()?;
    let objects = context
        .jobs()
        .map(context.kernels, |it| compile(context, compiler, it))?;
    let bundles = bundles(context, &plan(context, &objects)?);
    let libraries = context
        .jobs()
        .map(&bundles, |it| link(context, compiler, it, &objects))?;
    artifact.simulator = Some(image(libraries));

    let digests = compiler.programs().map(|it| context.cache().digest(&it));
    let record = ToolRecord {
        version: Some(compiler.version().to_owned()),
        identity: Digest::of_parts(digests.collect::<Result<Vec<_>>>()?).to_string(),
    };
    artifact.provenance.tools.insert("c++".into(), record);
    Ok(artifact)
}

fn plan(context: &Context<'_>, objects: &[Arc<[u8]>]) -> Result<Plan> {
    let symbols: Vec<_> = objects.iter().map(|it| Symbols::of(it)).collect();
    let planner = context.planner(context.kernels, &symbols);
    let plan = planner.plan()?;
    let objects: Vec<_> = objects.iter().map(|it| &**it).collect();
    checks::kernels(context, planner, &plan, Target::Simulator, &objects)?;
    Ok(plan)
}

/// A set of kernels that one or more cores link. It becomes one library.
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
        Ok(Product::new(()).file("output", library))
    })?;
    Ok(KernelLibrary {
        image: product.only_file(),
        abi: ABI,
        cpu_features: cpu_features().into_iter().map(String::from).collect(),
        cores: bundle.cores.clone(),
    })
}
