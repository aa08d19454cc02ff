//! Attributes of FIFOs and links that do not go together.

use std::collections::HashMap;

use super::Rules;
use crate::arch::{Generation, MAX_TASK_EXECUTIONS, TileKind};
use crate::design::{Fifo, FifoEnd, FifoLink};
use crate::diagnostic::{Diagnostic, counted};
use crate::mlir::Scalar;

impl Rules<'_> {
    pub(super) fn fifo_attributes(&self) -> Option<Diagnostic> {
        self.model.fifos.iter().find_map(|fifo| {
            let (what, help) = self.misfit(fifo)?;
            Some(
                self.invalid(fifo.span, format!("@{} {what}", fifo.name))
                    .help(help),
            )
        })
    }

    /// What is wrong with it, and the remedy.
    fn misfit(&self, fifo: &Fifo) -> Option<(&'static str, &'static str)> {
        let kind = |end: &FifoEnd| self.model.tiles[end.tile].kind;
        let (producer, from_shim) = (&fifo.producer, kind(&fifo.producer) == TileKind::Shim);
        let is_padded = producer.dimensions.iter().any(|it| it.is_padded());
        let received = fifo.consumers[0].elements();
        let rules = [
            (
                fifo.ends()
                    .any(|it| kind(it) == TileKind::Shim && !it.dimensions.is_empty()),
                "has dimensions at a shim tile",
                "give the sizes and strides to the sequence's transfer",
            ),
            (
                from_shim && fifo.repeats > 1,
                "has a `repeat_count`, and starts at a shim tile",
                "repeat the sequence's transfer, or repeat from a memory tile",
            ),
            (
                from_shim && !fifo.initial.is_empty(),
                "has initial values, and starts at a shim tile",
                "start it at a memory tile or a core tile",
            ),
            (
                !fifo.initial.is_empty() && fifo.initial.len() != producer.depth as usize,
                "does not have one initial value for each of its objects",
                "give as many values as its depth",
            ),
            (
                fifo.passes
                    .is_some_and(|it| !(1..=MAX_TASK_EXECUTIONS).contains(&it.into())),
                "has an `iter_count` that is not from 1 to 256",
                "use larger objects, so that fewer passes are needed",
            ),
            (
                is_padded && kind(producer) != TileKind::Memory,
                "has padding, which only a memory tile can add",
                "send it through a memory tile, and pad it there",
            ),
            (
                fifo.ends()
                    .any(|it| it.stream_port.is_some() && kind(it) != TileKind::Core),
                "has a stream port on a tile with no core",
                "choose the other end in `aie_stream`",
            ),
            (
                fifo.ends()
                    .any(|it| it.stream_port.is_some() && !it.dimensions.is_empty())
                    || producer.stream_port.is_some()
                        && (fifo.repeats > 1 || fifo.passes.is_some() || !fifo.initial.is_empty()),
                "has dimensions, repeats or initial values at a stream port",
                "drop them, or let that end use a DMA",
            ),
            (
                matches!(producer.object.element, Scalar::Block(_))
                    && self.model.device.generation() == Generation::Npu1,
                "holds block floating point, which npu1 lacks",
                "build it for npu2, or use another type",
            ),
            (
                fifo.consumers[0].object.element != producer.object.element,
                "has another type of element at its consumer",
                "let the two types differ only in their shape",
            ),
            (
                !producer.elements().is_multiple_of(received),
                "has a consumer's type that does not divide the producer's",
                "make the producer's object a whole number of the consumer's",
            ),
            (
                fifo.home.is_some() && (fifo.needs_dma || fifo.consumers.len() > 1),
                "is allocated in shared memory, but needs a DMA",
                "drop the `allocate`, or else the further consumers, dimensions, repeats or `via_DMA`",
            ),
        ];
        rules.into_iter().find(|it| it.0).map(|it| (it.1, it.2))
    }

    pub(super) fn links(&self) -> Option<Diagnostic> {
        let mut linked = HashMap::new();
        self.model.links.iter().find_map(|link| {
            for &fifo in link.inputs.iter().chain(&link.outputs) {
                if let Some(earlier) = linked.insert(fifo, link.span) {
                    let message = format!("@{} is in two links", self.model.fifos[fifo].name);
                    let finding = self
                        .invalid(link.span, message)
                        .label(self.model.place(earlier), "the first");
                    return Some(
                        finding.help("give the FIFO a further consumer, or pass it through a core"),
                    );
                }
            }
            (self.pattern_past_slice(link))
                .or_else(|| self.unequal_repeats(link))
                .or_else(|| self.core_on_link(link))
        })
    }

    fn pattern_past_slice(&self, link: &FifoLink) -> Option<Diagnostic> {
        let fifos = &self.model.fifos;
        let (verb, wide, end) = match (&link.inputs[..], &link.outputs[..]) {
            ([_, _, ..], &[wide]) => ("joins", &fifos[wide], &fifos[wide].producer),
            (&[wide], [_, _, ..]) => {
                let mut ends = fifos[wide].consumers.iter();
                (
                    "distributes",
                    &fifos[wide],
                    ends.find(|it| it.tile == link.tile)?,
                )
            }
            _ => return None,
        };
        let steps = end
            .dimensions
            .iter()
            .map(|it| it.stride.saturating_mul(it.size - 1));
        let furthest = steps.reduce(u64::saturating_add)?;
        let slices = link.slices(end.elements());
        let smallest = slices.map(|it| it.end.saturating_sub(it.start)).min()?;
        (furthest >= smallest).then(|| {
            let message = format!(
                "the dimensions of @{} reach element {furthest} of a slice of {}",
                wide.name,
                counted(smallest, "element")
            );
            self.invalid(wide.span, message)
                .label(self.model.place(link.span), format!("this {verb} the slices"))
                .note("the dimensions apply to each slice in turn, not to the whole object")
                .help("describe one slice, and rearrange the whole at the FIFO's other end or in the sequence's transfer")
        })
    }

    fn unequal_repeats(&self, link: &FifoLink) -> Option<Diagnostic> {
        let mut outputs = link.outputs.iter().map(|&it| &self.model.fifos[it]);
        let first = outputs.next()?;
        let other = outputs.find(|it| it.repeats != first.repeats)?;
        let message = format!(
            "@{} and @{} differ in their `repeat_count`",
            first.name, other.name
        );
        Some(
            self.invalid(link.span, message)
                .help("give all the outputs of a link the same count"),
        )
    }

    /// On the link's tile, the objects go from channel to channel.
    fn core_on_link(&self, link: &FifoLink) -> Option<Diagnostic> {
        let core = self.model.core_on(link.tile)?;
        let mut used = self.model.cores[core].ports.iter().map(|it| it.fifo);
        let fifo = used.find(|it| link.inputs.contains(it) || link.outputs.contains(it))?;
        let message = format!(
            "{} uses @{}, which is linked on its tile",
            self.model.core_title(core),
            self.model.fifos[fifo].name
        );
        Some(
            self.invalid(link.span, message)
                .help("drop the link, and let the core pass the data on"),
        )
    }
}
