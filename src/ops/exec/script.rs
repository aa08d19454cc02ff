//! Lets a design's script run to its end, for `run` and `check`.

use super::command::{ExecReport, in_foreground};
use super::host::ExecEvent;
use super::options::ExecOptions;
use super::service::Service;
use crate::check::undecided;
use crate::os::{Invocation, Outcome};
use crate::{Design, Diagnostic, Findings, Result, Target, Toolchain, Verdict};

pub(in crate::ops) fn run_script(
    script: &Design,
    options: ExecOptions,
    toolchain: &Toolchain,
    listener: impl Fn(ExecEvent<'_>) + Send + Sync + 'static,
) -> Result<ExecReport> {
    let command = |service: &Service| command(service, script);
    in_foreground(command, options.for_script(script), toolchain, listener)
}

/// The findings of each design that the script launches, by its function's name.
///
/// A script reaches its later designs only if the earlier ones give the right numbers. So each
/// that passes is simulated.
pub(in crate::ops) fn check_script(
    script: &Design,
    toolchain: &Toolchain,
) -> Result<Vec<(String, Findings)>> {
    let tools = toolchain.tools(script);
    let (mut checked, remark) = if tools.is_launched() {
        let remark = format!("{} is checked only up to its first design", title(script));
        let remark = Diagnostic::new_note(remark).note(format!("it runs{}", tools.location()));
        (Vec::new(), Some(remark))
    } else {
        let options = ExecOptions {
            backend: Some(Target::Simulator),
            checks_each_design: true,
            ..ExecOptions::default().for_script(script)
        };
        let run =
            |service: &Service| (tools.runner()).run(&service.prepare(command(service, script)?));
        let (outcome, service) = Service::during(options, toolchain, Box::new(|_| {}), run)?;
        let checked = service.host.take_checked();
        let is_stopped = checked
            .last()
            .is_some_and(|it| it.1.verdict() == Verdict::Failed);
        let remark = match (outcome.succeeded(), is_stopped) {
            (true, _) => None,
            (false, true) => Some(cut_short(
                script,
                "was stopped at the design with the error",
            )),
            (false, false) => Some(failure(script, &outcome, &service.host.findings())),
        };
        (checked, remark)
    };
    let (name, last) = match checked.pop() {
        Some(last) => last,
        None => (script.name.clone(), toolchain.check(script)?),
    };
    checked.push((name, last.and(remark, |it| script.allows(it))));
    Ok(checked)
}

fn command(service: &Service, script: &Design) -> Result<Invocation> {
    let (path, device) = (
        script.path().unwrap_or("".as_ref()),
        script.selection.device,
    );
    let (tools, package) = (service.host.toolchain.tools(script), &service.iron.package);
    let command = tools.script_command(package, None, path, device)?;
    Ok(command.args(&script.script_arguments))
}

fn title(script: &Design) -> String {
    format!("`{}`", script.path().unwrap_or("".as_ref()).display())
}

fn cut_short(script: &Design, how: &str) -> Diagnostic {
    let script = title(script);
    Diagnostic::new_note(format!(
        "{script} {how}, so any later design is not checked"
    ))
}

fn failure(script: &Design, outcome: &Outcome, findings: &[Diagnostic]) -> Diagnostic {
    let (error, log) = (findings.iter().find(|it| it.is_error()), outcome.log());
    let cause = error.map(Diagnostic::message).or(log.lines().next_back());
    let remark = cut_short(script, &format!("{} on the simulator", outcome.ending()));
    undecided(cause.into_iter().fold(remark, Diagnostic::note)).help("`npu-build run` shows why")
}
