//! `npu-build devices`, as it is shipped, on the mock.

use std::fs;

use serde_json::json;

use crate::common::{Outcome, Sandbox};
use crate::mock::{Machine, PCI_ADDRESS};

fn devices(machine: &Machine, arguments: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    Outcome::of(machine.host(sandbox.command(["devices"]).args(arguments)))
}

#[test]
fn an_npu_is_listed_with_its_state() {
    let machine = Machine::new("foreign 2");
    devices(&machine, &[]).succeeds().mentions(&[
        "NPU 0: RyzenAI-npu4 (npu2), /dev/accel/accel0 at 0000:c5:00.1",
        "amdxdna 0.10",
        "1.1.2.64",
        "8 columns of 4 cores",
        "array 1800 MHz, controller 1267 MHz",
        "2 of 16 in use",
        "process 1",
    ]);
    let device = &devices(&machine, &["--json"]).succeeds().json()["devices"][0];
    assert_eq!(device["generation"], "npu2");
    assert_eq!(device["context_limit"], 16);
    assert_eq!(device["contexts"][1]["pid"], 1);
}

#[test]
fn what_linux_6_14_cannot_tell_is_null() {
    let device = &devices(&Machine::new("6.14;npu1"), &["--json"])
        .succeeds()
        .json()["devices"][0];
    let facts = ["generation", "columns", "context_limit"].map(|key| &device[key]);
    assert_eq!(json!(facts), json!(["npu1", 5, null]));
}

#[test]
fn the_power_mode_is_set_by_root_alone() {
    let set = |orders, mode| devices(&Machine::new(orders), &["--power-mode", mode]);
    set("admin", "low")
        .succeeds()
        .mentions(&["power mode  low"]);
    set("", "low").exits(3).mentions(&["EACCES", "sudo"]);
    set("admin;foreign 1", "turbo")
        .exits(1)
        .mentions(&["no process has a design loaded"]);
    set("admin", "fast").exits(2).mentions(&["turbo"]);
}

#[test]
fn each_reason_for_having_no_npu_has_its_remedy() {
    let machine = Machine::new("fail OPEN EACCES");
    devices(&machine, &[])
        .exits(3)
        .mentions(&["Permission denied", "usermod"]);
    devices(&machine, &["1"])
        .exits(3)
        .mentions(&["there is no NPU 1"]);
    let driver = machine.path("sys/bus/pci/drivers/amdxdna");
    fs::remove_file(driver.join(PCI_ADDRESS)).unwrap();
    fs::remove_dir_all(machine.path("sys/class")).unwrap();
    devices(&machine, &[])
        .exits(3)
        .mentions(&["has not taken it up", "IOMMU"]);
    fs::remove_dir(driver).unwrap();
    devices(&machine, &[])
        .exits(3)
        .mentions(&["not loaded", "modprobe"]);
    fs::remove_dir_all(machine.path("sys")).unwrap();
    devices(&machine, &[])
        .exits(3)
        .mentions(&["has no AMD NPU"]);
}
