//! A link once had no offsets: the slices of a split or a join lay one after another.

use super::editor::{Editor, commas};
use crate::mlir::{Bracket, Cursor, Operation, Shaped, Type};

pub(super) fn with_offsets<'t>(editor: &mut Editor<'t>, operation: &Operation<'t>) -> Option<()> {
    let mut operands = operation.operands_of("aie.objectfifo.link")?;
    let inputs = symbols(&mut operands)?;
    operands.expect("->").ok()?;
    let outputs = symbols(&mut operands)?;
    let span = operands.peek()?.span();
    operands.parentheses().ok().filter(Cursor::is_empty)?;
    let (joined, split) = match (&inputs[..], &outputs[..]) {
        ([_], [_]) => (Vec::new(), Vec::new()),
        (parts, [whole]) => (offsets(editor, parts, whole)?, Vec::new()),
        ([whole], parts) => (Vec::new(), offsets(editor, parts, whole)?),
        _ => return None,
    };
    editor.replace(span, format!("([{}] [{}])", commas(joined), commas(split)));
    Some(())
}

fn symbols(operands: &mut Cursor<'_>) -> Option<Vec<String>> {
    operands
        .optional_group(Bracket::Square)?
        .list(Cursor::symbol)
        .ok()
}

/// `None` unless all have one type of element, since offsets count elements.
fn offsets(editor: &Editor<'_>, parts: &[String], whole: &str) -> Option<Vec<u64>> {
    let (element, mut end) = (object_of(editor, whole)?.element, 0_u64);
    let start = |part: &String| {
        let object = object_of(editor, part).filter(|it| it.element == element)?;
        let next = end.checked_add(object.elements()?)?;
        Some(std::mem::replace(&mut end, next))
    };
    parts.iter().map(start).collect()
}

fn object_of(editor: &Editor<'_>, fifo: &str) -> Option<Shaped> {
    editor.siblings().iter().find_map(|operation| {
        let mut operands = operation.operands_of("aie.objectfifo")?;
        operands.symbol().ok().filter(|name| name == fifo)?;
        operands.find(|node| node.text() == ":")?;
        match operands.wrapped_type().ok()? {
            Type::MemRef(object) => Some(object),
            _ => None,
        }
    })
}
