//! Our reading of control code beside that of XRT's disassembler.

use npu_build::{ControlCode, Instruction};
use object::{Object, ObjectSection};

use super::tool;
use crate::common::{Sandbox, data};
use crate::runtime::corpus;

/// The lines that `aiebu-dump` would print, with single spaces.
fn listing(instruction: Instruction) -> Vec<String> {
    let line = match instruction {
        Instruction::Write { address, value } => format!("WRITE @{address:#x}, {value:#x}"),
        Instruction::MaskWrite {
            address,
            value,
            mask,
        } => {
            format!("MASKWRITE @{address:#x}, {mask:#x}(), {value:#x}")
        }
        Instruction::BlockWrite {
            address, values, ..
        } => {
            let head = format!("BLOCKWRITE @{address:#x}, [{}]", values.len());
            let word = |(index, value)| format!("BLOCKWRITE.{index} {value:#x}");
            return [head]
                .into_iter()
                .chain(values.iter().enumerate().map(word))
                .collect();
        }
        Instruction::Patch {
            address,
            buffer,
            offset,
        } => {
            format!("CUSTOM_OP_DDR_PATCH @{address:#x}, #{buffer}, +{offset:#x}")
        }
        Instruction::Wait {
            column,
            row,
            columns,
            rows,
            sends,
            channel,
        } => {
            let way = if sends { "MM2S" } else { "S2MM" };
            format!("CUSTOM_OP_TCT R[{row}]+{rows}, C[{column}]+{columns}, #DMA_{way}, {channel}")
        }
        other => format!("{other:?}"),
    };
    vec![line]
}

#[track_caller]
fn agrees(name: &str, code: &ControlCode) {
    let sandbox = Sandbox::new();
    sandbox.write("insts.bin", code.to_bytes());
    tool(
        &sandbox,
        "aiebu-asm",
        "-t aie2txn -c insts.bin -o insts.elf",
    );
    // The assembler clears the addresses that XRT would patch, so the original is put back.
    let mut elf = sandbox.read("insts.elf");
    let section = object::File::parse(&*elf)
        .unwrap()
        .section_by_name(".ctrltext")
        .unwrap()
        .file_range();
    let (start, length) = section.unwrap();
    elf[start as usize..][..length as usize].copy_from_slice(&code.to_bytes());
    sandbox.write("insts.elf", elf);
    let dump = tool(&sandbox, "aiebu-dump", "-d insts.elf");
    let lines = dump
        .lines()
        .filter_map(|line| line.strip_prefix("XAIE_IO_"));
    let theirs: Vec<_> = lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let ours: Vec<_> = code.instructions().flat_map(listing).collect();
    assert_eq!(
        ours.iter().zip(&theirs).find(|(a, b)| a != b),
        None,
        "{name}"
    );
    assert_eq!(ours.len(), theirs.len(), "{name}");
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn the_samples_are_read_alike() {
    for name in [
        "passthrough_npu1",
        "passthrough_npu2",
        "eltwise_mul",
        "rtp_pipeline",
    ] {
        let bytes = std::fs::read(data(&format!("samples/{name}/insts.bin"))).unwrap();
        agrees(name, &ControlCode::parse(&bytes).unwrap());
    }
}

#[test]
#[ignore = "needs NPU_BUILD_XRT and NPU_BUILD_CORPUS"]
fn the_corpus_is_read_alike() {
    for (entry, code) in corpus::streams() {
        agrees(&entry.path_in_repo, &code);
    }
}
