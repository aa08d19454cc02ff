//! Names, devices, sequences and objects.

use super::editor::{Binding, Editor};
use crate::design::spelling::current_name;
use crate::mlir::{Bracket, Kind, Operation};

/// Gives the operations and types of the AIE dialects today's names.
pub(super) fn lower_case_names<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    let types = operation
        .operands
        .clone()
        .filter(|it| it.kind() == Kind::Alias);
    let mut changed = None;
    for node in types.chain([operation.name]) {
        let name = current_name(node.text());
        let dialect = name.trim_start_matches('!').split_once('.').map(|it| it.0);
        if matches!(dialect, Some("aie" | "aiex")) && name != node.text() {
            editor.replace(node.span(), &*name);
            changed = Some(());
        }
    }
    changed
}

/// The retired names all meant the first generation. Its fifth column could never reach the host.
pub(super) fn current_device<'t>(editor: &mut Editor<'t>, operation: &Operation<'t>) -> Option<()> {
    let name = operation
        .operands_of("aie.device")?
        .parentheses()
        .ok()?
        .next()?;
    let device = name.text().parse::<crate::arch::Device>().ok()?;
    let current = device.current().name();
    device
        .is_retired()
        .then(|| editor.replace(name.span(), current))
}

/// The sequence used to be any function that held the host's operations.
pub(super) fn function_to_sequence<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    operation.operands_of("func.func")?.accept(Kind::Symbol)?;
    operation
        .children()
        .find(|it| it.name().starts_with("aiex.npu."))?;
    editor.replace(operation.name.span(), "aie.runtime_sequence");
    let is_return = |it: &Operation<'_>| matches!(it.name(), "return" | "func.return");
    for end in operation.children().filter(is_return) {
        editor.replace(end.span, "");
    }
    // A function parses in any release; aiecc refuses the operations inside it.
    editor.mark_rewritten(operation.span);
    Some(())
}

pub(super) fn sequence_to_aie<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    operation.operands_of("aiex.runtime_sequence")?;
    editor.replace(operation.name.span(), "aie.runtime_sequence");
    Some(())
}

pub(super) fn sequence_to_aiex<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    operation.operands_of("aie.runtime_sequence")?;
    editor.replace(operation.name.span(), "aiex.runtime_sequence");
    Some(())
}

/// Moves `link_with` to a core whose kernels all come from one file. Older cores could name no more.
pub(super) fn object_to_core<'t>(editor: &mut Editor<'t>, operation: &Operation<'t>) -> Option<()> {
    let file = operation
        .attributes()
        .get("link_with")
        .and_then(|it| it.peek());
    if let Some(mut operands) = operation.operands_of("func.func") {
        let symbol = operands.find(|it| it.kind() == Kind::Symbol)?;
        editor.define(symbol.text(), Binding::LinkedWith(file?.text().to_owned()));
        return None;
    }
    let last = operation
        .operands_of("aie.core")
        .filter(|_| file.is_none())?
        .last()?;
    let mut files = Vec::new();
    operation.walk(&mut |inner| {
        let callee = inner
            .operands
            .peek()
            .and_then(|it| editor.lookup(it.text()));
        if let Some(Binding::LinkedWith(file)) = callee {
            files.push(file.clone());
        }
    });
    files.dedup();
    let [file] = &files[..] else { return None };
    if last.span() == operation.body().ok()?.span() {
        editor.insert(last.span().end, format!(" {{link_with = {file}}}"));
    } else if last.kind() == Kind::Group(Bracket::Curly) {
        editor.insert(last.span().start + 1, format!("link_with = {file}, "));
    }
    Some(())
}
