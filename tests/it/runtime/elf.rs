//! Full ELFs, and instructions that are wrapped in an ELF.

use std::fs;
use std::path::PathBuf;

use npu_build::{
    Argument, Artifact, Buffer, Chain, ControlCode, ErrorKind, Instruction, LoadOptions, Program,
    Session,
};

use super::{Rig, WORDS, copying, fails, npu, ramp, sample, sample_artifact};
use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox, data};
use crate::mock::{self, BOTH, CURRENT, Machine};

pub fn file(name: &str) -> PathBuf {
    data("samples/elf").join(name)
}

fn bare(name: &str) -> Artifact {
    Artifact::open_elf(file(name)).unwrap()
}

/// The samples, and doubles of the tools whose full ELF is the sample `elf`.
pub fn with_tools(elf: &str) -> (Sandbox, Doubles) {
    let sandbox = Sandbox::new();
    sandbox.copy(&file(""));
    let tools = Doubles::new(&sandbox);
    let copy = format!(
        "for it in *.elf; do [ ! -f \"$it\" ] || cp '{}' \"$it\"; done",
        file(elf).display()
    );
    tools.after("aiecc", &copy);
    (sandbox, tools)
}

pub fn swapped() -> Vec<i32> {
    [&ramp(0)[WORDS / 2..], &ramp(0)[..WORDS / 2]].concat()
}

fn load(session: &Session, artifact: &Artifact, kernel: &str) -> Program {
    let options = LoadOptions::new().kernel(kernel);
    session.load_with(artifact, &options).unwrap()
}

fn names(program: &Program) -> Vec<&str> {
    program.parameters().iter().map(|it| it.name()).collect()
}

fn count(trace: &str, call: &str) -> usize {
    trace.matches(call).count()
}

/// The packets of a trace, which name the copy of the control code that each runs.
fn packets(trace: &str) -> Vec<&str> {
    trace.lines().filter(|it| it.starts_with(' ')).collect()
}

#[test]
fn a_full_elf_runs_on_every_driver_that_can() {
    mock::on(&[CURRENT, "minor 6", "legacy", "iova"], |_| {
        for name in ["halves.elf", "packets.elf"] {
            let mut rig = Rig::new(npu(), &bare(name));
            assert_eq!(names(&rig.program), ["bo0", "bo1"]);
            rig.works();
            rig.works();
        }
    });
}

#[test]
fn a_machine_that_cannot_is_told_what_it_needs() {
    mock::on(&["6.14", "minor 5", "old-firmware", "npu1"], |_| {
        let needs = match &*std::env::var("NPU_MOCK").unwrap() {
            "old-firmware" => ["firmware 1.1 or later", "has firmware 1.0.0.63"],
            "npu1" => ["needs an npu2", "has an npu1"],
            _ => ["version 0.6", "Linux 7.0"],
        };
        let outcome = npu().load(&bare("halves.elf"));
        fails(outcome, ErrorKind::Unavailable, &needs);
    });
}

#[test]
fn the_sequences_of_an_elf_share_a_context_and_their_pdis() {
    mock::on(&[CURRENT], |driver| {
        let mut rig = Rig::new(npu(), &bare("halves.elf"));
        let (swap, mut last) = (
            load(&rig.session, &bare("halves.elf"), "main:swap"),
            rig.buffer(),
        );
        let mut chain = Chain::new();
        chain
            .push(&rig.program, (&rig.input, &mut rig.output))
            .unwrap();
        chain.push(&swap, (&rig.output, &mut last)).unwrap();
        chain.run().unwrap();
        assert_eq!(last.read().unwrap(), swapped());
        let trace = driver.take_trace();
        // Two PDIs, and a copy of each sequence.
        let calls = ["CREATE_HWCTX", "CONFIG_HWCTX", "CREATE_BO dev", "EXEC_CMD"];
        assert_eq!(calls.map(|it| count(&trace, it)), [1, 0, 4, 1]);

        for (kernel, texts) in [
            (
                "main:swp",
                ["no kernel `main:swp`", "did you mean `main:swap`?"],
            ),
            ("low", ["several sequences in `low`", "low:cross"]),
        ] {
            let options = LoadOptions::new().kernel(kernel);
            fails(
                rig.session.load_with(&bare("halves.elf"), &options),
                ErrorKind::Usage,
                &texts,
            );
        }
    });
}

#[test]
fn a_record_gives_each_sequence_its_own_names() {
    mock::on(&[CURRENT], |_| {
        let (sandbox, tools) = with_tools("halves.elf");
        tools.run(&sandbox, ["halves.mlir"]).succeeds();
        let (elf, session) = (sandbox.path("build/halves.elf"), npu());
        let mut rig = Rig::new(session, &Artifact::open_elf(elf).unwrap());
        assert_eq!(names(&rig.program), ["src", "dst"]);
        rig.works();
        let recorded = Artifact::open(sandbox.path("build")).unwrap();
        assert_eq!(
            names(&load(&rig.session, &recorded, "main:swap")),
            ["given", "swapped"]
        );
    });
}

#[test]
fn arguments_are_checked_against_the_code_across_its_loads() {
    mock::on(&[CURRENT], |_| {
        for name in ["halves.elf", "packets.elf"] {
            let mut rig = Rig::new(npu(), &bare(name));
            let short = rig.program.run((&rig.input, rig.output.slice_mut(1..)));
            fails(
                short,
                ErrorKind::Argument,
                &["has 4092 bytes, but the run reaches 4096"],
            );
            let read_only = rig.program.run((&rig.input, &rig.output));
            fails(read_only, ErrorKind::Argument, &["is written by the run"]);
        }
        let rig = Rig::new(npu(), &bare("halves.elf"));
        let own = rig.program.control_code().unwrap();
        let with = |more: &[Instruction]| {
            let mut code = own.clone();
            code.extend(more.iter().cloned());
            rig.program.variant(code)
        };
        let load = |id| Instruction::LoadPdi {
            id,
            bytes: 0,
            address: 0,
        };
        let start = Instruction::Write {
            address: 0x1d204,
            value: 1,
        };
        fails(
            with(&[load(2), start]),
            ErrorKind::Unsupported,
            &["since it loaded a PDI"],
        );
        fails(with(&[load(9)]), ErrorKind::Invalid, &["PDI 9"]);
        let again = Instruction::Patch {
            address: 0x201_d004,
            buffer: 0,
            offset: 0,
        };
        fails(
            with(&[again]),
            ErrorKind::Unsupported,
            &["an ELF cannot hold"],
        );
    });
}

#[test]
fn runs_in_flight_have_a_copy_each_and_a_repeat_makes_none() {
    mock::on(&[CURRENT], |driver| {
        let rig = Rig::new(npu(), &bare("halves.elf"));
        let mut outputs = [0; 12].map(|_| rig.buffer());
        driver.take_trace();
        let mut traces = Vec::new();
        for _ in 0..2 {
            let start = |it: &mut Buffer<i32>| rig.program.start((&rig.input, it)).unwrap();
            let runs = outputs.each_mut().map(start);
            runs.into_iter().for_each(|it| _ = it.wait().unwrap());
            traces.push(driver.take_trace());
        }
        assert!(outputs.iter().all(|it| it.read().unwrap() == ramp(0)));
        assert_eq!(count(&traces[0], "CREATE_BO dev"), 12);
        assert_eq!(count(&traces[1], "CREATE_BO"), 0);
        assert_eq!(packets(&traces[0]), packets(&traces[1]));
    });
}

#[test]
fn a_chain_that_runs_again_makes_no_copies() {
    mock::on(&[CURRENT], |driver| {
        let rig = Rig::new(npu(), &bare("halves.elf"));
        // It has more steps than a program keeps idle copies for.
        let (mut outputs, mut chain) =
            (rig.session.alloc::<i32>(300 + WORDS).unwrap(), Chain::new());
        for first in 0..300 {
            chain
                .push(&rig.program, (&rig.input, outputs.slice_mut(first..)))
                .unwrap();
        }
        let traces = [0; 2].map(|_| {
            chain.run_with(()).unwrap();
            driver.take_trace()
        });
        assert_eq!(packets(&traces[0]), packets(&traces[1]));
        assert_eq!(count(&traces[1], "CREATE_BO dev"), 0);
        assert_eq!(outputs.read().unwrap()[299..][..WORDS], ramp(0));
    });
}

#[test]
fn a_long_chain_takes_turns_in_a_small_heap_and_gives_its_room_back() {
    // Of the largest heap, 16 blocks are left: 4 for the context, 2 for the PDIs and 10 for copies.
    let orders = format!("heap-used {};untraced", (512 << 20) - 16 * (32 << 10));
    mock::on(&[&orders], |_| {
        let mut rig = Rig::new(npu(), &bare("halves.elf"));
        let (mut outputs, mut chain) = ([0; 60].map(|_| rig.buffer()), Chain::new());
        for output in &mut outputs {
            chain.push(&rig.program, (&rig.input, output)).unwrap();
        }
        chain.run().unwrap();
        assert!(outputs.iter().all(|it| it.read().unwrap() == ramp(0)));
        let mut other = Rig::new(rig.session.clone(), &sample_artifact());
        other.works();
        rig.works();
    });
}

#[test]
fn a_scratchpad_parameter_is_a_scalar_whose_reach_is_checked() {
    mock::on(&[CURRENT], |driver| {
        let (sandbox, tools) = with_tools("window.elf");
        tools.run(&sandbox, ["window.mlir"]).succeeds();
        let recorded = Artifact::open(sandbox.path("build")).unwrap();
        for (artifact, name) in [(bare("window.elf"), "scratchpad0"), (recorded, "first")] {
            let mut rig = Rig::new(npu(), &artifact);
            assert_eq!(names(&rig.program)[2..], [name]);
            let start = |output: &mut Buffer<i32>, first: i32| {
                let first = Argument::named(name, first);
                rig.program
                    .start([(&rig.input).into(), output.into(), first])
            };
            driver.take_trace();
            for first in [0, 40, 768] {
                start(&mut rig.output, first).unwrap().wait().unwrap();
                assert_eq!(rig.output.read().unwrap()[..256], ramp(first)[..256]);
            }
            // One copy and its scratchpad serve them all.
            assert_eq!(count(&driver.take_trace(), "CREATE_BO dev"), 2);
            let runs = [1, 2].map(|first| start(&mut rig.output, first).unwrap());
            runs.into_iter().for_each(|it| _ = it.wait().unwrap());
            assert_eq!(rig.output.read().unwrap()[0], 2);

            fails(
                start(&mut rig.output, 769),
                ErrorKind::Argument,
                &["has 4096 bytes", "reaches 4100"],
            );
            fails(
                start(&mut rig.output, -1),
                ErrorKind::Argument,
                &["negative"],
            );
        }
    });
}

#[test]
fn a_scratchpad_parameter_may_set_a_length() {
    mock::on(&[CURRENT], |_| {
        let mut rig = Rig::new(npu(), &bare("window.elf"));
        let own = rig.program.control_code().unwrap();
        let mut code = own.emptied();
        // Both transfers are empty, and the parameter adds four words to each.
        for mut instruction in own.instructions() {
            match &mut instruction {
                Instruction::BlockWrite { values, .. } => values[0] = 0,
                Instruction::Update { .. } => continue,
                _ => {}
            }
            code.push(instruction.clone());
            if let Instruction::Patch { address, .. } = instruction {
                let address = address - 4;
                code.push(Instruction::Update {
                    address,
                    word: 0,
                    function: 0,
                    operand: 4,
                });
            }
        }
        let program = rig.program.variant(code).unwrap();
        program.run((&rig.input, &mut rig.output, 2)).unwrap();
        assert_eq!(rig.output.read().unwrap()[6..10], [6, 7, 0, 0]);
        let outcome = program.run((&rig.input, &mut rig.output, 257));
        fails(outcome, ErrorKind::Argument, &["reaches 4112"]);
        let outcome = program.run((&rig.input, &rig.output, 1));
        fails(outcome, ErrorKind::Argument, &["is written by the run"]);
    });
}

#[test]
fn wrapped_instructions_run_and_chain_with_plain_ones() {
    mock::on(BOTH, |driver| {
        let wrapped = Artifact::open_xclbin(sample("final.xclbin"), file("insts.elf")).unwrap();
        let mut rig = Rig::new(npu(), &wrapped);
        let plain = fs::read(sample("insts.bin")).unwrap();
        assert_eq!(
            rig.program.control_code(),
            Some(&ControlCode::parse(&plain).unwrap())
        );
        rig.works();
        assert!(driver.take_trace().contains("3a007001 1 dev"));

        let programs = [
            rig.session.load(&sample_artifact()).unwrap(),
            rig.program.variant(copying(1, 0)).unwrap(),
        ];
        let ([mut second, mut third], mut chain) = ([rig.buffer(), rig.buffer()], Chain::new());
        chain
            .push(&programs[0], (&rig.output, &mut second))
            .unwrap();
        chain.push(&programs[1], (&mut third, &second)).unwrap();
        chain.run().unwrap();
        assert_eq!(third.read().unwrap(), ramp(1));
    });
}

#[test]
fn a_hang_in_a_chain_names_its_step_and_the_program_runs_again() {
    mock::on(&[CURRENT], |driver| {
        let mut rig = Rig::new(npu(), &bare("halves.elf"));
        let (mut outputs, mut chain) = ([0; 3].map(|_| rig.buffer()), Chain::new());
        for output in &mut outputs {
            chain.push(&rig.program, (&rig.input, output)).unwrap();
        }
        driver.order("end timeout at 1");
        fails(chain.run(), ErrorKind::Timeout, &["step 1 of a chain of 3"]);
        rig.works();
    });
}

#[test]
fn an_elf_of_the_wrong_kind_is_named_for_what_it_is() {
    let outcome = Artifact::open_elf(file("insts.elf"));
    fails(
        outcome,
        ErrorKind::Invalid,
        &["insts.elf` is not a full ELF", "after the xclbin"],
    );
    let outcome = Artifact::open_xclbin(sample("final.xclbin"), file("halves.elf"));
    fails(outcome, ErrorKind::Invalid, &["a full ELF is given alone"]);
    let outcome = Artifact::open_elf("/bin/sh");
    fails(
        outcome,
        ErrorKind::Invalid,
        &["has no control code for an NPU"],
    );
    let outcome = Artifact::open_elf(sample("final.xclbin"));
    fails(outcome, ErrorKind::Invalid, &["it is an xclbin"]);
}

#[test]
fn a_damaged_elf_is_refused_or_stays_within_its_buffers() {
    mock::on(&["untraced;idle"], |_| {
        let (whole, session) = (fs::read(file("window.elf")).unwrap(), npu());
        for length in (0..whole.len()).step_by(7) {
            assert!(Artifact::from_elf_bytes(&whole[..length]).is_err());
        }
        let mut refusals = Vec::new();
        for index in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[index] ^= 1 << (index % 8);
            let outcome = Artifact::from_elf_bytes(&bytes).and_then(|it| session.load(&it));
            refusals.extend(outcome.err().map(|it| it.message().to_owned()));
        }
        for text in [
            "is damaged",
            "differs from its control code's patches",
            "a relocation of type",
        ] {
            assert!(refusals.iter().any(|it| it.contains(text)), "{text}");
        }
    });
}

#[test]
fn the_command_line_refuses_what_built_files_cannot_follow() {
    let (machine, sandbox) = (Machine::new(CURRENT), Sandbox::new());
    sandbox.copy(&file(""));
    sandbox.copy(&sample(""));
    for (words, status, cause) in [
        (
            "final.xclbin insts.bin --sequence swap",
            2,
            "with one sequence",
        ),
        ("final.xclbin insts.bin -- --rows 4", 2, "no script runs"),
        ("final.xclbin insts.bin missing.cc", 1, "missing.cc"),
        ("final.xclbin insts.bin --device npu1", 2, "built, for npu2"),
        (
            "halves.elf --sequence swap --xclbin-kernel main:sequence",
            2,
            "in one way only",
        ),
        ("halves.elf insts.bin", 2, "data, not a kernel"),
        ("halves.elf --insts insts.bin", 2, "does not load `halves`"),
    ] {
        let mut command = sandbox.command(["run"]);
        let outcome = Outcome::of(machine.host(command.args(words.split(' '))));
        outcome.exits(status).mentions(&[cause]);
    }
}

#[test]
fn the_command_line_runs_and_describes_them() {
    let (machine, sandbox) = (Machine::new(CURRENT), Sandbox::new());
    sandbox.copy(&file(""));
    sandbox.copy(&sample(""));
    sandbox.write("ramp.bin", bytemuck::cast_slice(&ramp(0)));
    sandbox.write("swapped.bin", bytemuck::cast_slice(&swapped()));
    sandbox.write("window.bin", bytemuck::cast_slice(&ramp(9)[..256]));
    for words in [
        "halves.elf --expect 1=ramp.bin",
        "packets.elf --xclbin-kernel main:swap --expect 1=swapped.bin",
        "halves.elf --sequence swap --expect 1=swapped.bin",
        "final.xclbin insts.elf --expect 1=ramp.bin",
    ] {
        let mut command = sandbox.command(["run", "--in", "0=ramp.bin"]);
        Outcome::of(machine.host(command.args(words.split(' '))))
            .succeeds()
            .mentions(&["on the NPU"]);
    }
    let words = "run window.elf --in 0=ramp.bin --arg scratchpad0=9 --expect 1=window.bin";
    Outcome::of(machine.host(&mut sandbox.command(words.split(' ')))).succeeds();

    let inspect = |words: &str| {
        sandbox
            .run(["inspect"].into_iter().chain(words.split(' ')))
            .succeeds()
    };
    inspect("packets.elf").mentions(&[
        "full ELF, 8 columns",
        "kernel main:swap",
        "bytes of control packets",
    ]);
    inspect("insts.elf").mentions(&["for use with an xclbin", "argument 1: out, 4096 bytes"]);
    let report = inspect("window.elf --json").json();
    assert_eq!(report["kernels"][0]["scratchpad_words"], 1);
    assert_eq!(
        report["kernels"][0]["insts"]["unbounded"],
        serde_json::Value::Null
    );
}
