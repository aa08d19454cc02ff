//! Turns scalar arguments of a sequence into constants, so that aiecc can make fixed instructions.

use std::sync::Arc;

use super::reader::syntax;
use super::{Outline, Selection, top_level};
use crate::diagnostic::{Result, Source, Span};
use crate::format::Number;
use crate::mlir::{Kind, Node, Tree};

/// The design with these values, each by its parameter's index. Every line keeps its number.
///
/// Only the sequences' bodies change. The arguments keep their places, and the array its
/// configuration.
pub(crate) fn with_constants(
    source: &Arc<Source>,
    selection: &Selection,
    values: &[(usize, Number)],
) -> Result<Source> {
    let tree = Tree::parse(Arc::clone(source))?;
    let (_, selected) = Outline::of(top_level(&tree)?, selection)?;
    let (mut edits, mut indices) = (Vec::new(), 0..);
    for sequence in selected.iter().flat_map(|it| &it.sequences) {
        let (body, mut definitions) = (sequence.body()?, String::new());
        for ((name, ty), index) in syntax::parameters(sequence)?.into_iter().zip(&mut indices) {
            let value = values.iter().find(|it| it.0 == index);
            let uses = uses_of(name.text(), body);
            if let Some((_, value)) = value.filter(|_| !uses.is_empty()) {
                let constant = format!("%given.{}", &name.text()[1..]);
                definitions += &format!(" {constant} = arith.constant {} : {ty}", literal(*value));
                edits.extend(uses.into_iter().map(|span| (span, constant.clone())));
            }
        }
        let start = body.span().start + 1;
        edits.push((Span { start, end: start }, definitions));
    }
    Ok(source.with_text(source.replaced(edits)))
}

fn uses_of(name: &str, node: Node<'_>) -> Vec<Span> {
    match node.kind() {
        Kind::Value if node.text() == name => vec![node.span()],
        Kind::Group(_) => node.inside().flat_map(|it| uses_of(name, it)).collect(),
        _ => Vec::new(),
    }
}

/// A float is given by its bits, which no rounding can change.
fn literal(value: Number) -> String {
    match value.element().is_float() {
        true => format!("{:#x}", value.bits()),
        false => value.rank().to_string(),
    }
}
