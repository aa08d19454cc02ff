//! Tools that exist only within an image.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::common::doubles::{Engine, SCALE_DESIGN, SCALE_KERNEL};
use crate::common::{Outcome, Sandbox, script};

const FOLDER: &str = "mes d\u{e9}signs, v2";

/// `prepare` gives a command the image, and whatever its engine needs.
fn builds_with_tools_that_we_cannot_see(sandbox: &Sandbox, prepare: impl Fn(&mut Command)) {
    assert!(!Path::new(Engine::INSIDE).exists());
    let write = |name: &str, text: &str| sandbox.write(&format!("{FOLDER}/{name}"), text);
    let body = SCALE_KERNEL.replace("3 *", "FACTOR *");
    write("design.mlir", SCALE_DESIGN);
    write("design.py", "print(open('design.mlir').read())");
    write("kernels/scale.cc", &format!("#include <factor.h>\n{body}"));
    sandbox.write("en-t\u{ea}tes/factor.h", "#define FACTOR 3");
    let build = |design| {
        let mut command = sandbox.command([design, "kernels/scale.cc", "--json"]);
        command.args(["-I", "../en-t\u{ea}tes"]);
        prepare(command.current_dir(sandbox.path(FOLDER)));
        Outcome::of(&mut command)
    };
    let is_cached = |design| build(design).succeeds().json()["artifacts"][0]["cached"] == true;

    assert!(!is_cached("design.mlir"));
    let xclbin = sandbox.path(FOLDER).join("build/design.xclbin");
    let first = fs::read(&xclbin).unwrap();
    assert!(first.starts_with(b"xclbin2"));
    let owner = |path: &Path| path.metadata().unwrap().uid();
    assert_eq!(owner(&xclbin), owner(&sandbox.path("")));
    assert!(is_cached("design.mlir") && is_cached("design.py"));

    sandbox.write("en-t\u{ea}tes/factor.h", "#define FACTOR 4");
    assert!(!is_cached("design.mlir"));
    assert!(fs::read(&xclbin).unwrap() != first);
    write("kernels/scale.cc", "\nint broken = ;");
    build("design.mlir")
        .exits(1)
        .mentions(&["--> kernels/scale.cc:2:"]);
}

#[test]
#[ignore = "needs Podman, and the image of .ci/image"]
fn podman_builds_from_a_path_with_a_space_and_an_accent() {
    let image = env::var("NPU_BUILD_TEST_IMAGE").expect("set it to what .ci/image prints");
    builds_with_tools_that_we_cannot_see(&Sandbox::new(), |command| {
        // Podman finds its images and its settings through these.
        for name in ["HOME", "PATH", "XDG_RUNTIME_DIR", "CONTAINERS_CONF"] {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
        command.args(["--container", &image]);
    });
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_mounts_are_enough_for_an_engines_double() {
    let sandbox = Sandbox::new();
    let engine = Engine::new(&sandbox);
    builds_with_tools_that_we_cannot_see(&sandbox, |command| {
        engine.serve(command).arg("--container=iron");
    });
}

#[test]
fn trouble_with_the_engine_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", SCALE_DESIGN);
    sandbox.write("scale.cc", SCALE_KERNEL);
    let build = |image: &str| {
        let mut command = sandbox.command([".", &format!("--container={image}")]);
        Outcome::of(command.env("PATH", sandbox.outside("bin")))
    };
    build("iron")
        .exits(3)
        .mentions(&["found no Podman or Docker"]);
    build("--privileged")
        .exits(2)
        .mentions(&["is not the name of"]);
    script(
        &sandbox.outside("bin/docker"),
        "echo \"No such image: $7\" >&2; exit 125",
    );
    let user = format!("--user={}:", sandbox.path("").metadata().unwrap().uid());
    build("iron")
        .exits(3)
        .mentions(&["in the image `iron`", "No such image", &user]);
}

#[test]
fn docker_is_asked_whether_it_is_rootless() {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", SCALE_DESIGN);
    sandbox.write("scale.cc", SCALE_KERNEL);
    let docker = r#"[ "$1" = info ] && echo '[name=seccomp name=rootless]' && exit
        echo "given $7" >&2; exit 125"#;
    script(&sandbox.outside("bin/docker"), docker);
    let mut command = sandbox.command([".", "--container=iron"]);
    let outcome = Outcome::of(command.env("PATH", sandbox.outside("bin")));
    outcome.exits(3).mentions(&["given --user=0:0"]);
}
