//! The checks that run during a build. Their findings are cached with the whole build.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use super::context::{Context, Log};
use super::plan::{Member, Plan, Planner, Symbols};
use super::{Design, Inputs, Language, Toolchain, estimates, host_objects};
use crate::arch::Target;
use crate::check::stack::Frames;
use crate::check::{self, Findings, c_library, compile_errors, prototypes, undecided};
use crate::design::{CoreOutline, Function};
use crate::diagnostic::{Code, Diagnostic, ErrorKind, Result, Severity};

impl Toolchain {
    /// Looks for faults in a design and its kernels, with none of AMD's tools and no device.
    ///
    /// A fault shows in the [verdict](Findings::verdict). `Err` means that there could be no check: a
    /// file is missing, the text is not MLIR, or an option is wrong.
    ///
    /// ```no_run
    /// use npu_build::{Design, Toolchain, Verdict};
    ///
    /// let findings = Toolchain::from_env().check(&Design::open("design.mlir")?.kernel("mul.cc"))?;
    /// findings.diagnostics().iter().for_each(|it| eprintln!("{it}"));
    /// assert_eq!(findings.verdict(), Verdict::Passed);
    /// # Ok::<(), npu_build::Error>(())
    /// ```
    pub fn check(&self, design: &Design) -> Result<Findings> {
        let tools = &self.tools(design);
        let inputs = Inputs::load(design, tools)?;
        let reading = &inputs.read(design, tools, Target::Simulator)?;
        design.apply_names(&mut reading.parameters.clone())?;
        let device = reading.device()?;
        let log = &Log::new(self, design, &inputs.source);
        let context = Context::outside_a_build(&inputs, reading, tools, log);
        let mut findings = check::design(reading);
        findings.extend(kernels_on_the_host(&context, true)?);
        if context.kernels.is_empty() && reading.outline.cores.iter().any(|it| !it.calls.is_empty())
        {
            let note = Diagnostic::new_note("no kernel was given, so no signature was checked");
            findings.push(note.coded(Code::NoKernels));
        }
        let findings = findings
            .into_iter()
            .map(|it| super::context::with_relative_paths(inputs.source.relocate(it)))
            .collect();
        Ok(Findings::new(device, findings, |it| design.allows(it)))
    }
}

/// Runs `compile` while the design is checked. A fault in the design outranks a tool's failure,
/// which it has most likely caused.
pub(super) fn run_alongside<T>(
    context: &Context<'_>,
    target: Target,
    compile: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if !context.design.check {
        return compile();
    }
    let check = || {
        let mut findings = check::design(context.reading);
        if target == Target::Npu {
            findings.extend(kernels_beside_peano(context));
        }
        // Where aiecc runs, it has the last word on what it refuses.
        let is_open = |it: &Diagnostic| {
            it.is(Code::Undecided) || it.is(Code::InvalidDesign) && target == Target::Npu
        };
        let (open, decided): (Vec<_>, _) = findings.into_iter().partition(is_open);
        context.report(decided).map(|()| open)
    };
    thread::scope(|scope| {
        let checking = scope.spawn(check);
        let compiled = compile();
        let verdict = checking.join().unwrap_or_else(|panic| resume_unwind(panic));
        let (open, compiled) = match compiled {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            compiled => (verdict?, compiled?),
        };
        let other_note = Diagnostic::new_note("").coded(Code::NotUnderstood);
        let has_said = (context.log.warnings().iter()).any(|it| it.is(Code::NotUnderstood))
            || context.reading.model.is_err() && context.design.allows(&other_note);
        if let Some(reason) = open.first().filter(|_| !has_said) {
            let reason = reason.message.lines().next().unwrap_or_default();
            let message = format!("the build could not check everything: {reason}");
            context.log.warn([undecided(Diagnostic::new_note(message))]);
        }
        Ok(compiled)
    })
}

/// Checks the kernels' signatures during an NPU build. If that cannot be done, it keeps the build
/// from being reused where it can.
fn kernels_beside_peano(context: &Context<'_>) -> Vec<Diagnostic> {
    let findings = match kernels_on_the_host(&context.detached(), false) {
        Ok(findings) => findings,
        // The build itself reports a kernel that does not fit.
        Err(error) if error.kind() == ErrorKind::Design => Vec::new(),
        Err(error) => vec![undecided(Diagnostic::new_note(error.message()))],
    };
    let has_sources = context
        .kernels
        .iter()
        .any(|it| Language::of(&it.path).is_some());
    let skipped = findings.iter().filter(|it| it.is(Code::Undecided));
    for (finding, whole) in skipped.filter_map(|it| Some((it, context.whole?))) {
        whole.keep_local();
        // An error with no source location is a failure of the compiler, and may be temporary.
        if has_sources && finding.labels.is_empty() {
            whole.do_not_keep("the kernels' signatures could not be checked");
        }
    }
    findings
}

/// Refuses an object that was found beside the design, if the source beside it is newer.
pub(super) fn ready_object(context: &Context<'_>, object: &Path) -> Result<()> {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let sources = ["cc", "cpp", "cxx", "c"].map(|it| object.with_extension(it));
    let is_newer = |source: &&PathBuf| {
        context.whole.inspect(|whole| whole.read(source));
        modified(source) > modified(object)
    };
    context.report(sources.iter().find(is_newer).map(|source| {
        let (object, source) = (object.display(), source.display());
        Diagnostic::error(format!("`{object}` is older than `{source}`"))
            .coded(Code::ReadyObject)
            .help(format!(
                "give `{source}` as a kernel, or give `{object}` to link it as it is"
            ))
    }))
}

/// Checks the compiled kernels against the design, before anything is linked.
pub(super) fn kernels(
    context: &Context<'_>,
    planner: Planner<'_>,
    plan: &Plan,
    target: Target,
    objects: &[&[u8]],
) -> Result<()> {
    if !context.design.check {
        return Ok(());
    }
    let mut findings = planner.findings(plan);
    match target {
        Target::Npu => findings.extend(stacks(planner, plan, objects)),
        Target::Simulator => {
            let signatures = signatures(planner, plan, objects);
            let unchecked = signatures.iter().filter(|it| it.is(Code::Undecided));
            context.log.warn(unchecked.cloned());
            findings.extend(signatures);
            findings.extend(missing_functions(context, objects));
            findings.extend(estimates::findings(context.reading, planner, plan, objects));
        }
    }
    findings.retain(|it| !it.is(Code::Undecided));
    if context.reading.model.is_err() {
        // The design may link kernels in a way that was not understood.
        findings
            .iter_mut()
            .for_each(|it| it.severity = Severity::Warning);
    }
    context.report(findings)
}

/// Compiles the kernels as the simulator would, to see their signatures. `with_links` also reports
/// a kernel that cannot compile, functions that none of them defines, and the estimates of memory.
fn kernels_on_the_host(context: &Context<'_>, with_links: bool) -> Result<Vec<Diagnostic>> {
    if context.kernels.is_empty() {
        let planner = context.planner(&[], &[]);
        return Ok(match with_links {
            true => estimates::findings(context.reading, planner, &planner.draft()?, &[]),
            false => Vec::new(),
        });
    }
    let unchecked = |what: &str, cause: &Diagnostic| {
        undecided(cause.leading_to(&format!("the signatures of {what} were not checked")))
    };
    let compiler = match context.host_compiler() {
        Ok(compiler) => compiler,
        Err(cause) => return Ok(vec![unchecked("the kernels", &cause.diagnostics()[0])]),
    };
    let (mut findings, mut objects) = (Vec::new(), Vec::new());
    for kernel in context.kernels {
        objects.push(
            match host_objects::compile_quietly(context, &compiler, kernel) {
                Ok(object) => object,
                Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
                    return Err(error);
                }
                Err(cause) if with_links && compile_errors::is_certain(&cause.diagnostics()[0]) => {
                    findings.push(cause.diagnostics()[0].clone());
                    Arc::default()
                }
                Err(cause) => {
                    let mut finding =
                        unchecked(&format!("`{}`", kernel.title()), &cause.diagnostics()[0]);
                    if Language::of(&kernel.path).is_some() {
                        finding = finding.note("Peano may still compile it");
                    }
                    findings.push(finding);
                    Arc::default()
                }
            },
        );
    }
    let symbols: Vec<_> = objects.iter().map(|it| Symbols::of(it)).collect();
    let planner = context.planner(context.kernels, &symbols);
    let plan = planner.draft()?;
    if with_links && findings.is_empty() {
        findings.extend(planner.findings(&plan));
    }
    let objects: Vec<_> = objects.iter().map(|it| &**it).collect();
    findings.extend(missing_functions(context, &objects));
    findings.extend(signatures(planner, &plan, &objects));
    if with_links {
        findings.extend(estimates::findings(
            context.reading,
            planner,
            &plan,
            &objects,
        ));
    }
    Ok(findings)
}

fn missing_functions(context: &Context<'_>, objects: &[&[u8]]) -> Vec<Diagnostic> {
    (context.kernels.iter().zip(objects))
        .flat_map(|(kernel, object)| c_library::missing_functions(object, &kernel.path))
        .collect()
}

fn signatures(planner: Planner<'_>, plan: &Plan, objects: &[&[u8]]) -> Vec<Diagnostic> {
    let definitions: Vec<_> = objects
        .iter()
        .map(|it| prototypes::definitions(it))
        .collect();
    let mut seen = BTreeSet::new();
    let calls = calls(planner, plan)
        .filter(|(_, function, member)| seen.insert((function.span, member.kernel)));
    let findings = calls.filter_map(|(_, function, member)| {
        let definition = match &definitions[member.kernel] {
            Some(defined) => defined.get(member.source_name(&function.symbol))?,
            // It failed to compile, which has been reported.
            None if objects[member.kernel].is_empty() => return None,
            None => return Some(prototypes::unreadable(function)),
        };
        prototypes::finding(planner.source, function, definition)
    });
    findings.collect()
}

fn stacks(planner: Planner<'_>, plan: &Plan, objects: &[&[u8]]) -> Vec<Diagnostic> {
    let frames: Vec<_> = objects.iter().map(|it| Frames::of(it)).collect();
    let findings = calls(planner, plan).filter_map(|(core, function, member)| {
        frames[member.kernel].finding(
            planner.source,
            core,
            function,
            member.source_name(&function.symbol),
        )
    });
    // Many cores run the same kernel.
    let mut said = BTreeSet::new();
    findings
        .filter(|it| said.insert(it.message.clone()))
        .collect()
}

/// Each function that each core calls, with the kernel that defines it.
fn calls<'a>(
    planner: Planner<'a>,
    plan: &'a Plan,
) -> impl Iterator<Item = (&'a CoreOutline, &'a Function, &'a Member)> {
    let outline = planner.outline;
    outline.cores.iter().flat_map(move |core| {
        core.calls.iter().filter_map(move |&function| {
            let function = &outline.functions[function];
            Some((
                core,
                function,
                planner.definer(plan, &core.links, &function.symbol)?,
            ))
        })
    })
}
