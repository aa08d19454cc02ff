//! `npu-build doctor --selftest`, on the mock driver and with no toolchain.

use std::os::unix::fs::symlink;

use crate::common::{Outcome, Sandbox};
use crate::mock::{Machine, PCI_ADDRESS};

fn selftest(machine: &Machine) -> Outcome {
    let link = machine.path(&format!("sys/bus/pci/devices/{PCI_ADDRESS}/iommu_group"));
    symlink("../../../kernel/iommu_groups/26", link).unwrap();
    let sandbox = Sandbox::new();
    Outcome::of(machine.host(&mut sandbox.command(["doctor", "--selftest"])))
}

#[test]
fn it_copies_through_either_generation() {
    for (orders, generation) in [("npu1", "npu1"), ("", "npu2"), ("6.14", "npu2")] {
        let said = format!("1024 words were copied through {generation}");
        selftest(&Machine::new(orders))
            .succeeds()
            .mentions(&[&said]);
    }
}

#[test]
fn a_failure_is_inconclusive() {
    for (orders, cause) in [
        ("idle", "1024 of 1024 words came back wrong"),
        ("end timeout", ""),
    ] {
        selftest(&Machine::new(orders))
            .exits(1)
            .mentions(&[cause, "inconclusive"]);
    }
}

#[test]
fn it_is_skipped_when_the_npu_cannot_be_opened() {
    let machine = Machine::new("fail OPEN EACCES");
    let outcome = selftest(&machine).exits(3).mentions(&["skipped"]);
    assert!(!outcome.stdout.contains("inconclusive"));
}
