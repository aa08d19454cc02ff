//! What `inspect` says of a built artifact.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::binary::{ControlCodeReport, XclbinReport};
use super::elf::ElfReport;
use crate::format::{Xclbin, check_routes};
use crate::{Artifact, ControlCode, Device, Parameter, Result, Target};

#[derive(Serialize)]
#[serde(tag = "kind", rename = "artifact")]
pub(crate) struct ArtifactReport {
    name: String,
    device: Option<Device>,
    targets: Vec<Target>,
    args: Option<Vec<Parameter>>,
    /// Their versions, by name.
    tools: BTreeMap<String, Option<String>>,
    xclbin: Option<XclbinReport>,
    insts: Option<ControlCodeReport>,
    /// The one that has its control code, if there are no `insts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    elf: Option<ElfReport>,
}

impl ArtifactReport {
    /// Fails, as loading would, if no kernel of the xclbin has the routes that the instructions need.
    pub fn of_pair(xclbin: &Path, instructions: &Path) -> Result<Self> {
        let artifact = Artifact::open_xclbin(xclbin, instructions)?;
        if let Some((file, code)) = artifact.xclbin().zip(artifact.instructions()) {
            let (xclbin, code) = (
                Xclbin::parse("the xclbin", file)?,
                ControlCode::parse(code)?,
            );
            let checked =
                (xclbin.kernels.iter()).map(|it| check_routes(&xclbin, file, &it.name, &code));
            checked.reduce(Result::or).transpose()?;
        }
        Self::new(&artifact)
    }

    pub fn new(artifact: &Artifact) -> Result<Self> {
        let tools = artifact.provenance.tools.iter();
        let xclbin = artifact
            .xclbin()
            .map(|it| XclbinReport::new("its xclbin", it));
        let insts = artifact
            .instructions()
            .map(|it| ControlCodeReport::new("its control code", it, false));
        let elf = artifact.elf_with_code().map(|it| artifact.elf(it));
        let elf = elf.transpose()?.flatten();
        Ok(Self {
            name: artifact.name().into(),
            device: artifact.device(),
            targets: [Target::Npu, Target::Simulator]
                .into_iter()
                .filter(|&it| artifact.runs_on(it))
                .collect(),
            args: artifact.parameters().map(Into::into),
            tools: tools
                .map(|(name, tool)| (name.clone(), tool.version.clone()))
                .collect(),
            xclbin: xclbin.transpose()?,
            insts: insts.transpose()?,
            elf: elf.map(|it| ElfReport::new(&it, false)).transpose()?,
        })
    }
}

impl fmt::Display for ArtifactReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.device.map_or("an unknown device", Device::name);
        let place = |target: &Target| match target {
            Target::Npu => "an NPU",
            Target::Simulator => "the simulator",
        };
        let places: Vec<_> = self.targets.iter().map(place).collect();
        let (name, places) = (&self.name, places.join(" or "));
        writeln!(f, "artifact `{name}` for {device}, to run on {places}")?;
        for (name, version) in &self.tools {
            let version = version.as_deref().unwrap_or("version unknown");
            writeln!(f, "  built with {name}: {version}")?;
        }
        super::design::write_arguments(f, self.args.as_deref().unwrap_or_default())?;
        self.xclbin.iter().try_for_each(|it| write!(f, "\n{it}"))?;
        self.elf.iter().try_for_each(|it| write!(f, "\n{it}"))?;
        self.insts.iter().try_for_each(|it| write!(f, "\n{it}"))
    }
}
