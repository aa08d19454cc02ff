//! The flags of `npu-build exec`.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;

use super::flags::{BackendFlags, ToolFlags, parsed, seconds};
use super::output::Output;
use crate::ops::{self, DesignOptions, ExecEvent, ExecOptions};
use crate::{Device, Result};

#[derive(Debug, Args)]
#[command(override_usage = "npu-build exec [OPTIONS] -- <COMMAND>...")]
pub(super) struct Exec {
    /// The program and its arguments, such as `python design.py`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    backend: BackendFlags,

    /// The device that a program gets if it does not choose one [default: the NPU's, or npu2 on the simulator]
    #[arg(long, value_name = "NAME", value_parser = parsed::<Device>)]
    device: Option<Device>,

    /// Give up on a launch after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Do not look for faults in the designs
    #[arg(long)]
    no_check: bool,

    /// Do not report findings with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,

    /// Leave out `assert` and the checks on memory, to speed up a very large run
    #[arg(long, help_heading = "Simulator")]
    no_sanitize: bool,

    /// Let cores and DMAs take turns in another legal order, to expose races
    #[arg(long, value_name = "N", help_heading = "Simulator")]
    schedule_seed: Option<u64>,

    #[command(flatten)]
    tools: ToolFlags,
}

impl Exec {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let options = ExecOptions {
            backend: self.backend.target(),
            npu: self.backend.npu(),
            device: self.device,
            timeout: self.timeout,
            design: DesignOptions {
                no_check: self.no_check,
                allow: self.allow,
                ..DesignOptions::default()
            },
            no_sanitize: self.no_sanitize,
            schedule_seed: self.schedule_seed,
            stdout_is_reserved: output.json,
            ..ExecOptions::default()
        };
        let (output, quiet) = (*output, self.tools.verbosity.quiet);
        let toolchain = self.tools.toolchain(&output);
        let report = ops::exec(
            &self.command,
            options,
            &toolchain,
            move |event| match event {
                ExecEvent::Finding(finding) => output.diagnostics([finding]),
                ExecEvent::Backend(_) if quiet => {}
                ExecEvent::Backend(description) => output.status("Running", description),
            },
        )?;
        output.result(&report)?;
        Ok(report.status.into())
    }
}
