//! Runs the machine without kernels, twice, to see whether the design can finish.

use super::executor::CheckExecutor;
use super::run::{Launch, Options, Runner};
use super::{as_warning, stopped_by, undecided};
use crate::arch::Bundle;
use crate::design::{Layout, Model};
use crate::diagnostic::{Code, Diagnostic, Result};

/// Steps of the machine, for both launches: under a second.
const BUDGET: u64 = if cfg!(fuzzing) { 1 << 12 } else { 1 << 25 };
/// A hang is certain only if other legal orders hang too.
const OTHER_SCHEDULES: [u64; 3] = [1, 2, 3];

/// When to say that a design cannot be launched again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relaunch {
    Always,
    /// Not if it was written to end: no core loops on, and its counts have run out.
    IfSurprising,
}

pub(super) fn findings(model: &Model, layout: &Layout, relaunch: Relaunch) -> Vec<Diagnostic> {
    if let Some(trial) = trial(model, layout) {
        return vec![trial];
    }
    let start = |seed| Loaded::and_launched(model, layout, Launch::default(), seed);
    let (mut loaded, mut findings) = match start(None) {
        Ok(launched) => launched,
        Err(error)
            if error.is_fault()
                && OTHER_SCHEDULES
                    .into_iter()
                    .any(|it| start(Some(it)).is_ok()) =>
        {
            let mut findings = error.diagnostics().to_vec();
            findings[0] = as_warning(&findings[0])
                .note("this depends on timing: in another order, the run ends");
            return findings;
        }
        Err(error) => return stopped_by(&error),
    };
    let may_end = relaunch == Relaunch::IfSurprising && loaded.runner.have_all_cores_ended();
    match loaded.launch(Launch::default()) {
        Ok(warnings) => findings.extend(warnings),
        Err(error) if error.is_fault() => {
            let fault = &error.diagnostics()[0];
            let is_meant = may_end && (fault.is(Code::CoreEnded) || fault.is(Code::ChannelEnded));
            findings.extend((!is_meant).then(|| single_launch(fault)));
        }
        // The first launch is decided, and that is the verdict.
        Err(_) => {}
    }
    findings.extend(left_to_kernels(model, layout));
    findings
}

/// A sequence that depends on its scalar arguments has no verdict, but one set of values can be tried.
fn trial(model: &Model, layout: &Layout) -> Option<Diagnostic> {
    let reason = model.scalar_dependence()?;
    let launch = Launch {
        scalars: Some(vec![1; model.scalar_count()]),
        control_code: None,
    };
    let outcome = match Loaded::and_launched(model, layout, launch, None) {
        Ok(_) => "the design finishes".to_owned(),
        Err(error) => error.message().to_owned(),
    };
    let doubt = stopped_by(&reason)
        .swap_remove(0)
        .note(format!("with 1 for each of them, {outcome}"));
    Some(doubt.help("`npu-build run --backend sim --arg NAME=VALUE` tries other values"))
}

struct Loaded<'a> {
    runner: Runner<'a>,
    executor: CheckExecutor<'a>,
}

impl<'a> Loaded<'a> {
    /// The design after its first launch, and the warnings of that.
    fn and_launched(
        model: &'a Model,
        layout: &'a Layout,
        launch: Launch,
        schedule_seed: Option<u64>,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let options = Options {
            schedule_seed,
            record: None,
            budget: Some(BUDGET),
        };
        let mut loaded = Self {
            runner: Runner::new(model, layout, options)?,
            executor: CheckExecutor::new(layout),
        };
        let warnings = loaded.launch(launch)?;
        Ok((loaded, warnings))
    }

    fn launch(&mut self, launch: Launch) -> Result<Vec<Diagnostic>> {
        self.runner.launch(&mut self.executor, launch, None)
    }
}

fn single_launch(fault: &Diagnostic) -> Diagnostic {
    let mut warning = as_warning(fault).coded(Code::SingleLaunch);
    warning
        .message
        .insert_str(0, "the design serves only one launch: in a second, ");
    warning
}

/// A stream or cascade that the core's own code leaves alone must be used by its kernels.
fn left_to_kernels(model: &Model, layout: &Layout) -> Option<Diagnostic> {
    let ports = layout
        .flows
        .iter()
        .flat_map(|it| [it.source, it.destination]);
    let streamed = ports
        .filter(|it| it.bundle == Bundle::Core)
        .map(|it| it.tile);
    let cascaded = model.cascades.iter().flat_map(|&(from, to)| [from, to]);
    let mut cores = streamed
        .chain(cascaded)
        .filter_map(|tile| model.core_on(tile));
    cores.find_map(|core| {
        let call = model.cores[core].first_call()?;
        let message = format!(
            "the kernels of {} may wait on its stream or cascade",
            model.core_name(core)
        );
        let doubt = Diagnostic::new_note(message).label(model.place(call), "");
        Some(undecided(doubt.help(
            "apart from that the design finishes; `npu-build run` tries it with its kernels",
        )))
    })
}
