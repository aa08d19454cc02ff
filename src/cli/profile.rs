//! The flags of `npu-build profile`.

use std::process::ExitCode;

use clap::Args;

use super::output::Output;
use super::run::Run;
use super::{FAILED, status};
use crate::ops::{self, Axis, RunEvent};
use crate::{Error, ErrorKind, ProfileOptions, Result, Target};

#[derive(Debug, Args)]
#[command(mut_args = |it| match it.get_id().as_str() {
    "gdb" | "compare" | "sanitize" | "no_sanitize" => it.hide(true),
    _ => it,
})]
pub(super) struct Profile {
    /// Try each of these values: a script gets `--NAME VALUE`, and kernels get MACRO [default: DIM_NAME and NAME, in capitals]
    #[arg(
        long,
        value_name = "NAME[:MACRO]=VALUE,...",
        allow_hyphen_values = true
    )]
    sweep: Vec<Axis>,

    /// Use this number of cycles for a call of this kernel, such as one measured on an NPU
    #[arg(long, value_name = "KERNEL=CYCLES", value_parser = kernel_cycles)]
    kernel_cycles: Vec<(String, u64)>,

    /// The array's clock [default: 1.03 on npu1, and 1.8 on npu2]
    #[arg(long, value_name = "GHZ")]
    clock: Option<f64>,

    #[command(flatten)]
    run: Run,
}

impl Profile {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let (mut options, tools) = self.run.options(output)?;
        let refused = [
            ("--gdb", options.gdb),
            ("--compare", options.compare_with_simulator),
            ("--sanitize", options.sanitize == Some(true)),
        ];
        if let Some((flag, _)) = refused.iter().find(|it| it.1) {
            let message = format!("a profile cannot be taken with {flag}");
            return Err(Error::new(ErrorKind::Usage, message).help("give that to `npu-build run`"));
        }
        let assumed = ProfileOptions {
            kernel_cycles: self.kernel_cycles.into_iter().collect(),
            ..ProfileOptions::new()
        };
        options.profile = Some((self.clock.iter()).fold(assumed, |it, ghz| it.clock(ghz * 1e9)));
        if self.sweep.is_empty() && options.backend != Some(Target::Npu) {
            options.backend = Some(Target::Simulator);
            return super::run::launch(&options, &tools, output);
        }
        let report = ops::sweep(options, &self.sweep, &tools.toolchain(output), |event| {
            if let (RunEvent::Launching(point), false) = (event, tools.verbosity.quiet) {
                output.status("Trying", point);
            }
        })?;
        output.diagnostics(report.cause().iter().chain(&report.diagnostics));
        output.result(&report)?;
        Ok(status(report.passed, FAILED))
    }
}

fn kernel_cycles(text: &str) -> Result<(String, u64), &'static str> {
    let pair = text.split_once('=').and_then(|(name, cycles)| {
        let cycles = cycles.replace([',', '_'], "").parse().ok()?;
        Some((name.trim_start_matches('@').to_owned(), cycles))
    });
    pair.ok_or("write a kernel's name and the cycles of one call, as in matmul=2300")
}
