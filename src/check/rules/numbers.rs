//! Ids, addresses and lengths that the design gives by hand.

use std::collections::HashMap;

use super::Rules;
use crate::arch::{Descriptor, MAX_LOCK_VALUE, Packet, Slot};
use crate::design::ir::{HostEffect, Reg, Template};
use crate::diagnostic::{Diagnostic, Span};
use crate::machine::Action;

impl Rules<'_> {
    pub(super) fn lock_numbers(&self) -> Option<Diagnostic> {
        let mut numbered = HashMap::new();
        let declared = self.model.locks.iter().find_map(|lock| {
            let (id, count) = (lock.id?, self.model.tiles[lock.tile].kind.limits().locks);
            let other = numbered.insert((lock.tile, id), lock.span);
            (usize::from(id) >= count || other.is_some())
                .then(|| self.misnumbered(lock.span, "lock", id.into(), count, other))
        });
        declared.or_else(|| {
            self.actions.list.iter().find_map(|it| match *it {
                (Action::SetLock(lock, value), span) if value > MAX_LOCK_VALUE => {
                    let name = &self.model.locks[lock].name;
                    let message = format!(
                        "lock {name} is set to {value}, and holds at most {MAX_LOCK_VALUE}"
                    );
                    Some(self.invalid(span, message))
                }
                _ => None,
            })
        })
    }

    pub(super) fn descriptor_numbers(&self) -> Option<Diagnostic> {
        let mut numbered = HashMap::new();
        let mut given = (self.model.descriptors.iter()).filter(|it| it.0.number < Slot::UNNUMBERED);
        given.find_map(|(slot, descriptor)| {
            let count = self.model.tiles[slot.tile].kind.limits().descriptors;
            let other = numbered.insert(slot, descriptor.span);
            (usize::from(slot.number) >= count || other.is_some())
                .then(|| self.misnumbered(descriptor.span, "descriptor", slot.number, count, other))
        })
    }

    /// The id is that of an `other`, or else not below `count`.
    fn misnumbered(
        &self,
        span: Span,
        noun: &str,
        id: u16,
        count: usize,
        other: Option<Span>,
    ) -> Diagnostic {
        let finding = match other {
            Some(other) => self
                .invalid(span, format!("two {noun}s of a tile have the id {id}"))
                .label(self.model.place(other), "the other"),
            None => self.invalid(span, format!("this tile has no {noun} {id}")),
        };
        finding.help(format!(
            "use a free id below {count}, or leave the choice to aiecc"
        ))
    }

    pub(super) fn packet_fields(&self) -> Option<Diagnostic> {
        let fixed = self.model.descriptors.iter().map(|it| &*it.1);
        let sent = (fixed.chain(self.written())).filter_map(|it| Some((it.packet?, it.span)));
        let routed = (self.model.flows.iter()).filter_map(|it| {
            Some((
                Packet {
                    id: it.packet_id?,
                    kind: 0,
                },
                it.span,
            ))
        });
        let Packet { id, kind } = Packet::MAX;
        let (_, span) = routed
            .chain(sent)
            .find(|it| it.0.id > id || it.0.kind > kind)?;
        Some(self.invalid(
            span,
            format!("a packet's id is at most {id}, and its type at most {kind}"),
        ))
    }

    /// Buffers with an `address` must keep clear of the stack and of each other.
    pub(super) fn addresses(&self) -> Option<Diagnostic> {
        let cores = self.model.cores.iter().zip(&self.outline.cores);
        let stacks = cores.filter(|it| !it.1.moves_stack).map(|(core, outline)| {
            let bytes = outline.stack_bytes();
            (core.tile, 0, bytes, "the stack", core.span)
        });
        let buffers = (self.model.buffers.iter())
            .filter_map(|it| Some((it.tile?, it.address?.into(), it.bytes, &*it.name, it.span)));
        let mut parts: Vec<_> = stacks.chain(buffers).filter(|it| it.2 > 0).collect();
        parts.sort_by_key(|it| (it.0, it.1));
        parts
            .array_windows()
            .find_map(|&[below, (tile, address, _, name, span)]| {
                let end = below.1 + below.2;
                (below.0 == tile && address < end).then(|| {
                    self.invalid(
                        span,
                        format!("{name}, at {address:#x}, overlaps {}", below.3),
                    )
                    .label(self.model.place(below.4), format!("that ends at {end:#x}"))
                    .help("give it another `address`, or leave the choice to aiecc")
                })
            })
    }

    /// Only a transfer that is reached counts, since aiecc drops the code under a false condition.
    pub(super) fn transfers_move_data(&self) -> Option<Diagnostic> {
        let code = &self.model.sequence.as_ref()?.code;
        let templates: HashMap<_, _> = self.templates().map(|it| (it.span, it)).collect();
        let is_zero = |&[size, _]: &[Reg; 2]| code.registers[size].bits() == Some(0);
        let empty = self.written().find(|descriptor| {
            // One that is written field by field has no template, and may be empty.
            (templates.get(&descriptor.span)).is_some_and(|it| {
                descriptor.pattern.words == 0 || it.dimensions.iter().any(is_zero)
            })
        })?;
        let finding = self.invalid(empty.span, "this transfer has a length or a size of 0");
        Some(finding.help("give it at least 4 bytes, or leave it out"))
    }

    /// A task's length is that of one execution, which its three inner sizes give too.
    pub(super) fn task_lengths(&self) -> Option<Diagnostic> {
        let code = &self.model.sequence.as_ref()?.code;
        let known = |register: Reg| code.registers[register].bits();
        let mismatch = |template: &Template| {
            let is_plain = template.padding.is_empty() && template.length_parameter.is_none();
            let length = known(
                template
                    .length
                    .filter(|_| is_plain && !template.dimensions.is_empty())?,
            )?;
            let mut sizes = template.dimensions.iter().rev().take(3);
            let covered = sizes.try_fold(1, |product, it| known(it[0])?.checked_mul(product))?;
            // aiecc first flattens a contiguous transfer whose length takes in all its sizes.
            let mut levels = template.dimensions.iter().rev();
            let run = levels.try_fold(1, |run, it| match it.map(known) {
                [Some(1), _] => Some(run),
                [size, stride] => size?.checked_mul(run).filter(|_| stride == Some(run)),
            });
            (covered != length && run != Some(length)).then(|| {
                let message = format!(
                    "this transfer has a length of {length}, and its sizes cover {covered}"
                );
                self.invalid(template.span, message).help(
                    "give the product of the three inner sizes; an outer one counts executions",
                )
            })
        };
        self.templates().find_map(mismatch)
    }

    /// The transfers that the sequence's text has.
    fn templates(&self) -> impl Iterator<Item = &Template> {
        let effects = self.model.sequence.iter().flat_map(|it| it.code.effects());
        effects.flat_map(|(effect, _)| match effect {
            HostEffect::Configure { task, .. } => &task.descriptors[..],
            _ => &[],
        })
    }

    /// The descriptors that a launch writes.
    fn written(&self) -> impl Iterator<Item = &Descriptor> {
        self.actions.list.iter().filter_map(|it| match &it.0 {
            Action::WriteDescriptor(_, descriptor) => Some(&**descriptor),
            _ => None,
        })
    }
}
