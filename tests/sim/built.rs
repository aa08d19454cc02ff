//! `run` on what a build has left.

use crate::support::copy_of;

#[test]
fn an_xclbin_with_no_design_cannot_be_simulated() {
    let outcome = copy_of("samples/passthrough_npu2").simulate("final.xclbin insts.bin");
    outcome
        .exits(3)
        .mentions(&["without its design", "--insts"]);
}
