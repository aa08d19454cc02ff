//! `acquire` gave a subview, from which `subview.access` took objects. Now it gives the objects.

use super::editor::{Binding, Editor, commas, one_line, span_of};
use crate::mlir::{Bracket, Cursor, Kind, Operation};

const SUBVIEW: &str = "!aie.objectfifosubview";
/// More than a tile has buffer descriptors or locks for.
const MAX_OBJECTS: usize = 256;

/// How many objects an `acquire` takes, and the types after its colon.
fn read<'t>(operation: &Operation<'t>) -> Option<(usize, Cursor<'t>)> {
    let mut operands = operation.operands_of("aie.objectfifo.acquire")?;
    operands.skip_attributes();
    operands.accept(Kind::Symbol)?;
    let count = operands.parentheses().ok()?.last()?.text().parse().ok()?;
    (operands.eat(":") && (1..=MAX_OBJECTS).contains(&count)).then_some((count, operands))
}

pub(super) fn without_subview<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    let result = operation.results.peek();
    if let Some(mut operands) = operation.operands_of("aie.objectfifo.subview.access") {
        let subview = operands.accept(Kind::Value)?.text();
        let index: usize = operands.optional_group(Bracket::Square)?.number().ok()?;
        let object = match *editor.lookup(subview)? {
            Binding::Subview(1) if index == 0 => subview.to_owned(),
            Binding::Subview(count) if index < count => format!("{subview}#{index}"),
            _ => return None,
        };
        if let Some(result) = result {
            editor.define(result.text(), Binding::Alias(object));
        }
        editor.replace(operation.span, "");
        return Some(());
    }
    let (count, mut types) = read(operation)?;
    let span = span_of(types.clone())?;
    types.expect(SUBVIEW).ok()?;
    let object = one_line(types.optional_group(Bracket::Angle)?);
    editor.replace(span, commas(vec![object; count]));
    if let Some(result) = result {
        editor.define(result.text(), Binding::Subview(count));
        if count > 1 {
            editor.insert(result.span().end, format!(":{count}"));
        }
    }
    Some(())
}

pub(super) fn with_subview<'t>(editor: &mut Editor<'t>, operation: &Operation<'t>) -> Option<()> {
    let (count, types) = read(operation).filter(|(_, types)| !types.clone().eat(SUBVIEW))?;
    let objects = types
        .clone()
        .list(|it| Ok(one_line(it.until_comma())))
        .ok()?;
    let object = objects.first().filter(|_| objects.len() == count)?;
    let groups = operation.results.clone().list(|it| {
        let name = it.require(Kind::Value)?.text();
        Ok((name, if it.eat(":") { it.number()? } else { 1u8 }))
    });
    let results = groups.ok()?.into_iter();
    let results: Vec<_> = results
        .flat_map(|(name, size)| (0..size).map(move |at| (name, at)))
        .collect();
    if !results.is_empty() && results.len() != count {
        return None;
    }

    let (subview, ty) = (editor.fresh_name(), format!("{SUBVIEW}<{object}>"));
    let mut text = ty.clone();
    for (index, (name, at)) in results.into_iter().enumerate() {
        let alias = editor.fresh_name();
        text += &format!(
            " {alias} = aie.objectfifo.subview.access {subview}[{index}] : {ty} -> {object}"
        );
        if at == 0 {
            editor.define(name, Binding::Alias(alias.clone()));
        }
        editor.define(format!("{name}#{at}"), Binding::Alias(alias));
    }
    if let Some(span) = span_of(operation.results.clone()) {
        editor.replace(span, subview);
    }
    editor.replace(span_of(types)?, text);
    Some(())
}
