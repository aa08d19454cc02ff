//! One kernel of an xclbin, as the simulator runs it.

use crate::artifact::FiledDesign;
use crate::format::simulator_only;
use crate::ops::exec::host::Host;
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

    /// Whether on an NPU each would find the array as the other had left it.
    pub fn is_same_device(&self, other: &Self) -> bool {
        let [one, other] = [&self.artifact, &other.artifact];
        let [text, other_text] = [one, other].map(|it| it.design.as_ref().map(|it| it.text()));
        let [first, second] = [one, other].map(|it| &it.selection);
        text == other_text
            && first.device_symbol == second.device_symbol
            && first.sequence != second.sequence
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
