//! What aiecc's flags and release change about a check.

use super::support::{FILL, WAIT, fill};
use super::{FIFOS, edited};
use crate::common::Sandbox;
use crate::common::doubles::Doubles;

const STRICT: [&str; 3] = ["check", "d.mlir", "--deny=warnings"];

#[test]
fn a_queue_overruns_only_if_aiecc_does_not_guard_it() {
    let pushes: String = (0..8).map(|it| fill(it + 2, 1024 * it, 1024)).collect();
    let design = edited(FIFOS, &[(FILL, "//"), (WAIT, &(pushes + WAIT))]);
    let warning = ["queue-may-overrun", "@in", "id = 7", "1.4.4"];
    for (release, flag, overruns) in [
        ("1.4.2", "-O2", true),
        ("1.4.4", "-O2", false),
        ("1.4.4", "--no-enforce-dma-queue-depth", true),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("d.mlir", &design);
        sandbox.run(STRICT).succeeds();
        let (tools, flag) = (
            Doubles::of_release(&sandbox, release),
            format!("--aiecc-flag={flag}"),
        );
        let check = tools.run(&sandbox, [&STRICT[..], &[&flag]].concat());
        let mentions = if overruns { &warning[..] } else { &[] };
        check.exits(overruns.into()).mentions(mentions);
        assert!(tools.take_tools().is_empty());
    }
}

#[test]
fn the_default_stack_takes_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("d.mlir", FIFOS);
    sandbox.write("flags", "--default-stack-size 64000");
    let check = sandbox.run(["check", "d.mlir", "--aiecc-flag=@flags"]);
    check
        .exits(1)
        .mentions(&["memory-overflow", "stack takes 64000"]);

    let manifest = "designs.d = { file = 'd.mlir', aiecc-flags = ['--default-stack-size=4321'] }";
    sandbox.write("NPU.TOML", manifest);
    let inspect = sandbox.run(["inspect", "NPU.TOML", "--json"]).succeeds();
    assert!(inspect.stdout.contains("4321"), "{}", inspect.stdout);
}

#[test]
fn the_overlay_adds_routes_to_control_ports() {
    let sandbox = Sandbox::new();
    let design = |packet| {
        format!(
            "aie.device(npu1) {{
              %shim = aie.tile(0, 0)
              aie.shim_dma_allocation @orders(%shim, MM2S, 0)
              aie.runtime_sequence(%words : memref<2xi32>) {{
                aiex.npu.dma_memcpy_nd(%words[0, 0, 0, 0][1, 1, 1, 2][0, 0, 0, 1]{packet}) {{id = 0 : i64, issue_token = true, metadata = @orders}} : memref<2xi32>
                aiex.npu.dma_wait {{symbol = @orders}}
              }}
            }}"
        )
    };
    let with_overlay = [&STRICT[..], &["--aiecc-flag=--generate-ctrl-pkt-overlay"]].concat();
    sandbox.write("d.mlir", design(""));
    sandbox.run(STRICT).exits(1).mentions(&["unconnected"]);
    sandbox.run(&with_overlay).exits(4);
    sandbox.write("d.mlir", design(", packet = <pkt_id = 27, pkt_type = 1>"));
    sandbox.run(&with_overlay).exits(4);
}
