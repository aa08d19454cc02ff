//! Object FIFOs and their links.

use super::Reader;
use super::storage::after_symbol;
use super::syntax::{self, PacketHeader};
use crate::arch::{DmaDirection, MAX_TASK_EXECUTIONS, TileId};
use crate::design::scope::Item;
use crate::design::spelling::{invalid, unsupported};
use crate::design::{Fifo, FifoEnd, FifoLink};
use crate::diagnostic::Result;
use crate::machine::FifoId;
use crate::mlir::{Attributes, Bracket, Cursor, Kind, Operation, Shaped};

/// Bounds the work of lowering. No tile has locks or descriptors for nearly so many objects.
const MAX_DEPTH: u32 = 1024;

impl<'t> Reader<'t> {
    /// `aie.objectfifo @f(%from, {%to, ...}, 2 : i32) {...} : !aie.objectfifo<memref<8xi32>>`
    pub(super) fn fifo(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let name = operands.symbol()?;
        let mut inside = operands.parentheses()?;
        operands.skip_attributes();
        operands.expect(":")?;
        let sent = syntax::storable(operation, operands.wrapped_type()?);
        let has_consumer_type = operands.eat("->");
        let sent = sent.map_err(|error| match has_consumer_type && error.is_certain() {
            true => error.in_doubt(
                "a shim tile can send it all the same, in the consumer's smaller objects",
            ),
            false => error,
        })?;
        let received = if has_consumer_type {
            syntax::storable(operation, operands.wrapped_type()?)?
        } else {
            sent.clone()
        };
        let initial = match operands.eat("=") {
            true => operands
                .group(Bracket::Square)?
                .list(|it| syntax::contents(it, &sent))?,
            false => Vec::new(),
        };
        operands.finish()?;

        let mut ends = vec![self.end(&mut inside, DmaDirection::Mm2s, &sent)?];
        inside.expect(",")?;
        ends.extend(
            inside
                .group(Bracket::Curly)?
                .list(|it| self.end(it, DmaDirection::S2mm, &received))?,
        );
        inside.expect(",")?;
        let depths_are_listed = inside.at(Kind::Group(Bracket::Square));
        let depths = if depths_are_listed {
            syntax::integers(&mut inside)?
        } else {
            vec![inside.number()?; ends.len()]
        };
        if ends.len() < 2 || depths.len() < ends.len() {
            return Err(invalid(
                operation,
                "a FIFO needs a consumer, and one depth or a depth for each end",
            ));
        }
        for (end, depth) in ends.iter_mut().zip(depths) {
            end.depth = depth;
        }

        let attributes = operation.attributes();
        read_end_attributes(&attributes, &mut ends)?;
        let repeats = attributes.number::<u32>("repeat_count")?;
        let (asks_for_dma, header) = transport(&attributes)?;
        if header.is_some() && ends.iter().any(|end| end.stream_port.is_some()) {
            return Err(unsupported(
                operation,
                "a packet-switched FIFO on a core's stream port",
            ));
        }
        if ends.iter().any(|end| end.depth > MAX_DEPTH)
            || u64::from(repeats.unwrap_or(1)) > MAX_TASK_EXECUTIONS
        {
            let what =
                format!("a depth over {MAX_DEPTH} or a `repeat_count` over {MAX_TASK_EXECUTIONS}");
            return Err(unsupported(operation, what));
        }
        let rearranges = ends
            .iter()
            .any(|end| !end.dimensions.is_empty() || end.stream_port.is_some());
        // The older form of `objectfifo.allocate`: 0 for the producer's tile, 1 for the consumer's.
        let home = attributes
            .number::<usize>("via_shared_mem")?
            .and_then(|end| Some(ends.get(end)?.tile));
        let fifo = Fifo {
            name,
            producer: ends.remove(0),
            consumers: ends,
            depths_are_listed,
            needs_dma: asks_for_dma || repeats.is_some() || has_consumer_type || rearranges,
            synchronised: !attributes.flag("disable_synchronization"),
            repeats: repeats.unwrap_or(1).max(1),
            passes: attributes.number("iter_count")?,
            initial,
            pad_value: attributes.number::<i64>("padValue")?.unwrap_or(0) as u32,
            packet: None,
            home,
            span: operation.span,
        };
        let fifo = FifoId::push(&mut self.model.fifos, fifo);
        self.routes.packet_fifos.extend(header.map(|it| (fifo, it)));
        self.declare(operation, Item::Fifo(fifo));
        Ok(())
    }

    /// `%tile`, or `%tile dimensionsToStream [...]`
    fn end(&self, cursor: &mut Cursor<'t>, way: DmaDirection, object: &Shaped) -> Result<FifoEnd> {
        let tile = self.scope.tile(cursor)?;
        let keywords = [
            "dimensionsToStream",
            "dimensionsFromStream",
            "toStream",
            "fromStream",
        ];
        let has_dimensions = keywords.iter().any(|keyword| cursor.eat(keyword));
        Ok(FifoEnd {
            tile,
            way,
            object: object.clone(),
            depth: 0,
            dimensions: if has_dimensions {
                syntax::dimensions(cursor)?
            } else {
                Vec::new()
            },
            pinned_channel: None,
            stream_port: None,
        })
    }

    /// `aie.objectfifo.link [@in] -> [@a, @b] ([] [0, 16])`
    pub(super) fn link(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let inputs = operands
            .group(Bracket::Square)?
            .list(|it| self.scope.fifo(it))?;
        operands.expect("->")?;
        let outputs = operands
            .group(Bracket::Square)?
            .list(|it| self.scope.fifo(it))?;
        let mut lists = operands.parentheses()?;
        let mut offsets = || {
            if lists.is_empty() {
                Ok(Vec::new())
            } else {
                syntax::integers::<u32>(&mut lists)
            }
        };
        let (input_offsets, output_offsets) = (offsets()?, offsets()?);

        let (narrow, offsets) = match (&inputs[..], &outputs[..]) {
            ([_], [_]) => (&[][..], Vec::new()),
            ([_, ..], [_]) => (&inputs[..], input_offsets),
            ([_], [_, ..]) => (&outputs[..], output_offsets),
            _ => {
                return Err(invalid(
                    operation,
                    "a link has one FIFO on one side, and one or more on the other",
                ));
            }
        };
        let mut offsets: Vec<u64> = offsets.into_iter().map(u64::from).collect();
        if offsets.is_empty() {
            // Before links had offsets, the slices lay one after another.
            let sizes = narrow
                .iter()
                .map(|&fifo| self.model.fifos[fifo].producer.elements());
            offsets.extend(sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size))));
        }
        if offsets.len() != narrow.len() {
            return Err(invalid(
                operation,
                format!(
                    "this link needs {} offsets, one for each FIFO",
                    narrow.len()
                ),
            ));
        }
        let tile = self.link_tile(&inputs, &outputs);
        let tile = tile.ok_or_else(|| {
            invalid(
                operation,
                "linked FIFOs must meet on one tile: the inputs end where the outputs start",
            )
        })?;
        if offsets.is_empty() && self.has_windows(inputs[0], outputs[0]) {
            let what = "a link whose output takes windows from several objects of its input";
            return Err(unsupported(operation, what));
        }
        self.model.links.push(FifoLink {
            inputs,
            outputs,
            tile,
            offsets,
            span: operation.span,
        });
        Ok(())
    }

    /// Whether the output's outermost dimension counts its objects, and steps over those of the input.
    fn has_windows(&self, input: FifoId, output: FifoId) -> bool {
        let [input, output] = [input, output].map(|it| &self.model.fifos[it].producer);
        let [outermost, inner @ ..] = &output.dimensions[..] else {
            return false;
        };
        let window = inner.iter().map(|it| it.size).fold(1, u64::saturating_mul);
        outermost.size > 1 && outermost.stride >= input.elements() && window == output.elements()
    }

    fn link_tile(&self, inputs: &[FifoId], outputs: &[FifoId]) -> Option<TileId> {
        let fifos = &self.model.fifos;
        let tile = fifos[outputs[0]].producer.tile;
        let all_start = outputs.iter().all(|&it| fifos[it].producer.tile == tile);
        let all_end = inputs
            .iter()
            .all(|&it| fifos[it].consumers.iter().any(|end| end.tile == tile));
        (all_start && all_end).then_some(tile)
    }

    /// `aie.objectfifo.allocate @f(%tile)`
    pub(super) fn allocate(&mut self, operation: &Operation<'t>) -> Result<()> {
        let fifo = self.scope.fifo(&mut operation.operands.clone())?;
        self.model.fifos[fifo].home = Some(self.scope.tile(&mut after_symbol(operation)?)?);
        Ok(())
    }
}

/// Whether the FIFO asks for DMA, and its header if it is packet-switched. Both are attributes of
/// their own, or else parts of `transport = #aie.transport<dma, packet = ...>`.
fn transport(attributes: &Attributes<'_>) -> Result<(bool, Option<PacketHeader>)> {
    let Some(fields) = attributes.read("transport", Attributes::fields)? else {
        return Ok((
            attributes.flag("via_DMA"),
            syntax::packet_header(attributes)?,
        ));
    };
    // aiecc refuses `shared_mem` wherever `auto` would not share memory.
    let may_share = fields.flag("auto") || fields.flag("shared_mem");
    Ok((
        !may_share && fields.flag("dma"),
        syntax::packet_header(&fields)?,
    ))
}

/// `#aie.end_port<DMA>`, `<DMA : 1>` or `<Core : 0>`
fn read_end_port(cursor: &mut Cursor<'_>, end: &mut FifoEnd) -> Result<()> {
    cursor.accept(Kind::Alias);
    let mut inside = cursor.group(Bracket::Angle)?;
    let is_stream = inside.choice(&[("DMA", false), ("Core", true)])?;
    let index = inside.eat(":").then(|| inside.number()).transpose()?;
    match is_stream {
        true => end.stream_port = Some(index.unwrap_or(0)),
        false => end.pinned_channel = index,
    }
    Ok(())
}

/// Applies the attributes that concern single ends. The producer comes first.
fn read_end_attributes(attributes: &Attributes<'_>, ends: &mut [FifoEnd]) -> Result<()> {
    let padding = attributes
        .read("padDimensions", syntax::padding)?
        .unwrap_or_default();
    for (dimension, [before, after]) in ends[0].dimensions.iter_mut().zip(padding) {
        (dimension.before, dimension.after) = (before, after);
    }

    ends[0].pinned_channel = attributes.number("prod_dma_channel")?;
    let pins = attributes
        .read("cons_dma_channels", syntax::integers::<i64>)?
        .unwrap_or_default();
    for (end, pin) in ends[1..].iter_mut().zip(pins) {
        end.pinned_channel = pin.try_into().ok();
    }

    attributes.read("prod_port", |port| read_end_port(port, &mut ends[0]))?;
    if let Some(mut ports) = attributes.read("cons_ports", |it| it.group(Bracket::Square))? {
        for end in &mut ends[1..] {
            read_end_port(&mut ports, end)?;
            ports.eat(",");
        }
    }

    let streamed = match attributes.number::<u8>("aie_stream")? {
        None => &mut [],
        Some(0) => &mut ends[..1],
        Some(1) => &mut ends[1..],
        Some(_) => ends,
    };
    for end in streamed {
        end.stream_port = Some(attributes.number("aie_stream_port")?.unwrap_or(0));
    }
    Ok(())
}
