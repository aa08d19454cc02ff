//! Transfers: `dma_bd`, `dma_memcpy_nd` and the shim channels that they use.

use super::editor::{Editor, commas, one_line, span_of};
use crate::arch::Position;
use crate::mlir::{Attributes, Bracket, Cursor, Kind, Operation, Type};

/// The buffer's type within a `dma_bd`'s parentheses, and all that follows it.
fn after_buffer<'t>(operation: &Operation<'t>) -> Option<(Type, Cursor<'t>)> {
    let mut inside = operation.operands_of("aie.dma_bd")?.parentheses().ok()?;
    inside.accept(Kind::Value)?;
    inside.expect(":").ok()?;
    Some((inside.ty().ok()?, inside))
}

/// `, 0, 64, [<size = 8, stride = 1>]` became `offset = 0 len = 64 sizes = [8] strides = [1]`.
pub(super) fn with_keywords<'t>(editor: &mut Editor<'t>, operation: &Operation<'t>) -> Option<()> {
    let (_, mut rest) = after_buffer(operation)?;
    let span = span_of(rest.clone())?;
    rest.expect(",").ok()?;
    let mut text = String::new();
    let (mut numbers, mut lists) = (["offset", "len"].into_iter(), 0);
    for mut item in rest.list(|it| Ok(it.until_comma())).ok()? {
        if let Ok(number) = item.integer() {
            text += &format!(" {} = {number}", numbers.next()?);
            continue;
        }
        let list = item.optional_group(Bracket::Square)?;
        lists += 1;
        if lists == 2 {
            text += &format!(" pad [{}]", one_line(list));
            continue;
        }
        let dimensions = list.list(Attributes::fields).ok()?;
        for (field, keyword) in [("size", "sizes"), ("stride", "strides")] {
            let values = dimensions.iter().map(|it| it.number::<i64>(field).ok()?);
            text += &format!(
                " {keyword} = [{}]",
                commas(values.collect::<Option<Vec<_>>>()?)
            );
        }
    }
    editor.replace(span, text);
    Some(())
}

/// The reverse, if all the values are constants.
pub(super) fn by_position<'t>(editor: &mut Editor<'t>, operation: &Operation<'t>) -> Option<()> {
    let (buffer, mut rest) = after_buffer(operation)?;
    let span = span_of(rest.clone())?;
    let mut number = |keyword| match rest.eat(keyword) && rest.eat("=") {
        true => editor.integer(&mut rest).map(Some),
        false => Some(None),
    };
    let (offset, length) = (number("offset")?, number("len")?);
    let mut list = |keyword| match rest.eat(keyword) && rest.eat("=") {
        true => editor.integers(rest.optional_group(Bracket::Square)?),
        false => Some(Vec::new()),
    };
    let (sizes, strides) = (list("sizes")?, list("strides")?);
    let padding = rest.eat("pad").then(|| rest.until_comma());
    if !rest.is_empty() || sizes.len() != strides.len() {
        return None;
    }

    let mut text = format!(", {}", offset.unwrap_or(0));
    if length.is_some() || !sizes.is_empty() {
        let Type::MemRef(buffer) = buffer else {
            return None;
        };
        text += &format!(
            ", {}",
            length.or_else(|| buffer.elements()?.try_into().ok())?
        );
    }
    if !sizes.is_empty() {
        let dimension = |(size, stride)| format!("<size = {size}, stride = {stride}>");
        text += &format!(", [{}]", commas(sizes.iter().zip(&strides).map(dimension)));
    }
    text.extend(padding.map(|list| format!(", {}", one_line(list))));
    editor.replace(span, text);
    Some(())
}

/// Drops the tile's coordinates, which were never used, and spells out the innermost stride.
pub(super) fn current_copy<'t>(editor: &mut Editor<'t>, operation: &Operation<'t>) -> Option<()> {
    let mut operands = operation.operands_of("aiex.npu.dma_memcpy_nd")?;
    let mut inside = operands.parentheses().ok()?;
    let start = inside.clone();
    for _ in 0..2 {
        editor.integer(&mut inside)?;
        inside.expect(",").ok()?;
    }
    editor.replace(span_of(start.up_to(&inside))?, "");

    inside.accept(Kind::Value)?;
    let lists = inside.clone();
    let mut list = || inside.optional_group(Bracket::Square);
    let (offsets, sizes, strides) = (list()?, list()?, list()?);
    if strides.clone().filter(|it| it.text() == ",").count() == 3 {
        return Some(());
    }

    // With three strides, units were once words and outer offsets followed the buffer's shape.
    let [offsets, sizes, strides] = [offsets, sizes, strides].map(|it| editor.integers(it));
    let (offsets, sizes, strides) = (offsets?, sizes?, strides?);
    operands.skip_attributes();
    operands.expect(":").ok()?;
    let types = span_of(operands.clone())?;
    let mut listed = operands.optional_group(Bracket::Round).unwrap_or(operands);
    while !listed.clone().eat("memref") {
        listed.next()?;
    }
    let buffer = listed.until_comma();
    let is_words = matches!(buffer.clone().ty(), Ok(Type::MemRef(it)) if it.element.bits() == 32);
    if !is_words || !matches!(offsets[..], [0, 0, 0, _]) {
        return None;
    }
    let [offsets, sizes, strides] = [offsets, sizes, strides].map(commas);
    let text = format!("[{offsets}][{sizes}][{strides}, 1]");
    editor.replace(span_of(lists.up_to(&inside))?, text);
    editor.replace(types, one_line(buffer));
    if let Some(id) = operation
        .attributes()
        .get("id")?
        .last()
        .filter(|it| it.text() == "i32")
    {
        editor.replace(id.span(), "i64");
    }
    Some(())
}

/// `@x(MM2S, channel, column)` became `@x(%tile, MM2S, channel)`, and now defines `@x` itself.
pub(super) fn allocation_by_tile<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    let mut operands = operation.operands_of("aie.shim_dma_allocation")?;
    let symbol = operands.accept(Kind::Symbol)?.text();
    let mut inside = operands.parentheses().ok()?;
    let start = inside.clone();
    let way = inside.accept(Kind::Word)?.text();
    let mut number = || inside.eat(",").then(|| inside.integer().ok())?;
    let (channel, column) = (number()?, number()?);

    let siblings = editor.siblings();
    let is_shim = |it: &&Operation<'t>| {
        let position = it
            .operands_of("aie.tile")
            .and_then(|mut it| it.parentheses().ok());
        position.and_then(|it| editor.integers(it)) == Some(vec![column, 0])
    };
    let tile = siblings.iter().find(is_shim)?;
    let text = format!("({}, {way}, {channel}", tile.results.peek()?.text());
    if tile.span < operation.span {
        editor.replace(span_of(start.up_to(&inside))?, &text[1..]);
    } else {
        // The tile must now come first.
        let rest = format!("{}) {}", one_line(inside), one_line(operands));
        editor.replace(operation.span, "");
        editor.insert(
            tile.span.end,
            format!(" aie.shim_dma_allocation {symbol}{text}{rest}"),
        );
    }
    let declares = |it: &&Operation<'t>| {
        (it.operands_of("memref.global")).is_some_and(|mut it| it.any(|it| it.text() == symbol))
    };
    for global in siblings.iter().filter(declares) {
        editor.replace(global.span, "");
    }
    Some(())
}

/// `ddr_id = 2` on a `writebd` became an `address_patch` after it. aiecc now ignores the attribute,
/// and leaves the descriptor with the bare offset for an address.
pub(super) fn host_buffer_to_patch<'t>(
    editor: &mut Editor<'t>,
    operation: &Operation<'t>,
) -> Option<()> {
    operation.operands_of("aiex.npu.writebd")?;
    let number = |name| operation.attributes().number::<u8>(name).ok().flatten();
    let (column, row) = (number("column")?, number("row").unwrap_or(0));
    let (buffer, id) = (number("ddr_id").filter(|_| row == 0)?, number("bd_id")?);
    let address = Position { column, row }.descriptor_address(id, 1);
    let patches_it = |it: &Operation<'_>| {
        it.name() == "aiex.npu.address_patch"
            && it.attributes().number("addr").ok().flatten() == Some(address)
    };
    if editor.siblings().iter().any(patches_it) {
        return None;
    }
    let offset = operation.attributes().number("buffer_offset").ok()??;
    let offset = editor.constant_before(operation, offset);
    let attributes = format!("addr = {address} : ui32, arg_idx = {buffer} : i32");
    let patch = format!(" aiex.npu.address_patch({offset} : i32) {{{attributes}}}");
    editor.insert(operation.span.end, patch);
    Some(())
}
