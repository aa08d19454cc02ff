//! Each ELF flow beside the real XRT.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use npu_build::{Argument, Artifact, Chain, ControlCode, Extra, LoadOptions, Session};
use object::{Object, ObjectSection};
use serde_json::json;

use super::{SAMPLE, essence, host, root, tool};
use crate::common::{Outcome, Sandbox, data};
use crate::mock::{self, CURRENT, Driver, Machine};
use crate::runtime::elf::file;
use crate::runtime::{WORDS, copying, sample_code};

/// Compiled once, and not by each test that starts again on the mock.
static HOST: LazyLock<PathBuf> = LazyLock::new(|| match Driver::here() {
    Some(_) => Path::new(env!("CARGO_TARGET_TMPDIR")).join("xrt-elf-host"),
    None => host::build(&root(), "elf_host.cc", "xrt-elf-host"),
});

/// The commands of a trace in order, and then its other calls. The heap's buffers lose their numbers
/// and sizes: XRT makes them at other times, and uploads its PDIs again for each run.
fn outline(trace: &str) -> Vec<String> {
    let unnumbered = |line: String| {
        let words = line.split(' ').map(|it| match it.strip_prefix("dev") {
            Some(rest) => format!(
                "dev{}",
                rest.trim_start_matches(|it: char| it.is_ascii_digit())
            ),
            None => it.into(),
        });
        Vec::from_iter(words).join(" ")
    };
    let lines = essence(trace).into_iter().map(unnumbered);
    let lines =
        lines.filter(|it| it.split(' ').nth(1) != Some("dev") && !it.starts_with("GET_INFO 8"));
    let is_command = |it: &String| {
        [" ", "EXEC", "TIMELINE"]
            .iter()
            .any(|start| it.starts_with(start))
    };
    let (mut commands, mut others): (Vec<_>, Vec<_>) = lines.partition(is_command);
    others.sort();
    commands.extend(others);
    commands
}

/// Runs `artifact` as elf_host.cc runs `elf`, and compares the traces.
fn compare(artifact: &Artifact, elf: PathBuf, kernel: &str, runs: usize, extra: Option<String>) {
    let host = &*HOST;
    mock::on(&[CURRENT], |driver| {
        let session = Session::open(0).unwrap();
        let program = session.load_with(artifact, &LoadOptions::new().kernel(kernel));
        let (program, input) = (program.unwrap(), session.alloc::<i32>(WORDS).unwrap());
        let mut outputs = Vec::from_iter((0..runs).map(|_| session.alloc::<i32>(WORDS).unwrap()));
        let word = extra.as_ref().and_then(|it| it.parse::<u32>().ok());
        let mut chain = Chain::new();
        for output in &mut outputs {
            let mut arguments = vec![Argument::from(&input), output.into()];
            arguments.extend(word.map(Argument::from));
            chain.push(&program, arguments).unwrap();
        }
        chain.run().unwrap();
        drop((session, program, input, outputs));
        let ours = outline(&driver.take_trace());

        let (machine, mut xrt) = (Machine::new("lenient"), Command::new(host));
        xrt.arg(elf).arg(kernel).arg(runs.to_string()).args(extra);
        Outcome::of(machine.host_traced(&mut xrt)).succeeds();
        let theirs = outline(&machine.take_trace());
        assert!(ours.iter().any(|it| it.contains("transfer share")));
        assert!(
            ours == theirs,
            "ours:\n{}\n\nXRT's:\n{}",
            ours.join("\n"),
            theirs.join("\n")
        );
    });
}

fn compare_full(name: &str, kernel: &str, runs: usize, word: Option<&str>) {
    let artifact = Artifact::open_elf(file(name)).unwrap();
    compare(&artifact, file(name), kernel, runs, word.map(Into::into));
}

fn compare_wrapped(runs: usize) {
    let (xclbin, elf) = (data(SAMPLE), file("insts.elf"));
    let artifact = Artifact::open_xclbin(&xclbin, &elf).unwrap();
    compare(
        &artifact,
        elf,
        "MLIR_AIE",
        runs,
        Some(xclbin.display().to_string()),
    );
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn a_full_elf_of_two_devices() {
    compare_full("halves.elf", "main:swap", 1, None);
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn a_chain_of_30_from_a_full_elf() {
    compare_full("halves.elf", "main:sequence", 30, None);
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn control_packets() {
    compare_full("packets.elf", "main:swap", 1, None);
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn a_scratchpad() {
    compare_full("window.elf", "main", 1, Some("40"));
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn instructions_in_an_elf() {
    compare_wrapped(1);
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn a_chain_of_instructions_in_an_elf() {
    compare_wrapped(3);
}

/// Designs of two widths, of which one uses its eighth buffer. Each comes with its code.
fn members(sandbox: &Sandbox) -> Vec<(Artifact, ControlCode)> {
    let mut narrow = sample_code().to_bytes();
    narrow[4] = 2;
    let members = [
        ("wide", "xclbins/eight_buffers.xclbin", copying(6, 7)),
        ("narrow", SAMPLE, ControlCode::parse(&narrow).unwrap()),
    ];
    let open = |(name, xclbin, code): (&str, _, ControlCode)| {
        let xclbin = sandbox.write(&format!("{name}.xclbin"), fs::read(data(xclbin)).unwrap());
        let insts = sandbox.write("insts.bin", code.to_bytes());
        (Artifact::open_xclbin(xclbin, insts).unwrap(), code)
    };
    members.map(open).into()
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn fused_designs() {
    let sandbox = Sandbox::new();
    let members = Vec::from_iter(members(&sandbox).into_iter().map(|it| it.0));
    let fused = Artifact::fuse("both", &members).unwrap().remove(1);
    let elf = sandbox.write("both.elf", fused.extra(Extra::FullElf).unwrap());
    compare(&fused, elf, "narrow", 2, None);
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn the_assembler_makes_the_same_file_of_fused_designs() {
    let sandbox = Sandbox::new();
    let (members, codes): (Vec<_>, Vec<_>) = members(&sandbox).into_iter().unzip();
    let fused = Artifact::fuse("both", &members).unwrap();
    let ours = fused[0].extra(Extra::FullElf).unwrap();
    let parsed = object::File::parse(ours).unwrap();
    let section = |name: &str| parsed.section_by_name(name).unwrap();

    let describe = |((id, (name, buffers)), code): ((u16, (&str, usize)), &ControlCode)| {
        // As aiecc writes it for a full ELF: with a load, and with plain offsets.
        let mut words = code.words().to_vec();
        for at in 0..words.len() - 11 {
            if words[at..at + 2] == [0x81, 48] {
                words[at + 10] &= !0x8000_0000;
            }
        }
        words.splice(4..4, [u32::from(id) << 16 | 8, 0, 0, 0]);
        (words[1], words[2], words[3]) = (0x108, words[2] + 1, words[3] + 16);
        let (code, pdi) = (format!("{id}.bin"), format!("{id}.pdi"));
        sandbox.write(&code, bytemuck::cast_slice(&words));
        sandbox.write(&pdi, section(&format!(".pdi.{id}")).data().unwrap());
        let argument = |it| json!({"name": format!("arg_{it}"), "type": "char *", "offset": format!("{:#x}", 8 * it)});
        json!({
            "name": name,
            "arguments": Vec::from_iter((0..buffers).map(argument)),
            "PDIs": [{"id": id, "PDI_file": pdi}],
            "instance": [{"id": "sequence", "TXN_ctrl_code_file": code}],
        })
    };
    let kernels = (1..)
        .zip([("wide", 8), ("narrow", 5)])
        .zip(&codes)
        .map(describe);
    sandbox.write(
        "config.json",
        json!({"xrt-kernels": Vec::from_iter(kernels)}).to_string(),
    );
    tool(
        &sandbox,
        "aiebu-asm",
        "-t aie2_config -j config.json -o theirs.elf",
    );

    let (mut theirs, (start, bytes)) = (
        sandbox.read("theirs.elf"),
        section(".note.xrt.UID").file_range().unwrap(),
    );
    let identity = (start + bytes - 16) as usize..(start + bytes) as usize;
    theirs[identity.clone()].copy_from_slice(&ours[identity]);
    assert!(ours == theirs);
}
