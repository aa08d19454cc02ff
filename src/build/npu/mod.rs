//! Builds a design for an NPU, with Peano and aiecc.

mod assembly;
#[cfg(feature = "cli")]
mod filed_objects;
mod flags;
mod links;
mod objects;
#[cfg(feature = "cli")]
mod piecemeal;
mod precompiled;
mod sequence;
mod xclbin;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Context, add_peano, add_tool};
use super::{Design, Inputs, Kernel, Language};
use crate::arch::Generation;
use crate::artifact::{Artifact, Extra, ToolRecord};
use crate::cache::Key;
use crate::design::is_placeholder;
use crate::diagnostic::{Code, Diagnostic, Error, Result, Severity};
use crate::os::{Digest, Invocation};
use crate::tools::{Identity, Product, Tools};

pub(crate) use flags::{AieccFlags, rebase_aiecc_flags};
pub(super) use objects::compile_of;
#[cfg(feature = "cli")]
pub(crate) use piecemeal::{Output, Piece};

/// How one source is compiled.
#[derive(Debug)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) struct CompileCommand {
    pub source: PathBuf,
    pub command: Invocation,
}

/// Adds to the key of the whole build every tool that it may start, without parsing the design.
pub(super) fn add_tools(
    key: &mut Key,
    design: &Design,
    inputs: &Inputs,
    tools: &Tools,
) -> Result<()> {
    // The warnings name it.
    let file_name = design.path().and_then(Path::file_name);
    key.list("the design's file name", file_name);
    AieccFlags::new(&inputs.aiecc_flags).add_to(key);
    // A hit reads no outline, so this errs towards more tools than the build will start.
    let has_cores = may_have_cores(inputs.source.text());
    add_tool(
        key,
        &tools.aiecc()?.identity(has_cores, &[Product::FullElf])?,
    );
    if let Some(kernel) = inputs.kernels.first() {
        let peano = tools.peano()?;
        add_peano(key, peano);
        // Only Peano's release can change these without changing the rest of the key.
        let any = objects::compile_of(kernel, Generation::Npu2, false);
        key.list("Peano's flags", peano.fixed_flags(&any));
    }
    Ok(())
}

/// An artifact with only `npu`, `extras` and `provenance.tools` filled in.
pub(super) fn build(context: &Context<'_>) -> Result<Artifact> {
    let generation = generation(context)?;
    let is_certain = |it: &Diagnostic| it.is_certain && !it.is(Code::InvalidDesign);
    if let (Err(cause), Some(_)) = (&context.reading.model, generation)
        && !is_certain(&cause.diagnostics()[0])
    {
        context.log.warn([not_understood(cause)]);
    }
    require_plain_symbols(context)?;
    // A missing aiecc comes first, since callers may then take the simulator, which runs any sequence.
    let aiecc = context.tools.aiecc()?;
    sequence::refuse_set_up(context.reading)?;
    sequence::refuse_scalar_dependence(context.reading)?;
    context.log.warn(aiecc.warnings());

    let linked = links::link(context, generation)?;
    let mut artifact = assembly::assemble(context, &linked)?;
    if linked.used_peano {
        let peano = context.tools.peano()?;
        let record = tool_record(context, peano.version(), &peano.identity())?;
        artifact.provenance.tools.insert("peano".to_owned(), record);
    }
    Ok(artifact)
}

pub(super) fn compile_commands(
    kernels: &[Kernel],
    generation: Generation,
    tools: &Tools,
) -> Vec<CompileCommand> {
    let sources = kernels.iter().filter(|it| Language::of(&it.path).is_some());
    let describe = |kernel: &Kernel| {
        let compile = objects::compile_of(kernel, generation, false);
        let object = Path::new(&kernel.name()).with_extension("o");
        Some(CompileCommand {
            source: std::path::absolute(&kernel.path).ok()?,
            command: tools.peano().ok()?.command(&compile, &object),
        })
    };
    sources.filter_map(describe).collect()
}

/// `None` for a device that is not known here, but may be to aiecc.
fn generation(context: &Context<'_>) -> Result<Option<Generation>> {
    let outline = &context.reading.outline;
    let error = match context.reading.device() {
        Ok(device) => return Ok(Some(device.generation())),
        Err(error) => error,
    };
    let name = outline.selected.map_or("", |it| &outline.devices[it].name);
    let needs_architecture = context
        .kernels
        .iter()
        .any(|it| Language::of(&it.path).is_some());
    let has_device = context.reading.source.text().contains("aie.device");
    if is_placeholder(name) || needs_architecture || !has_device {
        return Err(error);
    }
    context.log.warn([not_understood(&error)]);
    Ok(None)
}

fn not_understood(cause: &Error) -> Diagnostic {
    let mut finding = cause.diagnostics()[0].clone();
    finding.severity = Severity::Note;
    (finding.coded(Code::NotUnderstood))
        .note("the design goes to aiecc as it is, but cannot be checked or simulated")
}

/// aiecc puts these symbols into file names.
fn require_plain_symbols(context: &Context<'_>) -> Result<()> {
    let source = &context.reading.source;
    for device in &context.reading.outline.devices {
        let sequences = device.sequences.iter().map(|it| (&it.symbol, it.span));
        for (symbol, span) in sequences.chain([(&device.symbol, device.name_span)]) {
            links::require_plain(symbol).map_err(|it| it.label(source.place(span), ""))?;
        }
    }
    Ok(())
}

fn may_have_cores(text: &str) -> bool {
    text.contains(".core")
}

fn product_for(extra: Extra) -> Product {
    match extra {
        Extra::Pdi => Product::Pdi,
        Extra::Elf => Product::InstructionsElf,
        Extra::FullElf => Product::FullElf,
    }
}

fn tool_record(
    context: &Context<'_>,
    version: Option<&str>,
    identity: &Identity,
) -> Result<ToolRecord> {
    let mut parts = identity.facts.clone();
    for (label, path) in &identity.files {
        parts.insert(label.clone(), context.cache().digest(path)?.to_string());
    }
    let parts = parts.iter().flat_map(|(label, value)| [label, value]);
    Ok(ToolRecord {
        version: version.map(str::to_owned),
        identity: Digest::of_parts(parts).to_string(),
    })
}

/// Files by their names in aiecc's work folder.
type Files = BTreeMap<String, Arc<[u8]>>;
