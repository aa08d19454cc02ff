//! `npu-build build`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Args;
use serde::Serialize;

use super::compile_commands;
use super::files::FileGuard;
use super::options::{DesignOptions, ToolOptions, parsed};
use super::output::Output;
use super::progress::Verbosity;
use crate::build::Built;
use crate::manifest::Entry;
use crate::os::process::check_interrupt;
use crate::{Design, Device, Diagnostic, Extra, Parameter, Result, Target};

#[derive(Debug, Args)]
pub(super) struct Build {
    /// Where the outputs go [default: build]
    #[arg(short, long = "out-dir", value_name = "DIR")]
    out_dir: Option<PathBuf>,

    /// Also write these: pdi, elf, full-elf
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = parsed::<Extra>)]
    emit: Vec<Extra>,

    /// Print the commands of a full build, and run none
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    design: DesignOptions,

    #[command(flatten)]
    tools: ToolOptions,
}

impl Build {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let start = Instant::now();
        let chosen = self.design.chosen()?;
        let guard = FileGuard::default();
        chosen.manifest.iter().for_each(|path| guard.protect(path));
        let toolchain = self.tools.guarded_toolchain(output, &guard)?;
        let mut designs: Vec<Design> = chosen.entries.iter().flat_map(Entry::designs).collect();
        for design in &mut designs {
            design.extras.extend(&self.emit);
        }

        if self.dry_run {
            let commands = designs.iter().map(|design| toolchain.dry_run(design));
            let commands = commands.collect::<Result<Vec<_>>>()?.concat();
            output.result(&Rehearsal { commands })?;
            return Ok(ExitCode::SUCCESS);
        }

        let folder = self.out_dir.unwrap_or_else(|| chosen.root.join("build"));
        let builds = toolchain.each(&designs, |design| toolchain.produce(design, Target::Npu))?;
        check_interrupt()?;
        let folder_of = |Built { artifact, .. }: &Built| {
            let device = artifact.device.map_or("unknown", Device::name);
            match chosen.manifest {
                Some(_) => folder.join(&artifact.name).join(device),
                None => folder.clone(),
            }
        };
        for built in &builds {
            for (name, contents) in built.artifact.to_files() {
                guard.claim_unless_equal(&folder_of(built).join(name), &contents)?;
            }
        }
        let commands = builds.iter().flat_map(|it| &it.compile_commands);
        let database = compile_commands::updated(&folder, commands);
        let claim = |(path, text): (PathBuf, String)| Ok((guard.claim(&path)?, text));
        let database: Option<Result<_>> = database.map(claim);
        let database = database.transpose()?;

        let save = |built| {
            let folder = folder_of(&built);
            Saved::new(built, &folder)
        };
        let artifacts: Vec<_> = builds.into_iter().map(save).collect::<Result<_>>()?;
        if let Some((destination, text)) = database {
            destination.write(|file| file.write_all(text.as_bytes()))?;
        }

        if self.tools.verbosity() > Verbosity::Quiet {
            let names: Vec<_> = artifacts.iter().map(Saved::title).collect();
            let (names, seconds) = (names.join(", "), start.elapsed().as_secs_f64());
            let all_cached = artifacts.iter().all(|saved| saved.cached);
            let how = if all_cached { ", from the cache" } else { "" };
            output.status("Finished", format_args!("{names} in {seconds:.2} s{how}"));
        }
        output.result(&Report { artifacts })?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Serialize)]
struct Report {
    artifacts: Vec<Saved>,
}

#[derive(Serialize)]
struct Saved {
    name: String,
    device: Option<Device>,
    /// Whether no compiler had to run.
    cached: bool,
    xclbin: Option<String>,
    insts: Option<String>,
    extras: BTreeMap<Extra, String>,
    record: String,
    args: Option<Vec<Parameter>>,
    warnings: Vec<Diagnostic>,
}

impl Saved {
    fn new(built: Built, folder: &Path) -> Result<Self> {
        let artifact = built.artifact;
        let record = artifact.save(folder)?.display().to_string();
        let path = |suffix| format!("{}.{suffix}", folder.join(&artifact.name).display());
        let extras = artifact.extras.keys();
        Ok(Self {
            device: artifact.device,
            cached: built.cached,
            xclbin: artifact.xclbin().map(|_| path("xclbin")),
            insts: artifact.instructions().map(|_| path("insts.bin")),
            extras: extras.map(|&it| (it, path(it.suffix()))).collect(),
            record,
            name: artifact.name,
            args: artifact.parameters,
            warnings: artifact.warnings,
        })
    }

    fn title(&self) -> String {
        match self.device {
            Some(device) => format!("{} ({device})", self.name),
            None => self.name.clone(),
        }
    }
}

/// One path a line.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for saved in &self.artifacts {
            let binaries = saved.xclbin.iter().chain(&saved.insts);
            for path in binaries.chain(saved.extras.values()).chain([&saved.record]) {
                writeln!(f, "{path}")?;
            }
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct Rehearsal {
    commands: Vec<String>,
}

impl fmt::Display for Rehearsal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commands.iter().try_for_each(|it| writeln!(f, "{it}"))
    }
}
