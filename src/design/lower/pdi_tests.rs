//! Our lowering against the PDIs that aiecc built from other people's designs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::real_tests::number_of;
use super::{Layout, Placement};
use crate::arch::{
    Bundle, Descriptor, DmaDirection, LockAction, LockUse, Memory, Pattern, Port, Position, TileId,
    Wire,
};
use crate::design::respell::real_tests::corpus;
use crate::design::{self, Selection};
use crate::diagnostic::Source;
use crate::format::{Configuration, Xclbin};

type Channel = (Position, DmaDirection, u8);

/// A descriptor. Its memory and its locks are given by any two numbers that tell them apart.
struct Step {
    memory: (u64, u64),
    pattern: Pattern,
    packet_id: Option<u8>,
    locks: [Option<LockStep>; 2],
}

/// A lock, with its first value, and the value that the descriptor has for it.
type LockStep = ((u64, u64), i64, i64);

/// What streams connect the channels, and what each channel runs, as lines that name nothing.
fn inventory(
    routes: impl Iterator<Item = (Channel, Channel, Option<u8>)>,
    mut chains: Vec<(Channel, Vec<Step>)>,
) -> BTreeSet<String> {
    let mut lines: BTreeSet<_> = routes.map(|it| format!("{it:?}")).collect();
    chains.sort_by_key(|it| it.0);
    let (mut memories, mut locks) = (Vec::new(), Vec::new());
    for (channel, chain) in chains {
        for (index, step) in chain.into_iter().enumerate() {
            let memory = number_of(step.memory, &mut memories);
            let uses =
                (step.locks).map(|it| it.map(|it| (number_of(it.0, &mut locks), it.1, it.2)));
            let Pattern {
                words, dimensions, ..
            } = step.pattern.simplified();
            let packet_id = step.packet_id;
            lines.insert(format!(
                "{channel:?} {index}: {memory} {words} {dimensions:?} {packet_id:?} {uses:?}"
            ));
        }
    }
    lines
}

/// In 2024, aiecc gave all the slices of a join or a distribution one pair of locks, and so moved a
/// whole object with one descriptor. `as_in_2024` puts the layout into that form.
fn lowered(layout: &Layout, as_in_2024: bool) -> BTreeSet<String> {
    let position = |tile: TileId| layout.tiles[tile].position.unwrap();
    let end =
        |it: Port, way| (it.bundle == Bundle::Dma).then(|| (position(it.tile), way, it.index));
    let routes = layout.flows.iter().filter_map(|it| {
        let from = end(it.source, DmaDirection::Mm2s)?;
        Some((from, end(it.destination, DmaDirection::S2mm)?, it.packet_id))
    });
    let lock = |LockUse {
                    lock,
                    action,
                    value,
                }| {
        let sign = if action == LockAction::Take { -1 } else { 1 };
        let shared: Vec<_> = match layout.pool_of(lock).filter(|_| as_in_2024) {
            Some((pool, is_free)) => pool.locks.iter().map(|it| it.in_order(is_free).0).collect(),
            None => vec![lock],
        };
        let first_value: i64 = shared.iter().map(|&it| layout.locks[it].initial).sum();
        ((shared[0].0.into(), 0), first_value, sign * value)
    };
    let chains = layout.chains().into_iter().map(|(start, chain)| {
        let is_next_slice = |(_, one): &(_, &Descriptor), (_, next): &(_, &Descriptor)| {
            let end = one.offset + 4 * offset_of(&one.pattern, one.pattern.words);
            as_in_2024
                && (one.memory, end) == (next.memory, next.offset)
                && one.acquire != next.acquire
        };
        let steps = chain.chunk_by(is_next_slice).map(|slices| {
            let (first, count) = (slices[0].1, slices.len() as i64);
            let Memory::Tile(buffer) = first.memory else {
                panic!("{first:?}");
            };
            let for_all = |it: LockUse| LockUse {
                value: count * it.value,
                ..it
            };
            Step {
                memory: (buffer.into(), first.offset),
                pattern: Pattern {
                    words: slices.iter().map(|it| it.1.pattern.words).sum(),
                    ..first.pattern.clone()
                },
                packet_id: first.packet.map(|it| it.id),
                locks: [first.acquire, first.release].map(|it| it.map(for_all).map(lock)),
            }
        });
        let channel = start.channel;
        (
            (position(channel.tile), channel.way, channel.index),
            steps.collect(),
        )
    });
    inventory(routes, chains.collect())
}

/// Where a pattern has the word with this index, if it goes on for so long.
fn offset_of(pattern: &Pattern, mut index: u64) -> u64 {
    let Some((outermost, inner)) = pattern.dimensions.split_last() else {
        return index;
    };
    let mut offset = 0;
    for dimension in inner {
        offset += index % dimension.size * dimension.stride;
        index /= dimension.size;
    }
    offset + index * outermost.stride
}

fn decoded(configuration: &Configuration) -> BTreeSet<String> {
    let routes = configuration.routes.iter();
    let routes = routes.filter(|it| [it.from, it.to].iter().all(|it| it.1.wire == Wire::Dma));
    let routes = routes.flat_map(|route| {
        let [from, to] = [route.from, route.to].map(|(tile, port)| (tile, port.way, port.index));
        let circuit = route.packet_ids.is_empty().then_some(None);
        let ids = route.packet_ids.iter().copied().map(Some).chain(circuit);
        ids.map(move |id| (from, to, id))
    });
    let mut chains = Vec::new();
    for (&position, tile) in &configuration.tiles {
        let limits = position.kind().limits();
        let lock = |(number, value): (u8, i8)| {
            let (owner, id) = position.locate(number.into(), limits.locks as u64);
            let first = configuration.tiles[&owner].locks.get(&(id as u8));
            (
                (owner.address(0).into(), id),
                first.map_or(0, |&it| it.into()),
                value.into(),
            )
        };
        for &(way, index, push) in &tile.starts {
            let steps = tile.chain(push.descriptor).0.into_iter().map(|id| {
                let it = &tile.descriptors[&id];
                let (owner, address) = position.locate(it.address, limits.memory_bytes);
                Step {
                    memory: (owner.address(0).into(), address),
                    pattern: it.pattern.clone(),
                    packet_id: it.packet.map(|it| it.id),
                    locks: [it.acquire, it.release].map(|it| it.map(lock)),
                }
            });
            chains.push(((position, way, index), steps.collect()));
        }
    }
    inventory(routes, chains)
}

#[test]
#[ignore = "needs the corpus"]
fn designs_are_lowered_to_what_their_pdis_hold() {
    let (designs, mut agreed, mut different) = (corpus::entries("design"), 0, Vec::new());
    let mut rearranged = 0;
    for xclbin in corpus::entries("xclbin") {
        let is_its_design = |it: &&corpus::Entry| it.groups == xclbin.groups && it.groups != ["-"];
        let Some(design) = designs.iter().find(is_its_design) else {
            continue;
        };
        let file = std::fs::read(&xclbin.path).unwrap();
        let parsed = Xclbin::parse("it", &file).unwrap();
        if parsed.is_from_vitis() {
            continue;
        }
        let source = Arc::new(Source::read(&design.path).unwrap());
        let model = design::read(source, &Selection::default())
            .unwrap()
            .model
            .unwrap();
        let layout = Layout::lower(&model, Placement::default()).unwrap();
        let is_of_2024 = xclbin.fact("date").is_some_and(|it| it.starts_with("2024"));
        let ours = lowered(&layout, is_of_2024);
        let theirs = decoded(&Configuration::of_pdi(parsed.pdis(&file)[0]).unwrap());
        if ours == theirs {
            agreed += 1;
            rearranged += usize::from(ours != lowered(&layout, false));
            continue;
        }
        let only = [(&ours, &theirs), (&theirs, &ours)]
            .map(|(it, other)| Vec::from_iter(it.difference(other)));
        let counts = only.each_ref().map(Vec::len);
        let shown = only.map(|it| it[..it.len().min(4)].to_vec());
        different.push(format!(
            "{}: {counts:?} lines, ours first: {shown:#?}",
            design.path.display()
        ));
    }
    println!("{agreed} designs agree, {rearranged} of them with their joins in the form of 2024");
    assert!(
        agreed > 20 && different.is_empty(),
        "{}",
        different.join("\n")
    );
}
