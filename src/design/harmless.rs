//! Refuses whatever the reader has left unread, unless it is known to change nothing.
//!
//! Reading an attribute or an operand is all it takes to accept it, so only the harmless ones are
//! listed here. They are harmless to the data that a design moves and to whether it hangs.

use super::spelling::{is_trace, name_of, suggest_attribute};
use crate::diagnostic::{Error, Result};
use crate::mlir::{Cursor, Node, Operation, Unread};

/// Names, and notes that front ends and optimisers leave for themselves.
const HARMLESS_EVERYWHERE: [&str; 5] = ["sym_name", "sym_visibility", "comment", "annot", "air.*"];

/// `name = 0` is harmless only with that value, and `*` stands for any text.
fn harmless_attributes(operation: &str) -> &'static [&'static str] {
    match operation {
        "module" => &["llvm.target_triple", "llvm.data_layout"],
        // aiecc drops a device's data layout along with the device.
        "aie.device" => &[
            "dlti.dl_spec",
            "has_ctrl_pkt_overlay",
            "needs_ctrl_pkt_overlay",
            "segment_unroll_*",
        ],
        "aie.runtime_sequence" => &[
            "emit_parameter_sync_preamble",
            "scratchpad_parameters",
            "trace_buffer",
            "trace_slices",
        ],

        // Where things lie in memory, and how code is compiled.
        "aie.tile" | "aie.logical_tile" => &["allocation_scheme", "controller_id"],
        "aie.buffer" => &["mem_bank", "aligned = true", "core_data", "bank_reserved"],
        "aie.external_buffer" => &["address"],
        "aie.core" => &[
            "stackSize",
            "stack_address",
            "stack_bank",
            "data_size",
            "measured_*",
            "elf_file",
            "dynamic_objfifo_lowering",
            "emit_parameter_sync_preamble",
        ],
        "func.func" => &["llvm.*", "adf.*", "no_inline", "stack_size_override"],
        // `lib` is a note of Allo's.
        "func.call" => &["no_inline", "lib"],
        "scf.for" | "affine.for" | "cf.br" | "cf.cond_br" => &[
            "loop_annotation",
            "llvm.loop_annotation",
            "aie.peel_tried",
            "aie.unroll_hint",
        ],
        "memref.global" | "memref.alloc" | "memref.alloca" => &["alignment"],
        "memref.load" | "memref.store" | "vector.load" | "vector.store" => {
            &["alignment", "nontemporal"]
        }
        "vector.transfer_read" | "vector.transfer_write" => &["in_bounds"],

        // Which path a stream takes, and how fast the host's memory is reached.
        "aie.packet_flow" => &["priority_route"],
        "aie.masterset" | "aie.packet_rules" | "aie.rule" => &["is_ctrl_pkt_overlay"],
        // `srcName` is a note of ARIES's.
        "aie.objectfifo" => &["plio = false", "srcName"],
        "aie.shim_dma_allocation" => &["plio = false"],
        "aie.use_lock" => &["acq_en = true"],
        "aie.dma_bd" => &["burst_length", "axcache"],
        "aiex.npu.dma_memcpy_nd" => &[
            "burst_length",
            "axcache",
            "d0_zero_* = 0",
            "d1_zero_* = 0",
            "d2_zero_* = 0",
        ],
        // A shim and a core have no field for `d2_size`: the length ends that dimension. Step
        // sizes and wraps are older names for strides and sizes, which aiecc now ignores.
        "aiex.npu.writebd" | "aiex.npu.writebd_shimtile" => &[
            "burst_length",
            "axcache",
            "d2_size",
            "column_num = 1",
            "out_of_order_id = 0",
            "*_stepsize = 0",
            "*_wrap = 0",
            "d0_zero_* = 0",
            "d1_zero_* = 0",
            "d2_zero_* = 0",
        ],

        // What aiecc and the driver fill in for themselves.
        "aiex.npu.load_pdi" => &["id", "size", "address", "expand_mode"],
        "aie.objectfifo_rearm_binding" => &[
            "channel_dirs",
            "channel_indices",
            "lock_inits",
            "head_bd_ids",
            "repeat_counts",
        ],
        // The values that keep transfers within their buffers, which a run checks for itself.
        "aiex.scratchpad_parameter" => &["min_value", "max_value", "joint_bounds"],
        "aiex.npu.create_scratchpad" => &["usage_type = 0"],
        "aie.route_endpoint" => &["fifoName"],
        "aiex.npu.preempt" => &["level"],
        "aie.trace.host_config" => &[
            "buffer_size",
            "reuse_output_buffer",
            "arg_idx",
            "routing",
            "egress_shim_col",
        ],
        _ => &[],
    }
}

/// These are only declarations, which are read where they are used, or have no effect on data.
fn has_harmless_operands(operation: &str) -> bool {
    is_trace(operation)
        || matches!(
            operation,
            "module"
                | "aie.device"
                | "aie.runtime_sequence"
                | "aie.bd_chain"
                | "func.func"
                | "memref.global"
                | "aie.buffer_decl"
                | "aie.lock_decl"
                | "aie.objectfifo_rearm_binding"
                | "aie.wire"
                | "aie.amsel"
                | "aie.event"
                | "aie.debug"
                | "memref.assume_alignment"
                | "memref.dealloc"
                | "memref.prefetch"
        )
}

/// Fails on the first thing that is unread in the operation or anywhere within it.
pub(super) fn expect_all_read(operation: &Operation<'_>) -> Result<()> {
    let (unread, children) = operation.unread();
    expect_harmless(operation, unread)?;
    children.iter().try_for_each(expect_all_read)
}

/// The same, but for the operations within it.
pub(super) fn expect_header_read(operation: &Operation<'_>) -> Result<()> {
    expect_harmless(operation, operation.unread().0)
}

fn expect_harmless(operation: &Operation<'_>, unread: Vec<Unread<'_>>) -> Result<()> {
    if unread.is_empty() {
        return Ok(());
    }
    let name = name_of(operation);
    let is_harmless = |attribute, value: Option<&Cursor<'_>>| {
        let mut patterns = HARMLESS_EVERYWHERE.iter().chain(harmless_attributes(&name));
        patterns.any(|pattern| matches(pattern, attribute, value))
    };
    let refuse = |node: Node<'_>, what: String| {
        let place = operation.operands.tree().source().place(node.span());
        Error::unsupported(place, format_args!("{what} of `{}`", operation.name()))
    };
    unread.into_iter().try_for_each(|part| match part {
        Unread::Operand(node) if !has_harmless_operands(&name) => {
            Err(refuse(node, format!("the operand `{}`", node.brief())))
        }
        Unread::Attribute(key, value) if !is_harmless(key, Some(&value)) => {
            let error = refuse(key, format!("the attribute `{}`", key.brief()));
            Err(suggest_attribute(error, key.text()))
        }
        Unread::Field(key, node) if !is_harmless(key, None) => {
            let what = format!("`{}` in the attribute `{}`", node.brief(), key.brief());
            Err(refuse(node, what))
        }
        _ => Ok(()),
    })
}

fn matches(pattern: &str, attribute: Node<'_>, value: Option<&Cursor<'_>>) -> bool {
    let attribute = attribute.text().trim_matches('"');
    let (name, wanted) = pattern.split_once(" = ").unwrap_or((pattern, ""));
    let has_name = match name.split_once('*') {
        Some((start, end)) => attribute.starts_with(start) && attribute.ends_with(end),
        None => attribute == name,
    };
    has_name && (wanted.is_empty() || value.and_then(Cursor::peek).map(Node::text) == Some(wanted))
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use crate::design::{Selection, read};
    use crate::diagnostic::{Error, Source};
    use crate::mlir::{Bracket, Kind, Operation, Tree};

    const SAMPLES: [&str; 13] = [
        "samples/eltwise_mul/design.mlir",
        "samples/passthrough_npu1/design.mlir",
        "samples/prefixed_symbol/design.mlir",
        "samples/rtp_pipeline/design.mlir",
        "check/fifos.mlir",
        "check/locks.mlir",
        "samples/passthrough_npu2/design.mlir",
        "sim/control_port.mlir",
        "sim/memory_tile_task.mlir",
        "sim/routes.mlir",
        "sim/scratchpad.mlir",
        "sim/two_devices.mlir",
        "sim/switches.mlir",
    ];

    fn source(text: &str) -> Arc<Source> {
        Arc::new(Source::new("design.mlir", text))
    }

    fn failure(text: &str) -> Option<Error> {
        let reading = read(source(text), &Selection::default()).unwrap();
        reading.model.err()
    }

    /// Calls `visit` with each sample's text and each of its operations.
    fn for_each_operation(mut visit: impl FnMut(&str, &Operation<'_>)) {
        for sample in SAMPLES {
            let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data");
            let text = std::fs::read_to_string(data.join(sample)).unwrap();
            assert!(failure(&text).is_none(), "{sample}");
            for top in Tree::parse(source(&text)).unwrap().root().operations() {
                visit(&text, &top);
                top.walk(&mut |operation| visit(&text, operation));
            }
        }
    }

    fn inserted(text: &str, at: u32, addition: &str) -> String {
        let (before, after) = text.split_at(at as usize);
        format!("{before} {addition} {after}")
    }

    /// Adds the attribute where MLIR would print it.
    fn with_attribute(text: &str, operation: &Operation<'_>, attribute: &str) -> String {
        let regions: Vec<_> = operation.regions().iter().map(|it| it.span()).collect();
        let nodes: Vec<_> = operation.operands.clone().collect();
        let mut braces = nodes
            .iter()
            .filter(|it| it.kind() == Kind::Group(Bracket::Curly));
        if let Some(dictionary) = braces.find(|it| !regions.contains(&it.span())) {
            return inserted(text, dictionary.span().start + 1, &format!("{attribute},"));
        }
        let (at, keyword) = match operation.name() {
            "module" | "aie.runtime_sequence" => (regions[0].start, "attributes"),
            "arith.constant" => (operation.name.span().end, ""),
            "aiex.run" | "aiex.scratchpad_parameter" | "aiex.read_scratchpad_parameter" => {
                (operation.span.end, "")
            }
            _ => {
                let mut pairs = nodes.windows(2).filter(|_| regions.is_empty());
                let types = pairs
                    .find(|it| it[0].text() == ":" && it[1].kind() != Kind::Group(Bracket::Square));
                let types = types.map(|it| it[0].span().start);
                (types.unwrap_or(operation.span.end), "")
            }
        };
        inserted(text, at, &format!("{keyword} {{{attribute}}}"))
    }

    #[test]
    fn an_invented_attribute_is_named_on_every_operation() {
        for_each_operation(|text, operation| {
            for attribute in ["invented = 3 : i32", "invented", "new.invented"] {
                let changed = with_attribute(text, operation, attribute);
                let error = failure(&changed).unwrap_or_else(|| panic!("passed:\n{changed}"));
                let finding = &error.diagnostics()[0];
                let named = format!("invented` of `{}`", operation.name());
                let is_undecided = finding.code().is_none();
                assert!(
                    is_undecided && error.to_string().contains(&named),
                    "{error}"
                );
            }
        });
    }

    #[test]
    fn an_invented_operand_passes_only_where_operands_are_harmless() {
        for_each_operation(|text, operation| {
            let list =
                (operation.operands.clone()).find(|it| it.kind() == Kind::Group(Bracket::Round));
            let inside = list.map(|it| inserted(text, it.span().end - 1, ", invented = 3"));
            let after = inserted(text, operation.span.end, "invented 3");
            for changed in inside.into_iter().chain([after]) {
                let is_harmless = super::has_harmless_operands(operation.name());
                assert!(
                    is_harmless || failure(&changed).is_some(),
                    "passed:\n{changed}"
                );
            }
        });
    }
}
