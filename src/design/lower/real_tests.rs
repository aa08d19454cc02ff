//! Our lowering against what the real `aie-opt` makes of other people's designs.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;

use super::{Layout, Placement};
use crate::arch::{LockUse, Memory, Slot};
use crate::design::respell::real_tests::{BEFORE, accepted, corpus, read};
use crate::design::{self, Model};
use crate::diagnostic::Source;

/// `None` if `aie-opt` refuses the design.
fn transformed(text: &str, pass: &str) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let program = std::path::PathBuf::from(std::env::var_os(BEFORE)?).join("bin/aie-opt");
    let output = Command::new(program)
        .arg(pass)
        .arg(file.path())
        .output()
        .unwrap();
    output
        .status
        .success()
        .then(|| String::from_utf8(output.stdout).unwrap())
}

fn model(text: &str) -> crate::Result<Model> {
    design::read(Arc::new(Source::new("design", text)), &Default::default())?.model
}

/// All that a layout puts on the array, as sorted lines that name nothing.
fn inventory(model: &Model) -> Vec<String> {
    let layout = Layout::lower(model, Placement::default()).unwrap();
    let tile = |it| model.tile_name(it);
    let buffers = (layout.buffers.iter())
        .filter_map(|it| Some(format!("{}: buffer of {}", tile(it.tile?), it.bytes)));
    // aiecc gives a shim's end two locks that nothing uses.
    let locks = layout
        .locks
        .iter()
        .filter(|it| model.tiles[it.tile].kind != crate::arch::TileKind::Shim);
    let locks = locks.map(|it| format!("{}: lock at {}", tile(it.tile), it.initial));
    let flows = layout
        .flows
        .iter()
        .map(|it| format!("{:?} -> {:?}", it.source, it.destination));
    let mut lines: Vec<_> = buffers.chain(locks).chain(flows).collect();

    // Buffers and locks are numbered as the channels come upon them, which shows who shares what.
    let (mut buffers, mut locks) = (Vec::new(), Vec::new());
    let table: BTreeMap<_, _> = layout.descriptors.iter().cloned().collect();
    let mut starts = layout.starts.clone();
    starts.sort_by_key(|it| it.channel);
    for start in starts {
        let (mut seen, mut next) = (Vec::new(), Some(start.first));
        while let Some(number) = next.filter(|it| !seen.contains(it)) {
            let descriptor = &table[&Slot {
                tile: start.channel.tile,
                number,
            }];
            let Memory::Tile(buffer) = descriptor.memory else {
                panic!("{descriptor:?}")
            };
            let lock_uses = [descriptor.acquire, descriptor.release].map(|it| {
                it.map(
                    |LockUse {
                         lock,
                         action,
                         value,
                     }| {
                        (
                            number_of(lock, &mut locks),
                            layout.locks[lock].initial,
                            action,
                            value,
                        )
                    },
                )
            });
            let memory = (
                number_of(buffer, &mut buffers),
                layout.buffers[buffer as usize].tile,
                descriptor.offset,
            );
            lines.push(format!(
                "{:?} {}: {memory:?} {:?} {lock_uses:?}",
                start.channel,
                seen.len(),
                descriptor.pattern
            ));
            seen.push(number);
            next = descriptor.next;
        }
        lines.push(format!(
            "{:?} runs {:?} times",
            start.channel,
            next.is_none().then_some(start.executions)
        ));
    }
    lines.sort();
    lines
}

pub(super) fn number_of<T: PartialEq>(item: T, known: &mut Vec<T>) -> usize {
    known.iter().position(|it| *it == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}

#[test]
#[ignore = "needs the corpus, and mlir-aie from before the `acquire` change"]
fn fifos_are_lowered_as_aie_opt_lowers_them() {
    let mut designs = corpus::entries("design");
    designs.retain(|it| it.fact("stage") == Some("source") && it.fact("objectfifos") != Some("0"));
    let own = walkdir::WalkDir::new(env!("CARGO_MANIFEST_DIR")).into_iter();
    let own = own
        .filter_entry(|it| it.file_name() != "target")
        .flatten()
        .map(|it| it.into_path());
    let own = own.filter(|it| it.extension().is_some_and(|it| it == "mlir"));

    let (mut agreed, mut different) = (0, Vec::new());
    for path in designs.into_iter().map(|it| it.path).chain(own) {
        let placed = accepted(BEFORE, &read(&path))
            .ok()
            .and_then(|it| transformed(it.text(), "--aie-place-tiles"));
        let lowered = placed
            .as_ref()
            .and_then(|it| transformed(it, "--aie-objectFifo-stateful-transform"));
        let models = placed
            .zip(lowered)
            .map(|(placed, lowered)| [model(&placed), model(&lowered)]);
        let Some([Ok(ours), Ok(theirs)]) = models else {
            let why = models.into_iter().flatten().find_map(Result::err);
            println!(
                "not compared: {}: {}",
                path.display(),
                why.as_ref().map_or("aie-opt refuses it", |it| it.message())
            );
            continue;
        };
        let (ours, theirs) = (inventory(&ours), inventory(&theirs));
        match ours
            .iter()
            .zip(&theirs)
            .find(|(ours, theirs)| ours != theirs)
        {
            None if ours.len() == theirs.len() => agreed += 1,
            first => different.push(format!("{}: {first:#?}", path.display())),
        }
    }
    println!("{agreed} designs agree");
    assert!(
        agreed > 100 && different.is_empty(),
        "{}",
        different.join("\n")
    );
}
