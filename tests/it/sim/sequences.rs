//! Sequences that load devices, take scratchpad parameters, or write control registers.

use npu_build::{
    Argument, ControlCode, Design, Direction, Instruction, Result, Session, Target, Toolchain,
};

use super::support::{design_text, project};
use crate::common::{Outcome, Sandbox};

const KERNELS: &str = r#"
static int calls = 100;
extern "C" void count_calls(int *in, int *out, int *kept) {
  calls++;
  for (int i = 0; i < 4; i++) kept[i] = out[i] = in[i] + calls;
}
extern "C" void add_kept(int *in, int *out, int *kept) {
  for (int i = 0; i < 4; i++) out[i] = in[i] + kept[i];
}
"#;

/// A folder with a design of tests/data/sim, edited, and an input `x` that counts from 0.
fn edited(design: &str, edits: &[(&str, &str)], elements: i32) -> Sandbox {
    let sandbox = project(design, KERNELS);
    let text = edits.iter().fold(design_text(design), |text, (from, to)| {
        assert!(text.contains(from), "no `{from}` in the design");
        text.replace(from, to)
    });
    sandbox.write("design.mlir", text);
    sandbox.write_values("x", &Vec::from_iter(0..elements));
    sandbox
}

#[track_caller]
fn output(sandbox: &Sandbox, words: &str) -> Vec<i32> {
    sandbox
        .simulate(&format!("design.mlir --in 0=x --out 1=y {words}"))
        .succeeds();
    sandbox.read_values("y")
}

fn check(sandbox: &Sandbox, words: &str) -> Outcome {
    Outcome::of(
        sandbox
            .command(["check", "design.mlir"])
            .args(words.split_whitespace()),
    )
}

#[test]
fn a_load_resets_cores_and_their_statics_and_keeps_memory() {
    let sandbox = edited("two_devices", &[], 8);
    check(&sandbox, "kernel.cc --deny warnings").succeeds();
    assert_eq!(
        output(&sandbox, "kernel.cc --repeat 3"),
        [101, 102, 103, 104, 105, 107, 109, 111]
    );
}

#[test]
fn memory_whose_layout_is_unknown_does_not_survive() {
    let more = "%more = aie.buffer(%tile) : memref<2xi32>\nfunc.func private @add_kept";
    let sandbox = edited("two_devices", &[("func.func private @add_kept", more)], 8);
    assert_eq!(output(&sandbox, "kernel.cc")[4], 0xcdcd_cdcd_u32 as i32 + 4);
}

#[test]
fn a_load_of_the_device_that_is_loaded_is_skipped() {
    let text = design_text("two_devices");
    let second =
        &text[text.find("      aiex.configure @plain").unwrap()..text.find("    }\n  }").unwrap()];
    let sandbox = edited("two_devices", &[(second, "")], 8);
    assert_eq!(output(&sandbox, "kernel.cc --repeat 3")[0], 103);
    let expanded = "kernel.cc --repeat 3 --aiecc-flag=--expand-load-pdis";
    assert_eq!(output(&sandbox, expanded)[0], 101);
    let load = "aiex.npu.load_pdi {device_ref = @main}\n";
    let sandbox = edited("two_devices", &[(second, load)], 8);
    assert_eq!(output(&sandbox, "kernel.cc --repeat 3")[0], 101);
}

#[test]
fn findings_name_the_device() {
    let once = "aiex.run @go(%x_half, %y_half) : (memref<4xi32>, memref<4xi32>)\n";
    let twice = edited("two_devices", &[(once, &once.repeat(2))], 8);
    check(&twice, "")
        .exits(1)
        .mentions(&["core-ended", "core (0, 2) of @plain"]);
    let unawaited = edited(
        "two_devices",
        &[("aiex.npu.dma_wait {symbol = @out}\n", "")],
        8,
    );
    check(&unawaited, "").mentions(&["unawaited-output", "loads a device without waiting"]);
    let misspelt = edited("two_devices", &[("configure @plain", "configure @plan")], 8);
    check(&misspelt, "")
        .exits(1)
        .mentions(&["`@plan` is not defined"]);
}

#[test]
fn scratchpad_parameters_by_name() {
    let sandbox = edited("scratchpad", &[], 16);
    let y = output(&sandbox, "--arg bias=100 --arg start=3 --arg more=1");
    assert_eq!(y[..8], [103, 104, 105, 106, 107, 108, 109, 110]);
    let refuses = |words, mentions: &[&str]| {
        sandbox
            .simulate(&format!("design.mlir --arg more=0 {words}"))
            .mentions(mentions)
    };
    refuses("--arg bias=1", &["`start` needs a value"]).exits(2);
    refuses("--arg bias=-1 --arg start=0", &["does not fit", "30 bits"]);
    check(&sandbox, "")
        .exits(4)
        .mentions(&["with 1 for each of them, the design finishes"]);
}

#[test]
fn a_length_parameter_goes_on_in_the_outermost_dimension() {
    for shape in [
        "sizes = [2, 2] strides = [4, 1]",
        "sizes = [1, 2, 2] strides = [0, 4, 1]",
    ] {
        let sandbox = edited(
            "scratchpad",
            &[("len = 4", &format!("len = 4 {shape}"))],
            16,
        );
        let y = output(&sandbox, "--arg bias=0 --arg start=0 --arg more=1");
        assert_eq!(y[..8], [0, 1, 4, 5, 8, 9, 12, 13]);
    }
}

#[test]
fn a_length_parameter_does_not_hide_padding() {
    let padded =
        "len = 4 sizes = [2] strides = [1] pad [<const_pad_before = 1, const_pad_after = 1>]";
    edited("scratchpad", &[("len = 4", padded)], 16)
        .simulate("design.mlir --arg bias=0 --arg start=0 --arg more=1")
        .mentions(&["`length_parameter` together with padding"]);
}

#[test]
fn a_repeat_parameter_is_bounded_by_its_task() {
    let edits = [
        FIXED_LENGTHS[0],
        (
            "}\n      aiex.dma_start_task(%send)",
            "} {repeat_count = 2 : i32}\naiex.dma_start_task(%send) {repeat_parameter = @unused}",
        ),
    ];
    let sandbox = edited("scratchpad", &edits, 16);
    let y = output(
        &sandbox,
        "--arg bias=0 --arg start=1 --arg unused=1 --arg more=1",
    );
    assert_eq!(y[..8], [1, 2, 3, 4, 1, 2, 3, 4]);
    sandbox
        .simulate("design.mlir --arg bias=0 --arg start=0 --arg unused=3 --arg more=3")
        .mentions(&["3 does not fit", "from 0 to 2"]);
}

#[test]
fn a_core_that_waits_for_its_parameters_does_so_in_each_launch() {
    let read = "%bias = aiex.read";
    let wait = (read, &*format!("aiex.wait_scratchpad_parameters\n{read}"));
    let sandbox = edited(
        "scratchpad",
        &[FIXED_LENGTHS[0], FIXED_LENGTHS[1], wait],
        16,
    );
    check(&sandbox, "")
        .exits(1)
        .mentions(&["lock-starved", "the scratchpad's parameters"]);
    let single = [
        ("len = 4", "len = 1"),
        ("[1, 1, 1, 4]", "[1, 1, 1, 1]"),
        wait,
    ];
    let sandbox = edited("scratchpad", &[&FIXED_LENGTHS[..], &single].concat(), 16);
    assert_eq!(
        output(&sandbox, "--arg bias=7 --arg start=2 --repeat 3")[0],
        9
    );
}

#[test]
fn a_poll_waits_for_a_channel() {
    let polled = |mask: u32| {
        let poll = format!(
            "%status = arith.constant 0x1d220 : i32\n%zero = arith.constant 0 : i32\n%mask = arith.constant {mask} : i32
            aiex.npu.maskpoll(%status, %zero, %mask) : i32, i32, i32"
        );
        let wait = (
            "aiex.npu.dma_wait {symbol = @out} // The last wait.",
            &*poll,
        );
        edited("two_devices", &[wait], 8)
    };
    assert_eq!(
        output(&polled(0x78_003c), "kernel.cc")[4..],
        [105, 107, 109, 111]
    );
    check(&polled(0x100_0000), "")
        .exits(4)
        .mentions(&["waiting for 0x0 in bits 0x1000000"]);
}

const FIXED_LENGTHS: [(&str, &str); 2] = [
    (", length_parameter = @more, length_unit = 4 : i32", ""),
    (", length_parameter = @more, length_unit = 4 : i64", ""),
];

#[test]
fn scratchpad_parameters_from_rust() -> Result<()> {
    let sandbox = edited("scratchpad", &FIXED_LENGTHS, 16);
    check(&sandbox, "").succeeds();
    let design = Design::from_mlir(
        "design",
        str::from_utf8(&sandbox.read("design.mlir")).unwrap(),
    )?;
    let session = Session::simulator();
    let program = session.load(
        &Toolchain::from_env()
            .no_cache()
            .build(&design, Target::Simulator)?,
    )?;
    let parameters = program
        .parameters()
        .iter()
        .map(|it| (it.name(), it.direction()));
    let (input, output) = (Direction::In, Direction::Out);
    assert_eq!(
        Vec::from_iter(parameters),
        [
            ("x", input),
            ("y", output),
            ("bias", input),
            ("start", input)
        ]
    );
    let (x, mut y) = (
        session.upload(&Vec::from_iter(0..16))?,
        session.alloc::<i32>(16)?,
    );
    for (bias, start) in [(10, 0), (20, 12)] {
        let named = (
            Argument::named("start", start),
            Argument::named("bias", bias),
        );
        program.run((&x, &mut y, named.0, named.1))?;
        assert_eq!(y.read()?[..4], [0, 1, 2, 3].map(|it| it + bias + start));
    }
    let error = program.run((&x, &mut y, 0, 13)).unwrap_err();
    assert!(error.message().contains("past the end"), "{error}");
    Ok(())
}

#[test]
fn control_code_updates_a_descriptor_from_the_scratchpad() {
    let fixed = [
        &FIXED_LENGTHS[..],
        &[("aiex.read_scratchpad_parameter @bias", "arith.constant 0")],
    ];
    let sandbox = edited("scratchpad", &fixed.concat(), 16);
    let mut code = vec![Instruction::CreateScratchpad {
        bytes: 16,
        address: 0,
    }];
    let (function, operand) = (0, 4);
    code.extend(copy_of_four_words(0));
    code.insert(
        3,
        Instruction::Update {
            address: 0x1d004,
            word: 2,
            function,
            operand,
        },
    );
    write_control_code(&sandbox, code);
    assert_eq!(
        output(&sandbox, "--insts insts.bin --arg start=5")[..4],
        [5, 6, 7, 8]
    );
}

/// Sends from the first argument and receives into the second, both from a byte on.
fn copy_of_four_words(offset: u32) -> Vec<Instruction> {
    let mut code = Vec::new();
    for (buffer, queue) in [(0, 0x1d214), (1, 0x1d204)] {
        let (first, values) = (0x1d000 + 0x20 * buffer, vec![4, 0, 0, 0, 0, 0, 0, 1 << 25]);
        code.extend([
            Instruction::BlockWrite {
                address: first,
                values,
            },
            Instruction::Patch {
                address: first + 4,
                buffer,
                offset,
            },
            Instruction::Write {
                address: queue,
                value: buffer << 31 | buffer,
            },
        ]);
    }
    code.push(Instruction::Wait {
        column: 0,
        row: 0,
        columns: 1,
        rows: 1,
        sends: false,
        channel: 0,
    });
    code
}

fn write_control_code(sandbox: &Sandbox, instructions: Vec<Instruction>) {
    let sample = std::fs::read(crate::common::data("samples/passthrough_npu2/insts.bin")).unwrap();
    let mut code = ControlCode::parse(&sample).unwrap().emptied();
    code.extend(instructions);
    sandbox.write("insts.bin", code.to_bytes());
}

#[test]
fn the_design_stands_for_a_configuration_that_control_code_writes_or_sends() {
    let sandbox = edited("two_devices", &[], 8);
    let expanded = |id| {
        let load = Instruction::LoadPdi {
            id,
            bytes: 0,
            address: 0,
        };
        // The program, a route, and the core's start.
        let writes = [0x22_0000, 0x23_f004, 0x23_2000]
            .map(|address| Instruction::Write { address, value: 1 });
        [
            &[load][..],
            &writes,
            &copy_of_four_words(16 * u32::from(id - 1)),
        ]
        .concat()
    };
    write_control_code(&sandbox, [expanded(1), expanded(2)].concat());
    assert_eq!(
        output(&sandbox, "kernel.cc --insts insts.bin --repeat 2"),
        output(&sandbox, "kernel.cc")
    );
    let sent = |offset| {
        let mut packets = copy_of_four_words(0)[..3].to_vec();
        packets[1] = Instruction::Patch {
            address: 0x1d004,
            buffer: 2,
            offset: 0,
        };
        packets.push(Instruction::Wait {
            column: 0,
            row: 0,
            columns: 1,
            rows: 1,
            sends: true,
            channel: 0,
        });
        let lock = [Instruction::Write {
            address: 0x21_f000,
            value: 0,
        }];
        [
            &lock[..],
            &packets,
            &lock,
            &packets,
            &copy_of_four_words(offset),
        ]
        .concat()
    };
    write_control_code(&sandbox, [sent(0), sent(16)].concat());
    assert_eq!(
        output(&sandbox, "kernel.cc --insts insts.bin"),
        output(&sandbox, "kernel.cc")
    );
    write_control_code(&sandbox, expanded(1));
    sandbox
        .simulate("design.mlir kernel.cc --insts insts.bin")
        .exits(1)
        .mentions(&["configures the array 1 time, for a sequence with 2 loads"]);
}

/// The word of a control packet that says what to do.
fn order(is_read: bool, address: u32, words: u32) -> u32 {
    let word = 2 << 24 | u32::from(is_read) << 22 | (words - 1) << 20 | address;
    word | (!word.count_ones() & 1) << 31
}

#[test]
fn control_packets_write_and_read_a_tile() {
    let packets = [
        order(false, 4096, 2),
        21,
        7,
        order(false, 0x1f030, 1),
        1,
        order(true, 4096, 2),
    ];
    let sandbox = edited("control_port", &[], 0);
    sandbox.write_values("x", &packets);
    assert_eq!(output(&sandbox, ""), [42, 7]);
    check(&sandbox, "").exits(4).mentions(&["control packets"]);

    let flow = "  aie.packet_flow(27) {\n    aie.packet_source<%shim, DMA : 0>\n    aie.packet_dest<%tile, TileControl : 0>\n  }\n";
    let unrouted = edited("control_port", &[(flow, "")], 0);
    unrouted.write_values("x", &packets);
    unrouted
        .simulate("design.mlir --in x=x")
        .succeeds()
        .mentions(&["--generate-ctrl-pkt-overlay"]);

    for (first, refusal) in [
        (order(false, 0x3f000, 2), "the stream switch"),
        (packets[0] ^ 1 << 31, "parity"),
    ] {
        sandbox.write_values("x", &[&[first], &packets[1..]].concat());
        sandbox
            .simulate("design.mlir --in x=x")
            .exits(1)
            .mentions(&[refusal]);
    }
}

#[test]
fn sequential_addresses_are_known_from_the_source() {
    let larger = "%larger = aie.buffer(%tile) : memref<9xi32>\n%ready =";
    let sandbox = edited(
        "control_port",
        &[(", address = 4096 : i32", ""), ("%ready =", larger)],
        0,
    );
    let address = 1024 + 64;
    sandbox.write_values(
        "x",
        &[
            order(false, address, 2),
            21,
            7,
            order(false, 0x1f030, 1),
            1,
            order(true, address, 2),
        ],
    );
    assert_eq!(
        output(&sandbox, "--aiecc-flag=--alloc-scheme=basic-sequential"),
        [42, 7]
    );
    sandbox
        .simulate("design.mlir --in x=x")
        .exits(1)
        .mentions(&["address 0x440"]);
}

#[test]
fn a_core_that_has_ended_needs_a_reset_and_an_enable() {
    let again = |between: &str| {
        let transfers = ["x", "y"].iter().zip(["in", "out"]).zip(0..).map(|((buffer, fifo), id)| {
            format!("aiex.npu.dma_memcpy_nd(%{buffer}[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {{id = {id} : i64, metadata = @{fifo}}} : memref<4xi32>\n")
        });
        let more = format!(
            "\n{between}\n{}aiex.npu.dma_wait {{symbol = @out}}",
            String::from_iter(transfers)
        );
        edited(
            "two_devices",
            &[("// The last wait.", &more), (", 2 : i32)", ", 1 : i32)")],
            8,
        )
    };
    let control = |value: u32, mask: u32| {
        format!(
            "aiex.npu.maskwrite32 {{address = 0x32000 : ui32, column = 0 : i32, row = 2 : i32, value = {value} : ui32, mask = {mask} : ui32}}\n"
        )
    };
    let restarted = again(&[control(2, 2), control(0, 2), control(1, 1)].concat());
    assert_eq!(output(&restarted, "kernel.cc")[4..], [105, 107, 109, 111]);
    check(&again("aiex.core_reset(%tile)"), "")
        .exits(1)
        .mentions(&["core-ended", "is stopped"]);
}

#[test]
fn bits_that_are_not_modelled_are_refused_by_name() {
    let refuses = |edits: &[(&str, &str)], mention| {
        let sandbox = edited("compression", edits, 0);
        sandbox
            .simulate("design.mlir")
            .exits(1)
            .mentions(&[mention]);
        check(&sandbox, "").exits(4).mentions(&[mention]);
    };
    let harmless = ("0x80000000", "0x01000000");
    refuses(&[], "compression, which this turns on in core tile (0, 2)");
    refuses(&[("0x1D024", "0x1D034")], "suppressing the end of a packet");
    let [out_of_order, only_descriptor] =
        ["constant 8 ", "constant 0 "].map(|it| [harmless, ("constant 16 ", it)]);
    refuses(&out_of_order, "out of order");
    refuses(&only_descriptor, "changing a descriptor");
}

#[test]
fn sequences_in_turn() {
    let kernel = r#"extern "C" void f(int *a, int *w, int *b) { for (int i = 0; i < 256; i++) b[i] = a[i] * w[i]; }"#;
    let sandbox = project("resident_weights", kernel);
    sandbox.write("k.cc", kernel);
    sandbox.write_values("w", &[3; 256]);
    sandbox.write_values("a", &Vec::from_iter(0..2048));
    sandbox.write_values("b", &Vec::from_iter((0..2048).map(|it| 3 * it)));
    let words = "design.mlir k.cc --sequence load,infer --in w=w --in a=a --expect b=b --repeat 2";
    sandbox.simulate(words).succeeds();
    check(&sandbox, "k.cc --sequence load,infer --deny warnings").succeeds();
    check(&sandbox, "k.cc --sequence infer")
        .exits(4)
        .mentions(&["`--sequence load,infer`"]);
    check(&sandbox, "k.cc --sequence lode,infer")
        .exits(2)
        .mentions(&["did you mean `load`?"]);
    let short = design_text("resident_weights").replacen("1, 2048][", "1, 1024][", 1);
    sandbox.write("design.mlir", short);
    check(&sandbox, "k.cc --sequence infer").exits(1);
}

#[test]
#[ignore = "needs the real aiecc"]
fn real_control_code_of_a_task_on_a_memory_tile_of_npu1() {
    let sandbox = edited("memory_tile_task", &[], 32);
    Outcome::of(&mut sandbox.with_real_tools(["design.mlir"])).succeeds();
    sandbox
        .simulate("build/design.json --in from=x --expect to=x")
        .succeeds();
}

#[test]
#[ignore = "needs the real aiecc"]
fn real_control_code_of_a_descriptor_that_names_its_buffer() {
    let fields =
        "buffer_offset enable_packet out_of_order_id packet_id packet_type iteration_current
        iteration_size iteration_stride next_bd use_next_bd lock_rel_val lock_rel_id lock_acq_enable
        lock_acq_val lock_acq_id column row bd_id ddr_id";
    let levels = (0..3).flat_map(|level| {
        ["size", "stride", "zero_before", "zero_after"].map(|it| format!("d{level}_{it}"))
    });
    let names = fields.split_whitespace().map(String::from).chain(levels);
    let zeros = String::from_iter(names.map(|it| format!("{it} = 0 : i32, ")));
    let design = format!(
        "aie.device(npu2) {{
          %shim = aie.tile(0, 0)
          %memory = aie.tile(0, 1)
          aie.objectfifo @in(%shim, {{%memory}}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
          aie.objectfifo @out(%memory, {{%shim}}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
          aie.objectfifo.link [@in] -> [@out]([] [])
          aie.runtime_sequence(%x : memref<4xi32>, %y : memref<4xi32>) {{
            %zero = arith.constant 0 : i32
            aiex.npu.writebd {{{zeros}buffer_length = 4 : i32, valid_bd = 1 : i32}}
            aiex.npu.push_queue(0, 0, MM2S : 0) bd_id %zero repeat %zero {{issue_token = false}} : i32, i32
            aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {{id = 1 : i64, metadata = @out}} : memref<4xi32>
            aiex.npu.dma_wait {{symbol = @out}}
          }}
        }}"
    );
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", design);
    sandbox.write_values("x", &[1, 2, 3, 4]);
    Outcome::of(&mut sandbox.with_real_tools(["design.mlir"]))
        .succeeds()
        .mentions(&["respelled", "`ddr_id`"]);
    sandbox
        .simulate("build/design.json --in x=x --expect y=x")
        .succeeds();
}

#[test]
#[ignore = "needs the real aiecc"]
fn real_control_code_of_several_devices() {
    let sandbox = edited("two_devices", &[], 8);
    sandbox.write_values("y", &[101, 102, 103, 104, 105, 107, 109, 111]);
    for flag in ["--unified", "--expand-load-pdis", "--load-pdi-to-ctrl-pkt"] {
        let flag = format!("--aiecc-flag={flag}");
        Outcome::of(&mut sandbox.with_real_tools(["design.mlir", "kernel.cc", &flag])).succeeds();
        let record = sandbox.read("build/design.json");
        let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
        assert!(record["placed_design"].is_object());
        sandbox
            .simulate("build/design.json kernel.cc --in 0=x --expect 1=y --repeat 2")
            .succeeds();
    }
}
