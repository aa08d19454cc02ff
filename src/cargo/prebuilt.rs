//! Artifacts that ship with a crate, so that its users need no toolchain.

use std::path::{Path, PathBuf};

use super::protocol::Cargo;
use crate::arch::Target;
use crate::artifact::Artifact;
use crate::build::{Design, Event};
use crate::cache::{Cache, Observation, shown};
use crate::diagnostic::{Diagnostic, Result};
use crate::os;

/// The artifact in `folder` that was built from `design` as it is now, or else a warning that
/// says whether it is missing, damaged or stale.
pub(super) fn find(
    folder: &Path,
    design: &Design,
    cache: &Cache,
    cargo: &Cargo,
) -> Result<Result<Artifact, Diagnostic>> {
    let recipe = design.recipe(cache)?;
    let mut fault = format!("`{}` does not have it", folder.display());
    for record in records(folder, design) {
        let mut artifact = match Artifact::open(&record) {
            Ok(artifact) if artifact.runs_on(Target::Npu) => artifact,
            Ok(_) => continue,
            Err(error) => {
                fault = error.message().to_owned();
                continue;
            }
        };
        let dependencies = design.recorded_dependencies(&artifact.provenance);
        (dependencies.iter().filter_map(Event::of)).for_each(|it| cargo.handle(it));
        let change = match dependencies.iter().find(|it| !it.holds(cache)) {
            Some(Observation::File(path, _)) => format!("`{}` has changed", shown(path)),
            Some(other) => other.describe_change(),
            None if artifact.provenance.recipe != recipe => {
                "the design, a kernel or an option has changed".to_owned()
            }
            None => {
                design.apply_names(&mut artifact.parameters)?;
                return Ok(Ok(artifact));
            }
        };
        fault = format!("`{}` is stale, for {change}", record.display());
    }
    let device = design.selection.device.map(|it| format!(" for {it}"));
    let (name, device) = (&design.name, device.unwrap_or_default());
    let refusal = Diagnostic::warning(format!("no prebuilt `{name}`{device} is used: {fault}"));
    let help = format!("renew it with `npu-build -o {}`", folder.display());
    Ok(Err(refusal.help(help)))
}

/// The paths at which the command line saves a design's record, alone or as part of an npu.toml.
fn records(folder: &Path, design: &Design) -> Vec<PathBuf> {
    let own = folder.join(&design.name);
    let mut folders = vec![folder.to_owned()];
    match design.selection.device {
        Some(device) => folders.push(own.join(device.name())),
        None => folders.extend(os::entries(&own).map(|it| it.path())),
    }
    folders.sort();
    let file = format!("{}.json", design.name);
    let records = folders.iter().map(|folder| folder.join(&file));
    records.filter(|path| path.is_file()).collect()
}
