//! One name for each operation, whatever release printed it.

use std::borrow::Cow;

use crate::diagnostic::{Code, Error, nearest};
use crate::mlir::Operation;

/// Older names, in lower case, with today's.
const RENAMED: [(&str, &str); 12] = [
    ("aie.uselock", "aie.use_lock"),
    ("aie.dmabd", "aie.dma_bd"),
    ("aie.dmabdpacket", "aie.dma_bd_packet"),
    ("aie.dmastart", "aie.dma_start"),
    ("aie.nextbd", "aie.next_bd"),
    ("aie.memtiledma", "aie.memtile_dma"),
    ("aie.shimdma", "aie.shim_dma"),
    ("aie.shimdmaallocation", "aie.shim_dma_allocation"),
    ("aie.getcascade", "aie.get_cascade"),
    ("aie.putcascade", "aie.put_cascade"),
    ("aie.getstream", "aie.get_stream"),
    ("aie.putstream", "aie.put_stream"),
];

/// Names that are read as others, and that aiecc is given as they are: which it takes depends on its
/// release, or it takes both.
const SYNONYMS: [(&str, &str); 4] = [
    ("aiex.runtime_sequence", "aie.runtime_sequence"),
    ("builtin.module", "module"),
    ("return", "func.return"),
    ("call", "func.call"),
];

/// Suggested for a misspelt operation.
const COMMON_OPERATIONS: [&str; 22] = [
    "aie.buffer",
    "aie.core",
    "aie.dma_bd",
    "aie.flow",
    "aie.lock",
    "aie.objectfifo",
    "aie.objectfifo.acquire",
    "aie.objectfifo.link",
    "aie.objectfifo.release",
    "aie.objectfifo.subview.access",
    "aie.runtime_sequence",
    "aie.tile",
    "aie.use_lock",
    "aiex.dma_await_task",
    "aiex.dma_configure_task_for",
    "aiex.dma_free_task",
    "aiex.dma_start_task",
    "aiex.npu.dma_memcpy_nd",
    "aiex.npu.dma_wait",
    "aiex.npu.rtp_write",
    "arith.constant",
    "func.call",
];

/// Suggested for a misspelt attribute.
const COMMON_ATTRIBUTES: [&str; 9] = [
    "bd_id",
    "issue_token",
    "iter_count",
    "keep_pkt_header",
    "link_with",
    "repeat_count",
    "stack_size",
    "sym_name",
    "via_DMA",
];

/// The name that today's dialect gives the operation.
pub(super) fn name_of<'t>(operation: &Operation<'t>) -> Cow<'t, str> {
    translated(current_name(operation.name()), &SYNONYMS)
}

/// `AIE.objectFifo` became `aie.objectfifo`, `aiex.ipu` became `aiex.npu`, and some gained underscores.
pub(super) fn current_name(name: &str) -> Cow<'_, str> {
    let mut name = Cow::Borrowed(name);
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name = name.to_ascii_lowercase().into();
    }
    if let Some(rest) = name.strip_prefix("aiex.ipu.") {
        name = format!("aiex.npu.{rest}").into();
    }
    translated(name, &RENAMED)
}

fn translated<'t>(name: Cow<'t, str>, table: &[(&str, &'static str)]) -> Cow<'t, str> {
    let entry = table.iter().find(|(old, _)| *old == name);
    entry.map_or(name, |&(_, new)| new.into())
}

/// Whether the operation only sets up tracing.
pub(super) fn is_trace(name: &str) -> bool {
    name == "aie.trace" || name.starts_with("aie.trace.")
}

/// Says that `what`, a part of the operation or the whole, cannot be checked or simulated.
pub(super) fn unsupported(operation: &Operation<'_>, what: impl std::fmt::Display) -> Error {
    Error::unsupported(
        operation.operands.tree().source().place(operation.span),
        what,
    )
}

/// A mistake that every release of aiecc refuses too.
pub(super) fn invalid(operation: &Operation<'_>, message: impl Into<String>) -> Error {
    operation.error(message).certain(Code::InvalidDesign)
}

pub(super) fn unknown(operation: &Operation<'_>) -> Error {
    let form = if operation.is_generic() {
        " in the generic form"
    } else {
        ""
    };
    let name = operation.name();
    let error = unsupported(operation, format_args!("`{name}`{form}"));
    suggest(error, name, &COMMON_OPERATIONS)
}

pub(super) fn suggest_attribute(error: Error, name: &str) -> Error {
    suggest(error, name, &COMMON_ATTRIBUTES)
}

/// Adds "did you mean" if the name is a typo away from a known one.
fn suggest(error: Error, name: &str, known: &[&str]) -> Error {
    let is_typo = |near: &&str| matches!(strsim::osa_distance(name, near), 1 | 2);
    match nearest(name, known.iter().copied()).filter(is_typo) {
        Some(near) => error.help(format!("did you mean `{near}`?")),
        None => error,
    }
}
