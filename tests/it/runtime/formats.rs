//! Control code and xclbins, as written by hand or damaged.

use std::fs;

use fastrand::Rng;
use npu_build::{Artifact, ControlCode, ErrorKind, Instruction, Session};

use super::{fails, sample, sample_code};
use crate::mock::{self, CURRENT};

fn random_instruction(random: &mut Rng) -> Instruction {
    let [address, value, mask] = [0; 3].map(|_| random.u32(..));
    let [column, row, columns, rows] = value.to_le_bytes();
    match random.u8(..11) {
        0 => Instruction::Write { address, value },
        1 => Instruction::MaskWrite {
            address,
            value,
            mask,
        },
        2 => Instruction::MaskPoll {
            address,
            value,
            mask,
        },
        3 => Instruction::BlockWrite {
            address,
            values: vec![value; random.usize(..9)],
        },
        4 => Instruction::Patch {
            address,
            buffer: mask,
            offset: value,
        },
        5 => Instruction::Wait {
            column,
            row,
            columns,
            rows,
            sends: random.bool(),
            channel: random.u8(..),
        },
        6 => Instruction::Preempt { level: row },
        7 => Instruction::LoadPdi {
            id: random.u16(..),
            bytes: value,
            address: random.u64(..),
        },
        8 => Instruction::Other {
            words: vec![0x84, 12, value],
        },
        9 => Instruction::RecordTimer { id: value },
        _ => Instruction::NoOperation,
    }
}

#[test]
fn what_is_built_reads_back_in_both_versions() {
    let mut random = Rng::with_seed(1);
    let compact = ControlCode::parse(b"06030001\n00000104\n00000000\n00000010\n").unwrap();
    assert_eq!(compact.version(), (1, 0));
    for mut code in [ControlCode::new("npu2".parse().unwrap()), compact] {
        let instructions: Vec<_> = (0..500).map(|_| random_instruction(&mut random)).collect();
        code.extend(instructions.clone());
        let read = ControlCode::parse(&code.to_bytes()).unwrap();
        assert_eq!(read.instructions().collect::<Vec<_>>(), instructions);
    }
}

#[test]
fn the_builder_writes_what_aiecc_wrote() {
    let mut code = ControlCode::new("npu2".parse().unwrap());
    code.extend(sample_code().instructions());
    assert_eq!(code.to_bytes(), fs::read(sample("insts.bin")).unwrap());
}

#[test]
fn hexadecimal_text_is_read_as_people_save_it() {
    let code = sample_code();
    let text: String = code
        .words()
        .iter()
        .map(|word| format!("{word:08X}\r\n"))
        .collect();
    assert_eq!(
        ControlCode::parse(format!("\u{feff}{text}\r\n").as_bytes()).unwrap(),
        code
    );
    fails(
        ControlCode::parse(text.replacen('\n', "\noops\n", 1).as_bytes()),
        ErrorKind::Invalid,
        &["line 2"],
    );
    fails(
        ControlCode::parse(b"00000011\n01000405\n"),
        ErrorKind::Unsupported,
        &["before the transaction"],
    );
}

#[test]
fn damaged_files_load_or_are_refused_without_a_panic_or_a_leak() {
    mock::on(&[CURRENT], |_| {
        let (session, mut random) = (Session::open(0).unwrap(), Rng::with_seed(2));
        let whole = ["final.xclbin", "insts.bin"].map(|file| fs::read(sample(file)).unwrap());
        let mut refusals = 0;
        for round in 0..2000 {
            let mut files = whole.clone();
            let file = &mut files[round % 2];
            for _ in 0..random.usize(1..20) {
                let place = random.usize(..file.len());
                file[place] = random
                    .choice([0, 1, 0x7f, 0x80, 0xff, place as u8])
                    .unwrap();
            }
            if round % 11 == 0 {
                file.truncate(random.usize(..file.len()));
            }
            let artifact = Artifact::from_xclbin_bytes(&files[0], &files[1]);
            refusals += usize::from(artifact.and_then(|it| session.load(&it)).is_err());
        }
        assert!((500..1900).contains(&refusals), "{refusals} refusals");
    });
}
