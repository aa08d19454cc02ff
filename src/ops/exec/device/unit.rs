//! One kernel of an xclbin, as the simulator runs it.

use crate::artifact::FiledDesign;
use crate::format::simulator_only;
use crate::ops::exec::host::Host;
use crate::os::Digest;
use crate::{Artifact, Error, ErrorKind, Result, Target};

#[derive(Debug)]
pub(in crate::ops::exec) struct Unit {
    /// Built for the simulator.
    pub artifact: Artifact,
    /// The simulator-only control code that stands for its sequence.
    own_code: Vec<u8>,
}

impl Unit {
    pub fn of_pdi(host: &Host, pdi: &[u8]) -> Result<Self> {
        Self::build(host, &host.toolchain.filed_design(pdi)?)
    }

    /// The design that is filed under the digest of its control code, if there is one.
    pub fn of_loader(host: &Host, digest: Option<Digest>) -> Result<Option<Self>> {
        let filed = digest.and_then(|it| host.toolchain.filed_design(it.as_ref()).ok());
        filed.map(|it| Self::build(host, &it)).transpose()
    }

    pub fn build(host: &Host, filed: &FiledDesign) -> Result<Self> {
        let (options, toolchain) = (&host.options, &host.toolchain);
        // It was checked when it was built.
        let mut design = toolchain.restore(filed, &host.folder)?.no_check();
        design.allowed.extend(options.design.allow.iter().cloned());
        let artifact =
            toolchain.build(&design.sanitize(!options.no_sanitize), Target::Simulator)?;
        let device = artifact
            .device()
            .expect("the simulator builds only for known devices");
        if let Some(asked) = options
            .device
            .filter(|it| it.generation() != device.generation())
        {
            let message = format!("the xclbin is for {device}, but the virtual NPU is {asked}");
            return Err(Error::new(ErrorKind::Invalid, message).help(format!(
                "pass `--device {}`, or build it again",
                device.generation()
            )));
        }
        host.report(artifact.warnings());
        let own_code = simulator_only::code_naming(device, filed.sequence_digest());
        Ok(Self { artifact, own_code })
    }

    /// Whether its control code may configure the array by writes or by control packets.
    pub fn expands_loads(&self) -> bool {
        let text = self.artifact.design.as_ref().map_or("", |it| it.text());
        self.artifact.selection.aiecc.expands_loads || text.contains("expand_mode")
    }

    /// What the simulator is to execute for `code`. `None` is the design's own sequence.
    pub fn to_execute<'a>(&self, code: &'a [u8]) -> Result<Option<&'a [u8]>> {
        if code == self.own_code {
            Ok(None)
        } else if simulator_only::is_code(code) {
            let message =
                "the control code has been changed, or is not that of this xclbin's sequence";
            Err(Error::new(ErrorKind::Invalid, message)
                .note("it was built without aiecc, and so only names a sequence")
                .help("use the files of one build; to patch or mix control code, build with mlir-aie installed"))
        } else {
            Ok(Some(code))
        }
    }
}

pub(in crate::ops::exec) fn unknown_full_elf() -> Error {
    let message = "the simulator cannot run this full ELF, whose sources are not known";
    Error::new(ErrorKind::Invalid, message)
        .help("build it again under `npu-build exec`, with `npu-build` or with `aiecc`")
}
