//! What an NPU's session loads, and what it refuses.

use std::fs;
use std::time::Duration;

use npu_build::{
    Argument, Artifact, Chain, ErrorKind, Instruction, LoadOptions, Npu, Priority, Session, Target,
};

use super::{
    Rig, WORDS, build_sample, copying, edited, fails, npu, paired, ramp, rival, sample,
    sample_artifact, sample_code,
};
use crate::common::{Sandbox, data};
use crate::mock::{self, BOTH, CURRENT};

const SAMPLE: &str = "samples/passthrough_npu2/final.xclbin";

#[test]
fn a_built_artifact_takes_the_designs_names_and_only_its_own_instructions() {
    mock::on(&[CURRENT], |_| {
        let sandbox = Sandbox::new();
        build_sample(&sandbox, &sample_code());
        let artifact = Artifact::open(sandbox.path("build")).unwrap();
        let mut rig = Rig::new(npu(), &artifact);
        let names: Vec<_> = rig
            .program
            .parameters()
            .iter()
            .map(|it| it.name())
            .collect();
        assert_eq!(names, ["src", "dst"]);
        rig.works();
        let outcome = rig.program.run((&rig.input, &mut rig.output, &rig.input));
        fails(outcome, ErrorKind::Argument, &["1 argument too many"]);

        let other = sandbox.write("build/design.insts.bin", copying(1, 0).to_bytes());
        let outcome = Artifact::open_xclbin(sandbox.path("build/design.xclbin"), other);
        fails(outcome, ErrorKind::Invalid, &["design.insts.bin"]);
    });
}

#[test]
fn what_a_design_writes_beyond_its_arguments_is_a_trace_that_may_be_left_out() {
    mock::on(&[CURRENT], |_| {
        let sandbox = Sandbox::new();
        build_sample(&sandbox, &copying(0, 2));
        let artifact = Artifact::open(sandbox.path("build")).unwrap();
        let mut rig = Rig::new(npu(), &artifact);
        assert_eq!(rig.program.parameters()[2].elements(), 4 * WORDS);
        rig.start().wait().unwrap();
        let mut trace = rig.buffer();
        rig.program
            .run((&rig.input, &mut rig.output, &mut trace))
            .unwrap();
        assert_eq!(trace.read().unwrap(), ramp(0));
    });
}

#[test]
fn each_generation_runs_its_own_files_and_refuses_the_others() {
    mock::on(&["npu1", "npu1;6.14"], |_| {
        let npu1 = |file| data("samples/passthrough_npu1").join(file);
        let session = Session::open_path("/dev/accel/accel0").unwrap();
        assert!(session.fits("npu1".parse().unwrap()) && !session.fits("npu2".parse().unwrap()));
        fails(
            session.load(&sample_artifact()),
            ErrorKind::Invalid,
            &["8 columns", "has 5", "--device npu1"],
        );
        let mixed = Artifact::open_xclbin(npu1("final.xclbin"), sample("insts.bin")).unwrap();
        fails(
            session.load(&mixed),
            ErrorKind::Invalid,
            &["built for npu2", "--device npu1"],
        );
        let artifact = Artifact::open_xclbin(npu1("final.xclbin"), npu1("insts.bin")).unwrap();
        Rig::new(session, &artifact).works();
    });
}

#[test]
fn files_of_the_wrong_kind_are_named_for_what_they_are() {
    let swapped = Artifact::open_xclbin(sample("insts.bin"), sample("final.xclbin"));
    fails(swapped, ErrorKind::Invalid, &["insts.bin", "swapped"]);
    let xclbin = fs::read(sample("final.xclbin")).unwrap();
    fails(
        Artifact::from_xclbin_bytes(&xclbin, b"\x7fELF\x01"),
        ErrorKind::Invalid,
        &["the second file is damaged"],
    );
    let pointer = b"version https://git-lfs.github.com/spec/v1\n";
    fails(
        Artifact::from_xclbin_bytes(pointer, &[]),
        ErrorKind::Invalid,
        &["git lfs pull"],
    );
}

#[test]
fn control_code_that_does_not_fit_its_xclbin_is_refused() {
    mock::on(&[CURRENT], |_| {
        let session = npu();
        let outcome = session.load(&paired(SAMPLE, &copying(0, 5)));
        fails(
            outcome,
            ErrorKind::Invalid,
            &["uses 6 buffers, but the xclbin has 5"],
        );
        let outcome = session.load(&paired("samples/passthrough_npu1/final.xclbin", &{
            let mut wide = sample_code();
            wide.push(Instruction::Write {
                address: 6 << 25 | 2 << 20,
                value: 0,
            });
            wide
        }));
        fails(
            outcome,
            ErrorKind::Invalid,
            &["uses 7 columns, but the xclbin has 4"],
        );
        let mut full = sample_code();
        full.push(Instruction::LoadPdi {
            id: 1,
            bytes: 0,
            address: 0,
        });
        fails(
            session.load(&paired(SAMPLE, &full)),
            ErrorKind::Unsupported,
            &["full-ELF"],
        );
    });
}

#[test]
fn control_code_that_may_touch_anything_needs_the_callers_word() {
    mock::on(&[CURRENT], |_| {
        let mut rig = Rig::on_npu();
        let unpatched = edited(|it| (!matches!(it, Instruction::Patch { .. })).then_some(it));
        fails(
            rig.program.variant(unpatched),
            ErrorKind::Unsupported,
            &["at a fixed address"],
        );

        let mut obscure = sample_code();
        obscure.push(Instruction::Other {
            words: vec![0x82, 12, 0],
        });
        let artifact = paired(SAMPLE, &obscure);
        fails(
            rig.session.load(&artifact),
            ErrorKind::Unsupported,
            &["0x82", "trust_control_code"],
        );
        // SAFETY: the mock passes over that opcode.
        let trusting = unsafe { LoadOptions::new().trust_control_code() };
        rig.program = rig.session.load_with(&artifact, &trusting).unwrap();
        rig.works();
    });
}

#[test]
fn the_kernels_and_variants_of_an_xclbin_share_a_context() {
    mock::on(BOTH, |driver| {
        let session = npu();
        let artifact = paired("xclbins/two_kernels.xclbin", &sample_code());
        let load = |name| session.load_with(&artifact, &LoadOptions::new().kernel(name));
        fails(
            session.load(&artifact),
            ErrorKind::Usage,
            &["MLIR_AIE, SECOND"],
        );
        fails(load("SECON"), ErrorKind::Usage, &["did you mean `SECOND`?"]);
        let (first, second) = (load("MLIR_AIE").unwrap(), load("SECOND").unwrap());
        let backwards = second.variant(copying(1, 0)).unwrap();
        assert_eq!(driver.take_trace().matches("CREATE_HWCTX").count(), 1);

        let input = session.upload(&ramp(0)).unwrap();
        let [mut middle, mut output] = [0; 2].map(|_| session.alloc::<i32>(WORDS).unwrap());
        let mut chain = Chain::new();
        chain.push(&first, (&input, &mut middle)).unwrap();
        chain.push(&backwards, (&mut output, &middle)).unwrap();
        let stranger = chain.push(&session.load(&rival(1)).unwrap(), (&input, &mut middle));
        fails(stranger, ErrorKind::Argument, &["share a context"]);
        chain.run().unwrap();
        assert_eq!(output.read().unwrap(), ramp(0));
    });
}

/// Linux 6.14 and AMD's legacy driver drop a command with more than 7 buffers, unless it comes in a chain.
#[test]
fn a_kernel_takes_16_buffers_alone_and_in_a_long_chain() {
    mock::on(&[CURRENT, "6.14", "legacy"], |_| {
        let artifact = paired("xclbins/sixteen_buffers.xclbin", &copying(6, 15));
        let mut rig = Rig::new(npu(), &artifact);
        for steps in [1, 45] {
            rig.input.upload(0, &ramp(steps)).unwrap();
            let mut chain = Chain::new();
            for _ in 0..steps {
                let mut arguments: Vec<Argument> = (0..15).map(|_| (&rig.input).into()).collect();
                arguments.push((&mut rig.output).into());
                chain.push(&rig.program, arguments).unwrap();
            }
            chain.run().unwrap();
            assert_eq!(rig.output.read().unwrap(), ramp(steps));
        }
    });
}

#[test]
fn a_scalar_is_checked_and_passed_by_value() {
    mock::on(BOTH, |driver| {
        let artifact = paired("xclbins/eight_buffers.xclbin", &sample_code());
        let Rig {
            program,
            input,
            mut output,
            ..
        } = Rig::new(npu(), &artifact);
        program.run((&input, &mut output, -2)).unwrap();
        assert!(driver.take_trace().contains(" 0 0 fffffffe\n"));
        fails(
            program.run((&input, &mut output, 1_u64 << 32)),
            ErrorKind::Argument,
            &["does not fit"],
        );
        fails(
            program.run((&input, &mut output, 0.5)),
            ErrorKind::Argument,
            &["must be an integer"],
        );
    });
}

#[test]
fn hints_reach_the_driver() {
    mock::on(&[CURRENT, "6.14", "legacy"], |driver| {
        let session = npu();
        let hints = LoadOptions::new()
            .priority(Priority::Low)
            .work(1_500_000_000)
            .rate(30)
            .latency(Duration::from_millis(8));
        session.load_with(&sample_artifact(), &hints).unwrap();
        assert!(
            driver
                .take_trace()
                .contains("gops=2 fps=30 latency=8 priority=0x280")
        );
        let outcome = session.load_with(&sample_artifact(), &hints.work(u64::MAX));
        fails(outcome, ErrorKind::Run, &["more than the NPU can do"]);
    });
}

#[test]
fn the_simulator_stands_in_for_an_npu_only_when_asked_to() {
    mock::on(&[CURRENT], |driver| {
        assert_eq!(Session::auto().unwrap().npu(), Npu::list().first());
        driver.order("fail OPEN EACCES times 2");
        fails(Session::from_env(), ErrorKind::Unavailable, &["usermod"]);
        assert_eq!(Session::auto().unwrap().target(), Target::Simulator);
    });
}
