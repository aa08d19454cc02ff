//! `npu-build build`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::output_files::FileGuard;
use super::project::Project;
use super::{compile_commands, design_options::DesignOptions};
use crate::build::Built;
use crate::os::process::check_interrupt;
use crate::{Device, Diagnostic, Extra, Parameter, Result, Target, Toolchain};

#[derive(Debug)]
pub struct BuildOptions {
    pub design: DesignOptions,
    pub out_dir: Option<PathBuf>,
    pub emit: Vec<Extra>,
}

impl BuildOptions {
    fn project(&self) -> Result<Project> {
        let mut project = self.design.project()?;
        (project.entries.iter_mut()).for_each(|it| it.design.extras.extend(&self.emit));
        Ok(project)
    }
}

/// The commands of a build with nothing cached.
pub(crate) fn build_dry_run(options: &BuildOptions, toolchain: &Toolchain) -> Result<DryRunReport> {
    let designs = options.project()?.designs();
    let commands = designs.iter().map(|design| toolchain.dry_run(design));
    let commands = commands.collect::<Result<Vec<_>>>()?.concat();
    Ok(DryRunReport { commands })
}

/// Builds every design, and saves nothing unless all the outputs may be written.
pub fn build(options: &BuildOptions, toolchain: &Toolchain) -> Result<BuildReport> {
    let (project, guard) = (options.project()?, FileGuard::default());
    project.manifest.iter().for_each(|path| guard.protect(path));
    let (designs, toolchain) = (project.designs(), guard.watch(toolchain));
    let folder = (options.out_dir.clone()).unwrap_or_else(|| project.root.join("build"));
    let mut builds = toolchain.each(&designs, |design| toolchain.produce(design, Target::Npu))?;
    for group in &project.groups {
        group.fuse(builds.iter_mut().map(|it| &mut it.artifact))?;
    }
    check_interrupt()?;
    let folder_of = |Built { artifact, .. }: &Built| {
        let device = artifact.device.map_or("unknown", Device::name);
        match project.manifest {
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
    let destination = (database.as_ref().map(|(path, _)| guard.claim(path))).transpose()?;

    let artifacts = builds
        .iter()
        .map(|it| SavedArtifact::save(it, &folder_of(it)));
    let artifacts = artifacts.collect::<Result<_>>()?;
    if let Some((destination, (_, text))) = destination.zip(database) {
        destination.write(|file| file.write_all(text.as_bytes()))?;
    }
    Ok(BuildReport { artifacts })
}

#[derive(Debug, Serialize)]
pub struct BuildReport {
    artifacts: Vec<SavedArtifact>,
}

#[derive(Debug, Serialize)]
struct SavedArtifact {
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

impl SavedArtifact {
    fn save(built: &Built, folder: &Path) -> Result<Self> {
        let artifact = &built.artifact;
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
            name: artifact.name.clone(),
            args: artifact.parameters.clone(),
            warnings: artifact.warnings.clone(),
        })
    }
}

impl BuildReport {
    /// Such as `mul (npu2) in 0.02 s, from the cache`.
    pub fn summary(&self, elapsed: Duration) -> String {
        let title = |it: &SavedArtifact| match it.device {
            Some(device) => format!("{} ({device})", it.name),
            None => it.name.clone(),
        };
        let names: Vec<_> = self.artifacts.iter().map(title).collect();
        let (names, seconds) = (names.join(", "), elapsed.as_secs_f64());
        let all_cached = self.artifacts.iter().all(|it| it.cached);
        let how = if all_cached { ", from the cache" } else { "" };
        format!("{names} in {seconds:.2} s{how}")
    }
}

/// One path a line.
impl fmt::Display for BuildReport {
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
pub(crate) struct DryRunReport {
    pub commands: Vec<String>,
}

impl fmt::Display for DryRunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commands.iter().try_for_each(|it| writeln!(f, "{it}"))
    }
}
