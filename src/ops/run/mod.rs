//! `npu-build run`: builds a design, launches it, and checks its outputs.

mod arguments;
mod contents;
mod data_file;
mod gdb;
mod input;
mod launch;
mod location;
mod options;
mod picture;
mod reference;
mod report;
mod save;
mod script;
mod slot;
pub(super) mod sweep;
mod taps;
mod trace;

use super::exec::ExecReport;
use super::output_files::FileGuard;
use super::subject::Subject;
use super::trace::refuse_picture;
use crate::{Error, ErrorKind, Result, Target, Toolchain};
use arguments::Arguments;
use launch::LoadedDesign;
pub(crate) use options::RunOptions;
pub(crate) use report::RunEvent;
pub(super) use report::RunReport;
use report::{ArgumentReport, DeviceReport, FindingLog, Times};
use trace::HardwareTrace;

/// Who has launched the design.
#[derive(Debug)]
pub(crate) enum Ran {
    ByUs(Box<RunReport>),
    ByScript(ExecReport),
}

/// Fails if the design cannot be built or launched. A failed comparison is in the report.
pub(crate) fn run(
    options: &RunOptions,
    toolchain: &Toolchain,
    listener: impl Fn(RunEvent<'_>) + Clone + Send + Sync + 'static,
) -> Result<Ran> {
    options.checked_backend()?;
    let guard = FileGuard::default();
    options.insts.iter().for_each(|path| guard.protect(path));
    let mut subject = Subject::find(&options.design, &guard)?;
    if let Subject::Designs(designs) = &mut subject
        && let Some(report) = script::run_to_end(designs, options, toolchain, &listener)?
    {
        return Ok(Ran::ByScript(report));
    }
    let report = run_subject(options, &subject, &guard, toolchain, &listener)?;
    Ok(Ran::ByUs(Box::new(report)))
}

/// As [`run`], for a subject that has been found. Of the options' design it uses only `allow`.
pub(super) fn run_subject(
    options: &RunOptions,
    subject: &Subject<'_>,
    guard: &FileGuard,
    toolchain: &Toolchain,
    listener: &dyn Fn(RunEvent<'_>),
) -> Result<RunReport> {
    let (backend, toolchain) = (options.checked_backend()?, guard.watch(toolchain));
    let (designs, fallback) = LoadedDesign::load_all(options, backend, subject, &toolchain)?;
    let first = &designs[0];
    let simulate =
        || LoadedDesign::simulated(options, subject, first.artifact.device(), &toolchain);
    let reference = options.compare_with_simulator.then(simulate).transpose()?;

    let mut log = FindingLog::new(listener, &options.design.allow);
    (designs.iter()).for_each(|it| log.record(it.artifact.warnings()));
    log.extend(fallback.warning);
    subject.check_same_kernels(&reference.as_ref().unwrap_or(first).artifact)?;
    let resolve = |design: &LoadedDesign, log: &mut FindingLog<'_>| {
        Arguments::resolve(options, &design.program, &design.artifact, guard, log)
    };
    let mut arguments = resolve(first, &mut log)?;
    let outputs = arguments.claim_outputs(guard)?;
    log.extend(outputs.iter().filter_map(|it| it.format_warning()));
    let trace = options.trace.as_deref().map(location::expand_home);
    let mut trace = trace.map(|path| guard.claim(&path)).transpose()?;
    // Where the NPU has nothing to show and the simulator runs too, the timeline is the simulator's.
    let hardware = (trace.is_some() && first.session.target() == Target::Npu)
        .then(|| HardwareTrace::new(&first.artifact, &first.program))
        .filter(|it| it.is_set_up() || reference.is_none())
        .and_then(|it| Some((it, trace.take()?)));
    (hardware.iter()).try_for_each(|it| refuse_picture(it.1.path()))?;
    if guard.has_claimed_stdout() && options.stdout_is_reserved {
        let message = "--json and an output file cannot both go to stdout";
        return Err(Error::new(ErrorKind::Usage, message).help("save the output to a file"));
    }

    let (mut devices, mut parameters) = (Vec::new(), first.program.parameters());
    let mut kept = Vec::new();
    for design in &designs {
        let (device, is_first) = (design.artifact.device(), devices.is_empty());
        let context = (device.filter(|_| designs.len() > 1)).map(|it| format!("this was on {it}"));
        log.context.clone_from(&context);
        // A script may print other arguments for another device.
        if design.program.parameters() != parameters {
            parameters = design.program.parameters();
            arguments = resolve(design, &mut log)?;
        }
        let mut launch = |design: &LoadedDesign| {
            listener(RunEvent::Launching(&design.description(&fallback.reason)));
            let on_npu =
                (options.launches_on_npu).filter(|_| design.session.target() == Target::Npu);
            let outcome =
                design.launch(&mut arguments, on_npu.unwrap_or(options.launches), &mut log);
            let trace = trace.as_ref().filter(|_| is_first || outcome.is_err());
            let traced = trace.map_or(Ok(()), |trace| {
                let timed = design.timed(options, subject, &toolchain, &mut arguments)?;
                timed.as_ref().unwrap_or(design).save_timeline(trace)
            });
            let outcome = outcome.map_err(|error| context.iter().fold(error, Error::note))?;
            traced.map(|()| outcome)
        };
        let (buffers, times) = launch(design)?;
        let simulated = reference.as_ref().map(launch).transpose()?.map(|it| it.0);
        let taps = reference.as_ref().unwrap_or(design).taps.iter();
        let carried = taps.map(taps::Tap::read).collect::<Result<Vec<_>>>()?;
        if is_first {
            let values = arguments.values(&buffers, &carried)?;
            outputs.iter().try_for_each(|it| it.save(&values))?;
            if options.keeps_outputs {
                kept = arguments.copy_outputs(&buffers)?;
            }
        }
        let hardware_trace = hardware.as_ref().map(|(trace, destination)| {
            let host = design.first_launch.get().copied().unwrap_or_default();
            let values = arguments.values(&buffers, &[])?;
            trace.save(destination, (&design.session, host), &values, &mut log)
        });
        let hardware_trace = hardware_trace.transpose()?;
        let fifos = arguments.report_fifos(&carried, &mut log)?;
        let args = arguments.report(&buffers, simulated.as_ref(), &design.artifact, &mut log)?;
        drop(buffers);
        if design.session.target() == Target::Simulator && !options.gdb && options.profile.is_none()
        {
            if let Some(sought) = args.iter().filter_map(ArgumentReport::non_finite).min() {
                log.extend(design.trace_non_finite(options, &mut arguments, sought)?);
            }
            if !log.has_error() {
                design.try_other_schedules(options, &mut arguments, &mut log)?;
            }
        }
        let time = Times::of(times);
        devices.push(DeviceReport {
            device,
            profile: design.program.profile(),
            args,
            fifos,
            trace: hardware_trace,
            time,
        });
    }
    Ok(RunReport {
        backend: first.backend_name(),
        reason: fallback.reason,
        first: devices.remove(0),
        other_devices: devices,
        passed: !log.has_error(),
        diagnostics: log.all,
        wrote_to_stdout: guard.has_claimed_stdout(),
        outputs: kept,
    })
}
