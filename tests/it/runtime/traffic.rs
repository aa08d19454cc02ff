//! The calls that reach the driver.

use super::{Rig, ramp};
use crate::mock::{self, BOTH};

#[test]
fn one_run_makes_the_calls_that_the_driver_expects() {
    const SET_UP: &str = "\
VERSION
CREATE_BO heap1 size=67108864
GET_BO_INFO heap1
MMAP heap1
GET_INFO 1 size=64
CREATE_HWCTX tiles=32 max_opc=2048 mem_size=0 gops=0 fps=0 latency=0 priority=0
CREATE_BO dev1 size=880
GET_BO_INFO dev1
CONFIG_HWCTX size=16 dev1:function=0,digest=02c7192a
CREATE_BO dev2 size=300
GET_BO_INFO dev2
CREATE_BO share1 size=4096
GET_BO_INFO share1
MMAP share1
CREATE_BO share2 size=4096
GET_BO_INFO share2
MMAP share2
CREATE_BO cmd size=4096
GET_BO_INFO cmd
MMAP cmd
";
    const RUN: &str = "\
EXEC_CMD pinning dev2 share1 share2
  30010001 1 3 0 dev2+0 12c share1+0 share2+0 0 0 0 0 0 0
TIMELINE_WAIT point=0 flags=2
";
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        rig.start().wait().unwrap();
        assert_eq!(rig.output.read().unwrap(), ramp(0));
        assert_eq!(driver.take_trace(), [SET_UP, RUN].concat());

        rig.works();
        assert_eq!(driver.take_trace(), RUN.replace("point=0", "point=1"));
    });
}
