//! Which FIFOs brought a byte of an output, and which core wrote it.

use std::collections::HashMap;
use std::iter;

use super::model::{Fifo, FifoPort, Model};
use crate::arch::{Descriptor, DmaDirection, Memory, Slot, WORD_BYTES, descriptor_chain};
use crate::machine::{Action, Actions, Endpoint, FifoId};

impl Model {
    /// Such as "came in object 3 of @y, through @y1, from core (1, 3), which calls `gemm`". `None`
    /// unless a FIFO brought that byte of the argument.
    pub fn origin(&self, scalars: &[u64], argument: u32, byte: u64) -> Option<String> {
        let (word, within) = (byte / WORD_BYTES as u64, byte % WORD_BYTES as u64);
        let actions = self.actions(Some(scalars)).ok()?;
        let (last, words) = delivery(&actions, Memory::Host(argument), word)?;
        let sent = words * WORD_BYTES as u64 + within;
        let object = sent.checked_div(self.fifos[last].producer.bytes())?;
        let mut text = format!("came in object {object} of @{}", self.fifos[last].name);

        let way = iter::successors(Some((last, Some(sent))), |&(fifo, sent)| {
            self.before(fifo, sent)
        });
        let way: Vec<_> = way.take(self.fifos.len()).map(|it| it.0).collect();
        for &fifo in &way[1..] {
            text += &format!(", through @{}", self.fifos[fifo].name);
        }
        let first = *way.last()?;
        let fills = |port: &FifoPort| port.fifo == first && port.end == 0;
        if let Some(index) = self.cores.iter().position(|it| it.ports.iter().any(fills)) {
            text += &format!(", from {}", self.core_name(index));
            let calls = Vec::from_iter(self.kernels_of(index));
            if !calls.is_empty() {
                text += &format!(", which calls `{}`", calls.join("`, `"));
            }
        }
        Some(text)
    }

    /// The FIFO that a link takes this byte of `id`'s stream from, and the byte's place in that one's.
    fn before(&self, id: FifoId, sent: Option<u64>) -> Option<(FifoId, Option<u64>)> {
        let link = self.links.iter().find(|it| it.outputs.contains(&id))?;
        let fifo = &self.fifos[id];
        let bits = u64::from(fifo.producer.object.element.bits());
        let place = sent.and_then(|it| {
            Some((
                it.checked_div(fifo.producer.bytes())?,
                it % fifo.producer.bytes() * 8 / bits,
            ))
        });
        // A join sends its slices one after another, each in the order of the FIFO's dimensions.
        let (input, start) = match link.inputs[..] {
            [only] => (only, (link.outputs.len() == 1).then_some(0)),
            _ => {
                let (_, element) = place?;
                let slice = link.offsets.iter().rposition(|&it| it <= element)?;
                (link.inputs[slice], Some(link.offsets[slice]))
            }
        };
        let from = &self.fifos[input];
        let is_in_order = from.consumers.iter().all(|it| it.dimensions.is_empty());
        let sent =
            place
                .zip(start)
                .filter(|_| is_in_order)
                .and_then(|((object, element), start)| {
                    let whole = if link.inputs.len() == 1 { fifo } else { from };
                    Some(
                        object * whole.producer.bytes()
                            + stored_at(fifo, element - start)? * bits / 8,
                    )
                });
        Some((input, sent))
    }
}

/// Where in an object the element is that a FIFO sends after so many others.
fn stored_at(fifo: &Fifo, sent: u64) -> Option<u64> {
    let dimensions = &fifo.producer.dimensions;
    let Some((outermost, inner)) = dimensions.split_first() else {
        return Some(sent);
    };
    let (mut rest, mut element) = (sent, 0);
    for dimension in inner.iter().rev() {
        element += rest % dimension.size * dimension.stride;
        rest /= dimension.size;
    }
    (!dimensions.iter().any(|it| it.is_padded())).then_some(element + rest * outermost.stride)
}

/// The FIFO that last wrote a word of a host buffer, and how many words it had brought before.
fn delivery(actions: &Actions, memory: Memory, word: u64) -> Option<(FifoId, u64)> {
    let mut table = HashMap::<Slot, (&Descriptor, u64)>::new();
    let (mut brought, mut found) = (HashMap::<FifoId, u64>::new(), None);
    for (action, _) in &actions.list {
        let (fifo, tile, first, executions) = match *action {
            Action::WriteDescriptor(slot, ref descriptor) => {
                table.insert(slot, (descriptor, 0));
                continue;
            }
            Action::Push {
                endpoint: Endpoint::Fifo(fifo, tile, DmaDirection::S2mm),
                first,
                executions,
                ..
            } => (fifo, tile, first, executions),
            _ => continue,
        };
        let brought = brought.entry(fifo).or_default();
        let (chain, _) =
            descriptor_chain(first, |number| table.get(&Slot { tile, number })?.0.next);
        for &number in (0..executions).flat_map(|_| &chain) {
            let (descriptor, executed) = table.get_mut(&Slot { tile, number })?;
            if descriptor.memory == memory {
                let place = place_in_transfer(descriptor, *executed, word);
                found = place.map(|it| (fifo, *brought + it)).or(found);
            }
            *executed += 1;
            *brought += descriptor.pattern.words;
        }
    }
    found
}

/// How many words one execution of a descriptor moves before it last reaches `word`.
fn place_in_transfer(descriptor: &Descriptor, execution: u64, word: u64) -> Option<u64> {
    let pattern = &descriptor.pattern;
    let start = descriptor.offset / WORD_BYTES as u64 + pattern.iteration.offset(execution);
    let wanted = word
        .checked_sub(start)
        .filter(|&it| it < pattern.reach(1))?;
    let (mut moved, mut found) = (0, None);
    pattern.for_each_run(0, pattern.words, |offset, words| {
        let within = offset
            .and_then(|it| wanted.checked_sub(it))
            .filter(|&it| it < words);
        found = within.map(|it| moved + it).or(found);
        moved += words;
    });
    found
}
