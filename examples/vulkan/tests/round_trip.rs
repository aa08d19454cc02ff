//! The example, on the simulator and Mesa's software driver.

use std::process::Command;

fn example() -> Command {
    let mut example = Command::new(env!("CARGO_BIN_EXE_npu-vulkan"));
    example.env("NPU_BUILD_BACKEND", "sim");
    example.env("NPU_BUILD_CACHE", env!("CARGO_TARGET_TMPDIR"));
    example
}

#[test]
fn frames_pass_through_the_shader_and_back() {
    let output = example().output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{output:?}");
    assert!(said.starts_with("the simulator and llvmpipe"), "{said}");
    assert!(
        said.ends_with("3 frames of 16384 pixels are right\n"),
        "{said}"
    );
}

#[test]
fn a_machine_without_a_driver_is_told_what_to_install() {
    let output = example()
        .env("VK_ICD_FILENAMES", "/none.json")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(said.contains("mesa-vulkan-drivers"), "{said}");
}
