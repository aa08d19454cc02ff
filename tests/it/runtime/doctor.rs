//! What `npu-build doctor` says of the hardware, on the mock.

use std::fs;

use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox};
use crate::mock::Machine;

fn doctor(machine: &Machine) -> Outcome {
    let sandbox = Sandbox::new();
    Outcome::of(machine.host(&mut Doubles::new(&sandbox).command(&sandbox, ["doctor"])))
}

#[test]
fn a_machine_with_everything_is_healthy() {
    doctor(&Machine::with_iommu("")).succeeds().mentions(&[
        "To run on an NPU: ready",
        "PCI device 17f0, revision 10 at 0000:c5:00.1",
        "group 26",
        "1.1.2.64",
        "amdxdna, with RyzenAI-npu4 (npu2)",
    ]);
}

#[test]
fn a_closed_device_gets_the_group_and_the_udev_rule() {
    let rules = include_str!("../../../toolchain/70-amdxdna.rules");
    let rule = rules.lines().find(|it| !it.starts_with('#')).unwrap();
    doctor(&Machine::with_iommu("fail OPEN EACCES"))
        .exits(3)
        .mentions(&[
            "FAILED   permissions",
            "usermod -aG render",
            &format!("echo '{rule}' | sudo tee"),
        ]);
}

#[test]
fn each_reason_for_an_unbound_npu_has_its_remedy() {
    let machine = Machine::new("");
    for folder in ["sys/bus/pci/drivers/amdxdna", "sys/class/accel"] {
        fs::remove_dir_all(machine.path(folder)).unwrap();
    }
    doctor(&machine).exits(3).mentions(&[
        "FAILED   iommu",
        "amd_iommu=off",
        "no firmware in `/lib/firmware/amdnpu/17f0_10`",
        "modprobe amdxdna",
        "skipped  permissions",
    ]);
    let firmware = machine.path("lib/firmware/amdnpu/17f0_10");
    fs::create_dir_all(&firmware).unwrap();
    fs::write(firmware.join("npu.sbin.zst"), "").unwrap();
    doctor(&machine).mentions(&["ok       firmware", "npu.sbin.zst, not loaded"]);
    fs::remove_dir_all(machine.path("sys")).unwrap();
    doctor(&machine).mentions(&["has no AMD NPU", "skipped  driver"]);
}
