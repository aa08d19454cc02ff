//! Numbers that were once part of an operation, and are now values that it takes.

use super::editor::{Editor, commas, one_line, span_of};
use crate::diagnostic::Span;
use crate::mlir::{Bracket, Cursor, Kind, Operation};

/// The operations whose attributes became operands, with those attributes and their old type.
const FIELDS: [(&str, &[&str], &str); 4] = [
    ("aiex.npu.write32", &["address", "value"], "ui32"),
    (
        "aiex.npu.maskwrite32",
        &["address", "value", "mask"],
        "ui32",
    ),
    (
        "aiex.npu.sync",
        &[
            "column",
            "row",
            "direction",
            "channel",
            "column_num",
            "row_num",
        ],
        "i32",
    ),
    (PATCH, &["arg_plus"], "i32"),
];
/// The only one with its operand's type inside the parentheses.
const PATCH: &str = "aiex.npu.address_patch";

/// The third item within an operation's parentheses, and what follows them.
fn third_item<'t>(operation: &Operation<'t>, name: &str) -> Option<(Cursor<'t>, Cursor<'t>)> {
    let mut operands = operation.operands_of(name)?;
    let items = operands.parentheses().ok()?.list(|it| Ok(it.until_comma()));
    Some((items.ok()?.get(2)?.clone(), operands))
}

fn to_operand<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
    item: Cursor<'t>,
) -> Option<()> {
    let name = editor.constant_before(operation, item.clone().integer().ok()?);
    editor.replace(span_of(item)?, name);
    Some(())
}

fn to_number<'t>(editor: &mut Editor<'t>, mut item: Cursor<'t>) -> Option<()> {
    let span = item.clone().accept(Kind::Value)?.span();
    editor.replace(span, editor.integer(&mut item)?.to_string());
    Some(())
}

pub(super) fn lock_value_to_operand<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    if let Some((value, _)) = third_item(operation, "aie.use_lock") {
        return to_operand(editor, operation, value);
    }
    // The value used to be optional, and then meant 1.
    let action = operation
        .operands_of("aie.use_lock")?
        .parentheses()
        .ok()?
        .last()?;
    let one = editor.constant_before(operation, 1);
    editor.insert(action.span().end, format!(", {one}"));
    Some(())
}

pub(super) fn lock_value_to_number<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    to_number(editor, third_item(operation, "aie.use_lock")?.0)
}

pub(super) fn parameter_to_operand<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    let (value, _) = third_item(operation, "aiex.npu.rtp_write")?;
    let Some(buffer) = operation.attributes().get("buffer_sym_name") else {
        editor.insert(operation.span.end, " : i32");
        return to_operand(editor, operation, value);
    };
    // At first, it also gave the position of the buffer's tile.
    let numbers = editor.integers(operation.operands.clone().parentheses().ok()?)?;
    let [_, _, index, value] = numbers[..] else {
        return None;
    };
    let (buffer, value) = (one_line(buffer), editor.constant_before(operation, value));
    let text = format!("(@{buffer}, {index}, {value}) : i32");
    editor.replace(span_of(operation.operands.clone())?, text);
    Some(())
}

pub(super) fn parameter_to_number<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    let (value, mut rest) = third_item(operation, "aiex.npu.rtp_write")?;
    rest.skip_attributes();
    editor.replace(span_of(rest)?, "");
    to_number(editor, value)
}

fn entries(dictionary: Option<Cursor<'_>>) -> Option<Vec<Cursor<'_>>> {
    dictionary.map_or(Some(Vec::new()), |it| {
        it.list(|it| Ok(it.until_comma())).ok()
    })
}

/// All that follows an operation's name.
fn tail(operation: &Operation<'_>) -> Span {
    Span {
        start: operation.name.span().end,
        end: operation.span.end,
    }
}

pub(super) fn fields_to_operands<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    let (name, fields, _) = FIELDS.into_iter().find(|it| it.0 == operation.name())?;
    let mut kept = entries(Some(
        operation.operands.clone().optional_group(Bracket::Curly)?,
    ))?;
    kept.retain(|entry| !fields.iter().any(|field| entry.clone().eat(field)));
    let attributes = operation.attributes();
    let constant =
        |field: &&str| Some(editor.constant_before(operation, attributes.number(field).ok()??));
    let values = commas(fields.iter().map(constant).collect::<Option<Vec<_>>>()?);
    let (kept, types) = (
        commas(kept.into_iter().map(one_line)),
        commas(vec!["i32"; fields.len()]),
    );
    let text = match name {
        PATCH => format!("({values} : {types}) {{{kept}}}"),
        _ => format!("({values}) {{{kept}}} : {types}"),
    };
    editor.replace(tail(operation), text);
    Some(())
}

pub(super) fn operands_to_fields<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    let (_, fields, ty) = FIELDS.into_iter().find(|it| it.0 == operation.name())?;
    let mut operands = operation.operands.clone();
    let values = entries(Some(operands.parentheses().ok()?))?;
    let kept = entries(operands.optional_group(Bracket::Curly))?;
    if values.len() != fields.len() || !(operands.is_empty() || operands.eat(":")) {
        return None;
    }
    let field = |(name, mut value): (&&str, Cursor<'t>)| {
        let value = editor.integer(&mut value)?;
        let value = if ty == "ui32" {
            value & 0xffff_ffff
        } else {
            value
        };
        Some(format!("{name} = {value} : {ty}"))
    };
    let moved: Vec<_> = fields
        .iter()
        .zip(values)
        .map(field)
        .collect::<Option<_>>()?;
    let all = commas(moved.into_iter().chain(kept.into_iter().map(one_line)));
    editor.replace(tail(operation), format!(" {{{all}}}"));
    Some(())
}
