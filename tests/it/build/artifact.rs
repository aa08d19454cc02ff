//! The build record, and artifacts as the library reads them.

use npu_build::{Artifact, Direction, ErrorKind, Target};

use super::{Project, SCALE};
use crate::common::doubles::SCALE_DESIGN;

fn built() -> Project {
    let project = Project::new();
    project.write("include/n.h", "");
    project.edit(
        "scale.cc",
        "extern",
        "#include <n.h>\n#include <aie_api/aie.hpp>\nextern",
    );
    project.build(&format!("{SCALE} -Iinclude")).succeeds();
    project
}

#[test]
fn the_record_says_what_was_built_from_what() {
    let project = built();
    let record = project.json("build/design.json");
    assert_eq!(
        (&record["format"], &record["version"]),
        (&"npu-build record".into(), &1.into())
    );
    assert_eq!(record["design"]["text"], SCALE_DESIGN);
    assert!(
        record["placed_design"]["text"]
            .as_str()
            .unwrap()
            .contains("aie.core")
    );
    assert_eq!(record["tools"]["aiecc"]["version"], "1.4.2");
    assert!(
        record["files"]
            .as_object()
            .unwrap()
            .keys()
            .eq(["include/n.h", "scale.cc"]),
        "{record}"
    );

    project
        .build(&format!("{SCALE} -Iinclude -DUNUSED"))
        .succeeds();
    assert_ne!(
        project.json("build/design.json")["recipe"],
        record["recipe"]
    );
}

#[test]
fn an_artifact_is_read_back_whole_or_refused() {
    let project = built();
    for path in ["build", "build/design.json", "build/design.xclbin"] {
        let artifact = Artifact::open(project.path(path)).unwrap();
        assert_eq!(
            artifact.instructions().unwrap(),
            project.read("build/design.insts.bin")
        );
        assert_eq!(
            artifact.parameters().unwrap()[1].direction(),
            Direction::Out
        );
        assert!(artifact.runs_on(Target::Npu) && !artifact.runs_on(Target::Simulator));
    }
    let [record, xclbin, insts] =
        ["json", "xclbin", "insts.bin"].map(|it| project.read(&format!("build/design.{it}")));
    let embedded = Artifact::from_bytes(&record, &[&insts, &xclbin]).unwrap();
    assert_eq!(
        std::fs::read(embedded.save(project.path("again")).unwrap()).unwrap(),
        record
    );

    let text = String::from_utf8(record).unwrap();
    for (edited, kind, complaint) in [
        (
            text.replace("\"version\": 1,", "\"version\": 99,"),
            ErrorKind::Unsupported,
            "newer",
        ),
        (
            text.replace("design.xclbin", "../x"),
            ErrorKind::Invalid,
            "not a plain file name",
        ),
        (
            text.replace("design.insts.bin", "design.xclbin"),
            ErrorKind::Invalid,
            "another build",
        ),
        (
            text[..text.len() / 2].to_owned(),
            ErrorKind::Invalid,
            "damaged",
        ),
        ("{}".to_owned(), ErrorKind::Invalid, "not a build record"),
    ] {
        let error = Artifact::open(project.write("build/design.json", edited)).unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(complaint),
            "{error}"
        );
    }
}

#[test]
fn a_users_own_json_is_not_overwritten() {
    let project = Project::new();
    project.write("design.json", "{\"mine\": true}");
    project
        .build("design.mlir scale.cc -o .")
        .exits(1)
        .mentions(&["would overwrite"]);
    assert_eq!(project.json("design.json")["mine"], true);

    project.write("design.json", SCALE_DESIGN);
    project.build("design.json scale.cc -o .").exits(1);
    assert_eq!(project.read("design.json"), SCALE_DESIGN.as_bytes());
}

#[test]
fn a_rebuild_removes_the_outputs_that_it_no_longer_makes() {
    let project = Project::new();
    project.build("design.mlir scale.cc --emit pdi").succeeds();
    assert!(project.path("build/design.pdi").exists());
    project.build("design.mlir scale.cc").succeeds();
    assert!(!project.path("build/design.pdi").exists());
}

#[test]
#[cfg(feature = "sim")]
fn a_program_can_follow_a_build() {
    use npu_build::{BuildEvent, Design, Target, Toolchain};

    let project = Project::new();
    let (sender, events) = std::sync::mpsc::channel();
    let toolchain = Toolchain::from_env().cache_dir(project.outside("cache"));
    let toolchain = toolchain.observe(move |event| match event {
        BuildEvent::Started(step) => sender.send(step.verb).unwrap(),
        BuildEvent::Fresh(_) => sender.send("Fresh").unwrap(),
        _ => {}
    });
    let design = Design::open(project.path("design.mlir")).unwrap();
    let design = design.kernel(project.path("scale.cc"));
    for expected in [&["Compiling", "Linking"][..], &["Fresh"]] {
        toolchain.build(&design, Target::Simulator).unwrap();
        assert_eq!(Vec::from_iter(events.try_iter()), expected);
    }
}
