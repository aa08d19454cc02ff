//! Transfers that a descriptor cannot express, that race, or that reach past a declared type.

use std::collections::HashMap;

use crate::arch::{
    Channel, Descriptor, LockAction, MAX_ITERATION_SIZE, MAX_TASK_EXECUTIONS, ParameterKind, Slot,
    TileKind,
};
use crate::design::{FifoLink, Layout, Model, Reading};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::machine::{Action, Actions, Endpoint};

/// What a memory tile can add on either side, in each dimension from the innermost.
const MAX_PADDING: [u64; 3] = [63, 31, 15];

/// Of the descriptors that are set when the design is loaded.
pub(super) fn fixed(model: &Model, layout: &Layout) -> Vec<Diagnostic> {
    let oversized = layout.descriptors.iter().find_map(|(slot, descriptor)| {
        let finding = Diagnostic::error(excess(descriptor, model.tiles[slot.tile].kind)?)
            .coded(Code::TransferLimit)
            .label(model.place(descriptor.span), "");
        Some(finding.help("split the transfer, or use smaller objects"))
    });
    let mut starts = model.starts.iter();
    let misnumbered = starts.find_map(|it| other_half(model, it.channel, it.first, it.span));
    [oversized, misnumbered, shared_lock(model)]
        .into_iter()
        .flatten()
        .collect()
}

/// Of the links and the sequence, which no placement changes.
pub(super) fn findings(reading: &Reading, model: &Model, actions: &Actions) -> Vec<Diagnostic> {
    let mut findings = Vec::from_iter(model.links.iter().find_map(|it| empty_slice(model, it)));
    findings.extend(oversized(model, actions));
    findings.extend(unavailable_descriptor(model, actions));
    findings.extend(past_declared_types(reading, model, actions));
    findings
}

/// Channels that take from one lock each rely on getting their share of it.
fn shared_lock(model: &Model) -> Option<Diagnostic> {
    let mut takers = HashMap::new();
    model.chains().into_iter().find_map(|(start, chain)| {
        chain.into_iter().find_map(|(_, descriptor)| {
            let lock = descriptor
                .acquire
                .filter(|it| it.action == LockAction::Take && it.value > 0)?
                .lock;
            let (other, span) = *takers
                .entry(lock)
                .or_insert((start.channel, descriptor.span));
            // One that gives back what it took only keeps the other out for a while.
            let is_mutex = descriptor.release.is_some_and(|it| it.lock == lock);
            (other != start.channel && !is_mutex).then(|| {
                Diagnostic::warning(format!(
                    "two channels take from lock {}",
                    model.locks[lock].name
                ))
                .coded(Code::SharedLock)
                .label(
                    model.place(descriptor.span),
                    model.physical_name(start.channel),
                )
                .label(model.place(span), model.physical_name(other))
                .note(
                    "if one falls behind, the other takes its share too, and moves the wrong data",
                )
                .help("give each channel a lock of its own")
            })
        })
    })
}

/// The first field of the descriptor that is too large for the tile's registers.
fn excess(descriptor: &Descriptor, kind: TileKind) -> Option<String> {
    let (pattern, limits) = (&descriptor.pattern, kind.limits());
    // The length, not a size, ends the outermost dimension.
    let inner = pattern.dimensions.iter().rev().skip(1);
    let strides = pattern.dimensions.iter().map(|it| it.stride);
    let fields = [
        ("a length in words", Some(pattern.words), limits.max_words),
        (
            "an inner size",
            inner.map(|it| it.size).max(),
            limits.max_size,
        ),
        (
            "a stride in words",
            strides.chain([pattern.iteration.stride]).max(),
            limits.max_stride,
        ),
        (
            "an outermost size",
            Some(pattern.iteration.size).filter(|_| pattern.iteration.stride > 0),
            MAX_ITERATION_SIZE,
        ),
    ];
    let count = (
        "a number of dimensions",
        Some(pattern.dimensions.len() as u64),
        limits.dimensions as u64,
    );
    let padding = pattern
        .dimensions
        .iter()
        .zip(MAX_PADDING)
        .map(|(it, limit)| {
            let limit = if kind == TileKind::Memory { limit } else { 0 };
            ("a padding", Some(it.before.max(it.after)), limit)
        });
    let mut fields = fields.into_iter().chain([count]).chain(padding);
    zero_stride(descriptor).or_else(|| {
        fields.find_map(|(what, value, limit)| {
            let value = value.filter(|&it| it > limit)?;
            Some(format!(
                "this transfer has {what} of {value}, and a {kind} allows {limit}"
            ))
        })
    })
}

fn empty_slice(model: &Model, link: &FifoLink) -> Option<Diagnostic> {
    let slice = link
        .offsets
        .windows(2)
        .position(|pair| pair[1] <= pair[0])?;
    let message = format!(
        "this link moves nothing for @{}",
        model.fifos[link.sliced()[slice]].name
    );
    let finding = Diagnostic::warning(message)
        .coded(Code::EmptySlice)
        .label(model.place(link.span), "");
    Some(finding.note("a slice ends at the next offset, whatever its FIFO's type says")
        .help("give the offsets in rising order; to send two tiles the same data, make both consumers of one FIFO"))
}

/// The registers hold a stride less one, so only the iteration can stand still.
fn zero_stride(descriptor: &Descriptor) -> Option<String> {
    let mut dimensions = descriptor.pattern.dimensions.iter();
    let size = dimensions.find(|it| it.stride == 0 && it.size > 1)?.size;
    Some(format!(
        "this transfer has a size of {size} with a stride of 0, which only the outermost of four may have"
    ))
}

fn oversized(model: &Model, actions: &Actions) -> Option<Diagnostic> {
    actions.list.iter().find_map(|(action, span)| {
        let (message, span) = match *action {
            Action::WriteDescriptor(slot, ref it) => {
                (excess(it, model.tiles[slot.tile].kind)?, it.span)
            }
            Action::Push { executions, .. } if executions > MAX_TASK_EXECUTIONS => (
                format!(
                    "this task runs {executions} times, and a channel allows {MAX_TASK_EXECUTIONS}"
                ),
                *span,
            ),
            _ => return None,
        };
        let finding = Diagnostic::warning(message).label(model.place(span), "");
        Some(finding.coded(Code::TransferLimit).note(
            "newer releases of aiecc rearrange some such transfers, and older ones refuse them",
        ))
    })
}

/// A descriptor whose id is given, on a channel that cannot run it.
fn other_half(model: &Model, channel: Channel, number: u16, span: Span) -> Option<Diagnostic> {
    let ids = model.tiles[channel.tile].kind.descriptors_of(channel.index);
    (number < Slot::UNNUMBERED && !ids.contains(&number)).then(|| {
        let message = format!(
            "{} cannot run descriptor {number}",
            model.physical_name(channel)
        );
        Diagnostic::warning(message)
            .coded(Code::TooManyDescriptors)
            .label(model.place(span), "")
            .help(format!("use an id from {} to {}", ids.start, ids.end - 1))
    })
}

fn unavailable_descriptor(model: &Model, actions: &Actions) -> Option<Diagnostic> {
    let count = |slot: Slot| model.tiles[slot.tile].kind.limits().descriptors as u16;
    let misnumbered = actions
        .list
        .iter()
        .find_map(|(action, span)| match *action {
            Action::WriteDescriptor(slot, _)
                if (count(slot)..Slot::UNNUMBERED).contains(&slot.number) =>
            {
                let message = format!(
                    "{} has no descriptor {}",
                    model.tile_name(slot.tile),
                    slot.number
                );
                let finding = Diagnostic::error(message).label(model.place(*span), "");
                Some(finding.help(format!(
                    "use an id below {}, once its earlier transfer has been awaited",
                    count(slot)
                )))
            }
            _ => None,
        });
    let in_other_half = || {
        actions
            .list
            .iter()
            .find_map(|(action, span)| match *action {
                Action::Push {
                    endpoint: Endpoint::Channel(channel),
                    first,
                    ..
                } => other_half(model, channel, first, *span),
                _ => None,
            })
    };
    let exhausted = || {
        let (tile, span) = actions
            .exhausted
            .filter(|_| !model.aiecc.reclaims_descriptors)?;
        let finding = Diagnostic::warning(format!(
            "{} has no descriptor left for this task",
            model.tile_name(tile)
        ));
        Some(
            finding
                .label(model.place(span), "")
                .help("await or free earlier tasks first"),
        )
    };
    Some(
        misnumbered
            .or_else(in_other_half)
            .or_else(exhausted)?
            .coded(Code::TooManyDescriptors),
    )
}

fn past_declared_types(reading: &Reading, model: &Model, actions: &Actions) -> Vec<Diagnostic> {
    let parameters = reading.parameters.iter().flatten();
    let buffers = parameters
        .zip(model.footprint(actions).buffers)
        .filter(|it| it.0.kind == ParameterKind::Buffer);
    let findings = buffers.filter_map(|(parameter, used)| {
        let declared = (parameter.shape.iter()).fold(parameter.element.size() as u64, |it, &size| it.saturating_mul(size));
        (declared > 0 && used.extent > declared).then(|| {
            let message = format!("a transfer reaches past the declared type of %{}", parameter.name);
            Diagnostic::warning(message)
                .coded(Code::PastDeclaredType)
                .label(model.place(used.furthest), format!("reaches byte {}; {} has {declared}", used.extent, parameter.declared_type))
                .help("declare the real size: a host that trusts the type lets the NPU touch other memory")
        })
    });
    findings.collect()
}
