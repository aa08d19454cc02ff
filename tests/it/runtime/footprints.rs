//! What a run is taken to touch, given that the array is neither blank before it nor quiet after.

use npu_build::Instruction::{self, BlockWrite, Patch, RecordTimer, Wait, Write};
use npu_build::{ControlCode, Direction, ErrorKind, Program};
use serde_json::json;

use super::{Rig, WORDS, edited, fails, ramp, sample_code};
use crate::common::{Sandbox, data};
use crate::mock::{self, BOTH, CURRENT};

const S2MM: u32 = 0x1d204;
const MM2S: u32 = 0x1d214;
const TOKEN: u32 = 1 << 31;
const WAIT: Instruction = Wait {
    column: 0,
    row: 0,
    columns: 1,
    rows: 1,
    sends: false,
    channel: 0,
};
/// What the mock writes to an output after its command has ended.
const LATE: i32 = 0x5a5a_5a5a;

fn descriptor(id: u32) -> u32 {
    0x1d000 + 0x20 * id
}

fn describe(id: u32, words: u32) -> Instruction {
    BlockWrite {
        address: descriptor(id),
        values: vec![words, 0, 0, 0, 0, 0, 0, 1 << 25],
    }
}

fn point(id: u32, buffer: u32) -> Instruction {
    Patch {
        address: descriptor(id) + 4,
        buffer,
        offset: 0,
    }
}

fn write(address: u32, value: u32) -> Instruction {
    Write { address, value }
}

fn code(instructions: impl IntoIterator<Item = Instruction>) -> ControlCode {
    let mut code = sample_code().emptied();
    code.extend(instructions);
    code
}

fn uses(program: &Program) -> Vec<(Direction, usize)> {
    let parameters = program.parameters().iter();
    parameters
        .map(|it| (it.direction(), it.elements()))
        .collect()
}

fn unawaited(rig: &Rig) -> Program {
    let code = edited(|it| (!matches!(it, Wait { .. })).then_some(it));
    rig.program.variant(code).unwrap()
}

pub fn a_variant_cannot_rely_on_an_earlier_runs_descriptors(mut rig: Rig) {
    rig.works();
    let unset = edited(|it| (!matches!(it, BlockWrite { .. })).then_some(it));
    let partly_set = code([write(descriptor(1), 1), point(1, 1), write(S2MM, TOKEN | 1)]);
    for code in [unset, partly_set] {
        let texts = ["has not set in full", "trust_control_code"];
        fails(rig.program.variant(code), ErrorKind::Unsupported, &texts);
    }
}

#[test]
fn a_task_may_use_what_its_descriptor_is_changed_to_until_it_is_awaited() {
    mock::on(&[CURRENT], |_| {
        let rig = Rig::on_npu();
        let after_push = |rest: &[Instruction]| {
            let start = [describe(1, 1), point(1, 1), write(S2MM, TOKEN | 1)];
            rig.program.variant(code([&start, rest].concat()))
        };
        let longer = after_push(&[write(descriptor(1), 1024), WAIT]).unwrap();
        assert_eq!(uses(&longer)[1], (Direction::Out, 4096));
        let outcome = longer.run((&rig.input, rig.buffer().slice_mut(..1)));
        fails(outcome, ErrorKind::Argument, &["reaches 4096"]);
        longer.run((&rig.input, &mut rig.buffer())).unwrap();

        let input = [describe(1, 2), point(1, 0), write(MM2S, 1)];
        let too_soon = after_push(&[&input[..], &[WAIT]].concat()).unwrap();
        assert_eq!(uses(&too_soon)[0], (Direction::InOut, 8));
        let in_time = after_push(&[&[WAIT], &input[..]].concat()).unwrap();
        assert_eq!(uses(&in_time), [(Direction::In, 8), (Direction::Out, 4)]);

        let chained = write(descriptor(1) + 28, 2 << 27 | 1 << 26 | 1 << 25);
        for (change, text) in [(describe(1, 1), "fixed address"), (chained, "not set")] {
            fails(after_push(&[change, WAIT]), ErrorKind::Unsupported, &[text]);
        }
    });
}

#[test]
fn an_output_that_is_never_awaited_changes_no_view_and_outlives_its_buffer() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        let variant = unawaited(&rig);
        rig.output.upload(0, &ramp(7)).unwrap();
        variant.run((&rig.input, &mut rig.output)).unwrap();
        let view = rig.output.read().unwrap();
        driver.order("drain");
        rig.output.flush().unwrap();
        assert_eq!(rig.output.read().unwrap(), ramp(7));
        assert_eq!(view, ramp(7));
        rig.output.invalidate().unwrap();
        assert_eq!(rig.output.read().unwrap(), [LATE; WORDS]);

        // The buffer still serves as an output, and as an input.
        rig.works();
        std::mem::swap(&mut rig.input, &mut rig.output);
        rig.works();

        variant.run((&rig.input, &mut rig.buffer())).unwrap();
        driver.order("drain");
        variant.run((&rig.input, &mut rig.buffer())).unwrap();
    });
}

#[test]
fn a_later_run_is_guarded_against_what_an_earlier_one_left() {
    mock::on(&[CURRENT], |driver| {
        let mut rig = Rig::on_npu();
        let leaves_a_token = code([describe(9, 1), point(9, 1), write(S2MM, TOKEN | 9)]);
        let earlier = rig.program.variant(leaves_a_token).unwrap();
        earlier.run((&rig.input, &mut rig.buffer())).unwrap();

        // Its wait takes the earlier token, so its own output comes late.
        rig.start().wait().unwrap();
        let view = rig.output.read().unwrap();
        driver.order("drain");
        assert_eq!(view, [0; WORDS]);

        let reader = code([describe(9, 1), point(9, 0), write(MM2S, 9)]);
        let outcome = rig.program.variant(reader).unwrap().run((&rig.input,));
        fails(outcome, ErrorKind::Unsupported, &["`bo0`", "never awaited"]);
    });
}

#[test]
fn recording_a_timer_touches_nothing() {
    mock::on(&[CURRENT], |_| {
        let mut rig = Rig::on_npu();
        let mut timed = sample_code();
        timed.push(RecordTimer { id: 1 });
        assert!(timed.words().ends_with(&[0x83, 12, 1]));
        assert_eq!(RecordTimer { id: 1 }.to_string(), "record timer 1");
        rig.program = rig.program.variant(timed).unwrap();
        rig.works();
    });
}

#[test]
fn a_sequence_with_scalars_writes_whatever_it_may_queue_as_an_output() {
    let design = std::fs::read_to_string(data("sim/writes_input.mlir")).unwrap();
    let directions = |design: &str| {
        let sandbox = Sandbox::new();
        sandbox.write("design.mlir", design);
        let report = sandbox.run(["inspect", "--json", "design.mlir"]);
        let report = report.succeeds().json();
        json!([0, 1, 2].map(|index| &report["args"][index]["direction"]))
    };
    assert_eq!(directions(&design), json!(["inout", "in", "out"]));
    let plain = design.replace("bd_id = 0", "bd_id = 2");
    assert_eq!(directions(&plain), json!(["in", "in", "out"]));
}
