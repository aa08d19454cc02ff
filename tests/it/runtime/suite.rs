//! What holds on every device: each test runs on both mock drivers and on the simulator.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::thread::{self, Thread};
use std::time::Duration;

use npu_build::{
    Argument, Chain, Design, Direction, ErrorKind, Session, SimulatorOptions, Target, Toolchain,
    bf16,
};

use super::footprints::a_variant_cannot_rely_on_an_earlier_runs_descriptors;
use super::hosts::a_forked_child_is_refused_and_leaves_its_parent_alone;
use super::{Rig, WORDS, copying, fails, ramp, sample, sample_code};
use crate::common::Sandbox;
use crate::mock;

macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {
        mod npu {
            $(#[test]
            fn $test() {
                super::mock::on(super::mock::BOTH, |_| super::$test(super::Rig::on_npu()));
            })*
        }
        mod simulator {
            $(#[test]
            fn $test() {
                super::$test(super::simulated());
            })*
        }
    };
}

on_every_device!(
    buffers_start_as_zeros_and_are_written_in_place,
    parts_of_a_buffer_are_uploaded_and_downloaded,
    any_element_type_will_do,
    one_buffer_holds_several_arguments,
    arguments_go_by_name,
    unfit_arguments_are_refused,
    started_runs_keep_their_order,
    a_run_is_a_future,
    a_chain_passes_its_data_on,
    a_chain_runs_again_but_never_under_a_slice,
    chains_in_conflict_take_turns,
    a_forgotten_run_still_guards_its_buffers,
    a_variant_runs_other_control_code,
    patches_apply_to_later_runs,
    everything_outlives_its_session,
    timings_count_the_runs,
    a_variant_cannot_rely_on_an_earlier_runs_descriptors,
    a_forked_child_is_refused_and_leaves_its_parent_alone,
);

fn simulated() -> Rig {
    simulated_with(SimulatorOptions::new())
}

fn simulated_with(options: SimulatorOptions) -> Rig {
    Rig::new(Session::simulator_with(options), &simulator_build())
}

fn simulator_build() -> npu_build::Artifact {
    let (sandbox, design) = (Sandbox::new(), Design::open(sample("design.mlir")).unwrap());
    let toolchain = Toolchain::from_env().cache_dir(sandbox.outside("cache"));
    toolchain.build(&design, Target::Simulator).unwrap()
}

#[test]
fn the_simulator_takes_a_seed_a_worker_and_keeps_a_timeline_on_request() {
    let options = SimulatorOptions::new().schedule_seed(3).timeline(true);
    let mut rig = simulated_with(options.worker(env!("CARGO_BIN_EXE_npu-build")));
    rig.works();
    let timeline = rig.program.timeline().unwrap();
    assert!(timeline.contains("traceEvents"), "{timeline}");
    assert_eq!(simulated().program.timeline(), None);
}

fn buffers_start_as_zeros_and_are_written_in_place(mut rig: Rig) {
    assert_eq!(rig.output.read().unwrap(), [0; WORDS]);
    rig.input.write().unwrap().fill(-7);
    rig.start().wait().unwrap();
    assert_eq!(rig.output.read().unwrap(), [-7; WORDS]);
    assert!(
        rig.session
            .alloc::<u8>(0)
            .unwrap()
            .read()
            .unwrap()
            .is_empty()
    );
    fails(
        rig.session.alloc::<u64>(usize::MAX),
        ErrorKind::Argument,
        &["cannot hold"],
    );
}

fn parts_of_a_buffer_are_uploaded_and_downloaded(mut rig: Rig) {
    rig.input.upload(101, &[-1, -2]).unwrap();
    rig.start().wait().unwrap();
    let mut part = [0; 4];
    rig.output.download(100, &mut part).unwrap();
    assert_eq!(part, [100, -1, -2, 103]);
    fails(
        rig.output.download(WORDS - 3, &mut part),
        ErrorKind::Argument,
        &["do not fit"],
    );
    fails(
        rig.input.upload(usize::MAX, &part),
        ErrorKind::Argument,
        &["do not fit"],
    );
}

fn any_element_type_will_do(rig: Rig) {
    let values: Vec<_> = (0..2 * WORDS).map(|it| bf16::from_f32(it as f32)).collect();
    let input = rig.session.upload(&values).unwrap();
    let mut output = rig.session.alloc::<bf16>(values.len()).unwrap();
    rig.program.run((&input, &mut output)).unwrap();
    assert_eq!(output.read().unwrap(), values);
}

fn one_buffer_holds_several_arguments(rig: Rig) {
    let mut both = rig.session.alloc::<i32>(16 + 2 * WORDS).unwrap();
    both.upload(16, &ramp(5)).unwrap();
    rig.program
        .run(both.slice_mut(16..).split_at(WORDS))
        .unwrap();
    assert_eq!(
        both.read().unwrap(),
        [vec![0; 16], ramp(5), ramp(5)].concat()
    );
}

fn arguments_go_by_name(mut rig: Rig) {
    let [source, sink] = rig.program.parameters() else {
        panic!("{:?}", rig.program);
    };
    assert_eq!(
        (source.direction(), sink.direction()),
        (Direction::In, Direction::Out)
    );
    let output = Argument::named(sink.name(), &mut rig.output);
    rig.program.run((output, &rig.input)).unwrap();
    assert_eq!(rig.output.read().unwrap(), ramp(0));

    let typo = format!("{}x", sink.name());
    let outcome = rig
        .program
        .run((&rig.input, Argument::named(&typo, &mut rig.output)));
    fails(outcome, ErrorKind::Argument, &[&typo, "did you mean"]);
    let twice = [0, 1].map(|_| Argument::named(source.name(), &rig.input));
    fails(
        rig.program.run(twice),
        ErrorKind::Argument,
        &["given twice"],
    );
}

fn unfit_arguments_are_refused(mut rig: Rig) {
    let Rig {
        session,
        program,
        input,
        output,
    } = &mut rig;
    let refused = |outcome, text| fails(outcome, ErrorKind::Argument, &[text, "the program takes"]);
    let input = &*input;
    refused(program.run((input,)), "is missing");
    refused(program.run((input, &mut *output, 7)), "1 argument too many");
    refused(program.run((input, 7)), "must be a buffer");
    refused(program.run((&mut *output, input)), "was passed as an input");
    refused(
        program.run((input.slice(1..), &mut *output)),
        "has 4092 bytes, but the run reaches 4096",
    );
    let bytes = session.alloc::<u8>(8 * WORDS).unwrap();
    refused(
        program.run((bytes.slice(2..), &mut *output)),
        "multiple of 4",
    );
    let foreign = Session::simulator().alloc::<i32>(WORDS).unwrap();
    refused(program.run((&foreign, &mut *output)), "another session");
    assert_eq!(program.timings().runs, 0);
    rig.works();
}

fn started_runs_keep_their_order(rig: Rig) {
    let mut buffers = vec![rig.session.upload(&ramp(3)).unwrap()];
    let mut runs = Vec::new();
    for index in 0..50 {
        let mut next = rig.buffer();
        runs.push(rig.program.start((&buffers[index], &mut next)).unwrap());
        buffers.push(next);
    }
    runs.pop().unwrap().wait().unwrap();
    assert!(runs.iter().all(|run| run.is_finished()));
    assert_eq!(buffers[50].read().unwrap(), ramp(3));
    for run in runs {
        run.wait().unwrap();
    }
}

/// The least that an executor can be.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Arc::new(Unpark(thread::current())).into());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

fn a_run_is_a_future(mut rig: Rig) {
    let run = rig.start();
    thread::spawn(|| block_on(run)).join().unwrap().unwrap();
    assert_eq!(rig.output.read().unwrap(), ramp(0));
}

fn a_chain_passes_its_data_on(rig: Rig) {
    let (mut chain, mut last) = (Chain::new(), rig.session.upload(&ramp(9)).unwrap());
    for _ in 0..30 {
        let mut next = rig.buffer();
        chain.push(&rig.program, (&last, &mut next)).unwrap();
        last = next;
    }
    chain.run().unwrap();
    assert_eq!(last.read().unwrap(), ramp(9));
    fails(Chain::new().run(), ErrorKind::Argument, &["no steps"]);
}

fn a_chain_runs_again_but_never_under_a_slice(mut rig: Rig) {
    let (mut chain, mut copy) = (Chain::new(), vec![0; WORDS]);
    chain
        .push(&rig.program, (&rig.input, &mut rig.output))
        .unwrap();
    for first in 1..3 {
        rig.input.upload(0, &ramp(first)).unwrap();
        chain.run_with(()).unwrap();
        rig.output.download(0, &mut copy).unwrap();
        assert_eq!(copy, ramp(first));
    }

    let (input, output) = (rig.input.write().unwrap(), rig.output.read().unwrap());
    let texts = ["may still have a slice", "run_with"];
    fails(chain.run_with(()), ErrorKind::Usage, &texts);
    input.copy_from_slice(&ramp(5));
    fails(
        chain.run_with((&rig.input, &rig.output)),
        ErrorKind::Usage,
        &texts,
    );
    assert_eq!(output, ramp(2));
    let input = rig.input.read().unwrap();
    chain.run_with((&mut rig.output,)).unwrap();
    assert_eq!(rig.output.read().unwrap(), input);

    drop(rig);
    chain.run().unwrap();
}

fn chains_in_conflict_take_turns(mut rig: Rig) {
    rig.works();
    let other = match rig.session.target() {
        Target::Npu => rig.session.load(&super::rival(1)).unwrap(),
        _ => rig.session.load(&simulator_build()).unwrap(),
    };
    let mut chains = [Chain::new(), Chain::new()];
    chains[0]
        .push(&rig.program, (&rig.input, &mut rig.output))
        .unwrap();
    chains[1]
        .push(&other, (&rig.output, &mut rig.input))
        .unwrap();
    thread::scope(|scope| {
        for chain in &chains {
            scope.spawn(move || (0..100).for_each(|_| drop(chain.run_with(()).unwrap())));
        }
    });
    assert_eq!(rig.input.read().unwrap(), ramp(1));
}

fn a_forgotten_run_still_guards_its_buffers(mut rig: Rig) {
    super::in_flight::forget(rig.start());
    rig.input.write().unwrap().fill(-1);
    assert_eq!(rig.output.read().unwrap(), ramp(0));
}

fn a_variant_runs_other_control_code(mut rig: Rig) {
    let backwards = rig.program.variant(copying(1, 0)).unwrap();
    backwards.run((&mut rig.output, &rig.input)).unwrap();
    assert_eq!(rig.output.read().unwrap(), ramp(0));
    let outcome = backwards.run((&rig.input, &mut rig.output));
    fails(outcome, ErrorKind::Argument, &["was passed as an input"]);
    rig.works();
}

fn patches_apply_to_later_runs(mut rig: Rig) {
    let mut program = rig.program.variant(sample_code()).unwrap();
    let words = program.control_code().unwrap().words();
    let lengths: Vec<_> = (0..words.len())
        .filter(|&it| words[it] == WORDS as u32)
        .collect();
    let set_to = |length| lengths.iter().map(|&it| (it, length)).collect::<Vec<_>>();

    let whole = program.start((&rig.input, &mut rig.output)).unwrap();
    program.patch(&set_to(256)).unwrap();
    let mut quarter = rig.buffer();
    program.run((&rig.input, &mut quarter)).unwrap();
    whole.wait().unwrap();
    assert_eq!(rig.output.read().unwrap(), ramp(0));
    assert_eq!(
        quarter.read().unwrap(),
        [&ramp(0)[..256], &[0; 768]].concat()
    );

    fails(
        program.patch(&[(9999, 0)]),
        ErrorKind::Argument,
        &["word 9999"],
    );
    fails(
        program.patch(&[(2, 77)]),
        ErrorKind::Invalid,
        &["77 instructions"],
    );
    program.patch(&set_to(2048)).unwrap();
    fails(
        program.run((&rig.input, &mut quarter)),
        ErrorKind::Argument,
        &["reaches 8192"],
    );
}

fn everything_outlives_its_session(mut rig: Rig) {
    let run = rig.start();
    drop((rig.session, rig.program, rig.input));
    run.wait().unwrap();
    assert_eq!(rig.output.read().unwrap(), ramp(0));
}

fn timings_count_the_runs(mut rig: Rig) {
    let elapsed: Duration = (0..3).map(|_| rig.start().wait().unwrap().elapsed()).sum();
    let timings = rig.program.timings();
    assert_eq!(timings.runs, 3);
    assert_eq!(timings.prepare + timings.submit + timings.wait, elapsed);
    assert!(!timings.load.is_zero());
}
