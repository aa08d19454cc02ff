//! A script that launches designs has data and a check of its own, unless the user brings some.

use super::options::RunOptions;
use super::report::RunEvent;
use crate::ops::exec::{self, ExecEvent, ExecOptions, ExecReport};
use crate::ops::subject::named_device;
use crate::{Design, Result, Session, Target, Toolchain};

/// Runs such a script to its end: on an NPU once, and on the simulator for each of its devices.
///
/// `None` leaves the designs to be launched by us. One whose script has run need not run it again.
pub(super) fn run_to_end(
    designs: &mut [Design],
    options: &RunOptions,
    toolchain: &Toolchain,
    listener: &(impl Fn(RunEvent<'_>) + Clone + Send + Sync + 'static),
) -> Result<Option<ExecReport>> {
    if options.directs_the_launch() || toolchain.tools(&designs[0]).is_launched() {
        return Ok(None);
    }
    designs[0] = toolchain.run_script(&designs[0])?;
    if !designs[0].is_launched_by_script() {
        return Ok(None);
    }
    let simulator = options.simulator_flag().map(|_| Target::Simulator);
    let (mut backend, mut designs) = (options.backend.or(simulator), &*designs);
    if backend != Some(Target::Simulator)
        && let Ok(npu) = Session::open_npu(options.npu)
    {
        match npu.best_fit(designs, named_device) {
            Some(design) => designs = std::slice::from_ref(design),
            None => backend = backend.or(Some(Target::Simulator)),
        }
    }
    let mut whole: Option<ExecReport> = None;
    for design in designs {
        let listener = listener.clone();
        let listener = move |event: ExecEvent<'_>| match event {
            ExecEvent::Backend(place) => listener(RunEvent::Launching(place)),
            ExecEvent::Finding(finding) => listener(RunEvent::Finding(finding)),
        };
        let options = ExecOptions {
            backend,
            npu: options.npu,
            timeout: options.timeout,
            no_sanitize: options.sanitize == Some(false),
            schedule_seed: options.schedule_seed,
            stdout_is_reserved: options.stdout_is_reserved,
            ..ExecOptions::default()
        };
        let mut report = exec::run_script(design, options, toolchain, listener)?;
        if let Some(earlier) = whole.take() {
            report.launches += earlier.launches;
            report.diagnostics.splice(..0, earlier.diagnostics);
        }
        if !whole.insert(report).passed {
            break;
        }
    }
    // It may only have compiled its design.
    Ok(whole.filter(|it| it.launches > 0 || !it.passed))
}
