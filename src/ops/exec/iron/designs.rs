//! Builds the designs that scripts describe, and knows them by the paths that it gives back.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::backend::Backend;
use super::files;
use super::protocol::{DeclaredBuffer, Outputs, Reply};
use crate::artifact::FiledDesign;
use crate::ops::exec::device::Unit;
use crate::ops::exec::drop_in::DropIns;
use crate::ops::exec::host::Host;
use crate::os::{Digest, locked, write_file};
use crate::tools::ScriptDesign;
use crate::tools::aiecc::PLACED_DESIGN;
use crate::{Artifact, Design, Diagnostic, Error, ErrorKind, Extra, Result, Target, Verdict};

/// By the paths of their xclbins, in the command's folder.
#[derive(Debug, Default)]
pub(super) struct Designs(Mutex<HashMap<PathBuf, Arc<Artifact>>>);

impl Designs {
    pub fn build(
        &self,
        host: &Host,
        backend: &Backend,
        drop_ins: &DropIns,
        described: &ScriptDesign,
        outputs: &Outputs,
    ) -> Result<Reply> {
        let description = serde_json::to_vec(described).expect("it was read from JSON");
        let mut extras = outputs.extras();
        // IRON leaves one beside every xclbin.
        extras.extend((backend.session.target() == Target::Npu).then_some(Extra::Pdi));
        let (design, artifact) = build(host, backend, described, extras)?;
        match (backend.session.target(), outputs.paths()) {
            (Target::Npu, _) => files::write(&artifact, outputs)?,
            (_, paths) if paths.is_empty() => {}
            (_, paths) if paths.len() == 1 && write_full_elf(backend, &design, outputs)? => {}
            (_, paths) => {
                drop_ins.assemble(host, &backend.toolchain, &design.no_check(), &paths)?
            }
        }
        // Makefiles give this to the parser of traces.
        if let Some((xclbin, placed)) = outputs.xclbin.as_ref().zip(artifact.placed_design.as_ref())
        {
            // IRON's trace parser looks for it there.
            let path = xclbin.with_extension("prj").join(PLACED_DESIGN);
            write_file(&path, placed.text().as_bytes())?;
        }

        let buffers = DeclaredBuffer::all_of(&artifact);
        let xclbin = self.keep(host, &description, artifact)?;
        Ok(Reply::Built {
            folder: xclbin.with_file_name(""),
            insts: (outputs.insts.clone()).unwrap_or_else(|| xclbin.with_file_name("insts.bin")),
            xclbin: outputs.xclbin.clone().unwrap_or(xclbin),
            buffers,
        })
    }

    /// The design that these files stand for, whoever has built them.
    pub fn open(
        &self,
        host: &Host,
        backend: &Backend,
        xclbin: &Path,
        insts: &Path,
        kernel: &str,
    ) -> Result<Arc<Artifact>> {
        if let Some(artifact) = locked(&self.0).get(xclbin) {
            return Ok(Arc::clone(artifact));
        }
        Ok(Arc::new(match backend.session.target() {
            // A full ELF is named twice.
            Target::Npu if insts == xclbin => Artifact::open_elf(xclbin)?,
            Target::Npu => Artifact::open_xclbin(xclbin, insts)?,
            Target::Simulator => files::simulate(host, xclbin, insts, kernel)?,
        }))
    }

    /// Returns the path that stands for it. A design that is built again keeps its path, and so
    /// its state on the device.
    fn keep(&self, host: &Host, description: &[u8], artifact: Artifact) -> Result<PathBuf> {
        let sources = serde_json::to_vec(&artifact.provenance).expect("a record holds it too");
        let folder = format!("designs/{}", Digest::of_parts([description, &sources]));
        let write = |name, bytes: &[u8]| host.folder.write(format!("{folder}/{name}"), bytes);
        let mut known = locked(&self.0);
        // IRON takes a design for lost unless both files are there.
        let xclbin = write("final.xclbin", artifact.xclbin().unwrap_or_default())?;
        write("insts.bin", artifact.instructions().unwrap_or_default())?;
        if let Some(pdi) = artifact.extra(Extra::Pdi) {
            write("main.pdi", pdi)?;
        }
        if let Some(placed) = &artifact.placed_design {
            write(PLACED_DESIGN, placed.text().as_bytes())?;
        }
        (known.entry(xclbin.clone())).or_insert_with(|| Arc::new(artifact));
        Ok(xclbin)
    }
}

/// Writes a real full ELF, which XRT can load too, if one is wanted and the tools are there.
fn write_full_elf(backend: &Backend, design: &Design, outputs: &Outputs) -> Result<bool> {
    if outputs.full_elf.is_none() {
        return Ok(false);
    }
    let design = design.clone().no_check().emit(Extra::FullElf);
    match backend.toolchain.build(&design, Target::Npu) {
        Err(error) if error.kind() == ErrorKind::Unavailable => Ok(false),
        built => files::write(&built?, outputs).map(|()| true),
    }
}

fn build(
    host: &Host,
    backend: &Backend,
    described: &ScriptDesign,
    extras: Vec<Extra>,
) -> Result<(Design, Artifact)> {
    let (options, toolchain) = (&host.options, &backend.toolchain);
    let design = toolchain.launched_design(described, options.script.as_ref())?;
    let mut design = design.sanitize(!options.no_sanitize);
    options.design.apply(&mut design);
    if options.checks_each_design {
        let findings = toolchain.check(&design)?;
        let verdict = findings.verdict();
        host.add_checked(&design.name, findings);
        if verdict == Verdict::Failed {
            let message = format!("`{}` has an error, and is not launched", design.name);
            return Err(Error::new(ErrorKind::Design, message));
        }
        design = design.no_check();
    }
    let target = backend.session.target();
    design
        .extras
        .extend(extras.into_iter().filter(|_| target == Target::Npu));
    let artifact = toolchain.build(&design, target)?;
    host.report(artifact.warnings());
    let is_traced = (artifact.design.iter()).any(|it| it.text().contains("aie.trace"));
    let placed =
        (is_traced && target == Target::Simulator).then(|| as_placed(host, backend, &design));
    let Some(placed) = placed.flatten() else {
        return Ok((design, artifact));
    };
    let placed = Artifact {
        placed_design: placed.design.clone(),
        // These keep the arguments' names, and know that the trace's buffer may be left out.
        parameters: artifact.parameters,
        ..placed
    };
    Ok((design, placed))
}

/// IRON's trace parser takes tiles and events from the placed design, so that is the one to simulate.
fn as_placed(host: &Host, backend: &Backend, design: &Design) -> Option<Artifact> {
    let build = |filed: FiledDesign| Unit::build(host, &filed);
    let placed = backend.toolchain.place_design(design);
    match placed.and_then(|it| it.map(build).transpose()) {
        Ok(unit) => unit.map(|it| it.artifact),
        Err(error) => {
            let message = format!(
                "IRON cannot parse this trace without the placed design: {}",
                error.message()
            );
            host.report([&Diagnostic::warning(message)]);
            None
        }
    }
}
