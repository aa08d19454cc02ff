//! The files that a script asks for by name, as with `--xclbin-path`, for another program to load.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::protocol::Outputs;
use crate::artifact::{NpuImage, instance_digests, read_file};
use crate::build::Output;
use crate::format::elf::Elf;
use crate::format::{Kind, Xclbin};
use crate::ops::exec::device::{Unit, unknown_full_elf};
use crate::ops::exec::host::Host;
use crate::os::write_file;
use crate::{Artifact, Error, ErrorKind, Extra, Result};

impl Outputs {
    pub fn extras(&self) -> Vec<Extra> {
        self.paths().into_keys().filter_map(extra_for).collect()
    }

    pub fn paths(&self) -> BTreeMap<Output, PathBuf> {
        let all = [
            (Output::Xclbin, &self.xclbin),
            (Output::Instructions, &self.insts),
            (Output::Pdi, &self.pdi),
            (Output::InstructionsElf, &self.elf),
            (Output::WholeDesign, &self.full_elf),
        ];
        let asked = all
            .into_iter()
            .filter_map(|(output, path)| Some((output, path.clone()?)));
        asked.collect()
    }
}

fn extra_for(output: Output) -> Option<Extra> {
    match output {
        Output::Pdi => Some(Extra::Pdi),
        Output::InstructionsElf => Some(Extra::Elf),
        Output::WholeDesign => Some(Extra::FullElf),
        _ => None,
    }
}

/// For an artifact that was built for an NPU.
pub(super) fn write(artifact: &Artifact, outputs: &Outputs) -> Result<()> {
    for (output, path) in outputs.paths() {
        let bytes = match extra_for(output) {
            Some(extra) => artifact.extra(extra),
            None if output == Output::Xclbin => artifact.xclbin(),
            None => artifact.instructions(),
        };
        bytes.map_or(Ok(()), |bytes| write_file(&path, bytes))?;
    }
    Ok(())
}

/// The design of an xclbin or a full ELF, for the simulator, with the control code to run in place of
/// its sequence.
pub(super) fn simulate(host: &Host, xclbin: &Path, insts: &Path, kernel: &str) -> Result<Artifact> {
    let (name, file) = (format!("`{}`", xclbin.display()), read_file(xclbin)?);
    let with_code = |unit: Unit, code: &[u8]| {
        let npu = unit.to_execute(code)?.map(|code| NpuImage {
            xclbin: file.clone(),
            insts: code.into(),
        });
        Ok(Artifact {
            npu,
            ..unit.artifact
        })
    };
    if Kind::of(&file) == Kind::Elf {
        let elf = Elf::parse(&name, &file)?;
        let instance = elf.instance(Some(kernel).filter(|it| it.contains(':')))?;
        let unit = Unit::of_loader(host, instance_digests(&elf, instance).first().copied())?;
        let unit = unit.ok_or_else(|| unknown_full_elf().note(format!("the ELF is {name}")))?;
        return with_code(unit, &elf.control_code(instance)?.to_bytes());
    }
    let [pdi] = Xclbin::parse(&name, &file)?.pdis(&file)[..] else {
        let message =
            format!("{name} has several kernels, which an IRON program cannot simulate yet");
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    let unit = Unit::of_pdi(host, pdi).map_err(|it| it.note(format!("the xclbin is {name}")))?;
    // What stands for a full ELF is named twice.
    if insts == xclbin {
        return Ok(unit.artifact);
    }
    let bytes = read_file(insts)?;
    if Kind::of(&bytes) != Kind::Elf {
        return with_code(unit, &bytes);
    }
    let elf = Elf::parse(&format!("`{}`", insts.display()), &bytes)?;
    with_code(unit, &elf.control_code(elf.instance(None)?)?.to_bytes())
}
