//! Designs that share a context.

use npu_build::{Artifact, Chain, ErrorKind, Extra, Session};

use super::{WORDS, fails, ramp};
use crate::common::project::{NONE, Project};
use crate::common::{Sandbox, data};
use crate::mock;

/// The sample for a generation, as a design of this name.
fn named(sandbox: &Sandbox, generation: &str, name: &str) -> Artifact {
    let file = |name| data(&format!("samples/passthrough_{generation}/{name}"));
    let xclbin = std::fs::read(file("final.xclbin")).unwrap();
    let xclbin = sandbox.write(&format!("{name}.xclbin"), xclbin);
    Artifact::open_xclbin(xclbin, file("insts.bin")).unwrap()
}

#[test]
fn a_chain_spans_fused_designs_as_a_full_elf_or_else_as_an_xclbin() {
    mock::on(&["", "6.14", "npu1"], |driver| {
        let (sandbox, session) = (Sandbox::new(), Session::open(0).unwrap());
        let is_npu1 = session.fits("npu1".parse().unwrap());
        let generation = if is_npu1 { "npu1" } else { "npu2" };
        let members = ["norm", "2-up"].map(|it| named(&sandbox, generation, it));
        let fused = Artifact::fuse("mlp", &members).unwrap();
        assert_eq!(fused[1].kernel(), Some("_2_up"));
        assert_eq!(fused[0].xclbin(), fused[1].xclbin());
        assert_eq!(fused[0].extra(Extra::FullElf).is_none(), is_npu1);
        // Members that are fused already can be fused again, as prebuilt ones are.
        let again = Artifact::fuse("mlp", &[fused[0].clone(), members[1].clone()]).unwrap();
        assert_eq!(again[0].xclbin(), fused[0].xclbin());

        let saved = |it: &Artifact| Artifact::open(it.save(sandbox.path("saved")).unwrap());
        let [norm, up] = [0, 1].map(|it| session.load(&saved(&fused[it]).unwrap()).unwrap());
        let [mut a, mut b, mut c] = [(); 3].map(|()| session.alloc::<i32>(WORDS).unwrap());
        let mut chain = Chain::new();
        chain.push(&norm, (&a, &mut b)).unwrap();
        chain.push(&up, (&b, &mut c)).unwrap();
        for first in 1..=3 {
            a.upload(0, &ramp(first)).unwrap();
            chain.run_with((&mut c,)).unwrap();
            assert_eq!(c.read().unwrap(), ramp(first));
        }
        let (counts, trace) = (session.counts(), driver.take_trace());
        assert_eq!((counts.launches, counts.context_switches), (6, 0));
        assert_eq!(
            (counts.dispatches, trace.matches("EXEC_CMD").count()),
            (3, 3)
        );
        assert_eq!(trace.matches("CREATE_HWCTX").count(), 1);
        assert_eq!(trace.contains("CONFIG_HWCTX"), is_npu1 || driver.is_early());
    });
}

#[test]
fn designs_that_cannot_be_fused_are_named() {
    let sandbox = Sandbox::new();
    let [one, twin, old] = [("npu2", "a_b"), ("npu2", "a-b"), ("npu1", "old")]
        .map(|(generation, name)| named(&sandbox, generation, name));
    let refused = |members: &[Artifact], text| {
        fails(
            Artifact::fuse("net", members),
            ErrorKind::Usage,
            &["`net`", text],
        );
    };
    refused(&[], "it has 0 designs");
    refused(&vec![one.clone(); 33], "from 1 to 32");
    refused(&[one.clone(), twin], "would be named `a_b`");
    refused(&[one.clone(), old], "`a_b` is for npu2, but `old` for npu1");
    let shared = super::paired("xclbins/two_kernels.xclbin", &super::sample_code());
    refused(&[one, shared], "shares its xclbin");
}

const MANIFEST: &str = "devices = ['npu1', 'npu2']
designs.double = { file = 'design.mlir', kernels = 'scale.cc', defines = { FACTOR = 2 } }
designs.triple = { file = 'design.mlir', kernels = 'scale.cc', defines = { FACTOR = 3 } }
designs.alone = { file = 'design.mlir', kernels = 'scale.cc' }
fuse.both = ['double', 'triple']
";

#[test]
fn a_project_fuses_the_designs_that_it_names_for_each_device() {
    let project = Project::new();
    project.write("npu.toml", MANIFEST);
    project.build("both").succeeds();
    assert_eq!(
        project.files_in("build"),
        ["compile_commands.json", "double", "triple"]
    );
    for device in ["npu1", "npu2"] {
        let path = |name| format!("build/{name}/{device}/{name}.xclbin");
        assert!(project.read(&path("double")) == project.read(&path("triple")));
        let shown = project
            .build(&format!("inspect {}", path("triple")))
            .succeeds();
        shown.mentions(&["double", "triple"]);
    }
    assert_eq!(project.started_by("both"), NONE);
    project.build("").succeeds();
    assert!(project.json("build/alone/npu2/alone.json")["fused"].is_null());
    assert_eq!(
        project.json("build/triple/npu2/triple.json")["fused"]["name"],
        "both"
    );
}

#[test]
fn a_faulty_group_is_refused_at_its_line() {
    let project = Project::new();
    #[rustfmt::skip]
    let cases = [
        ("'triple']", "'tripel']", "did you mean `triple`?"),
        ("'triple']", "'double']", "`double` is fused twice"),
        ("['double', 'triple']", "[]", "takes the names of some designs"),
        ("fuse.both", "fuse.alone", "already the name of a design"),
        ("FACTOR = 3 }", "FACTOR = 3 }, devices = 'npu2'", "has other devices than `double`"),
    ];
    for (from, to, text) in cases {
        project.write("npu.toml", MANIFEST.replace(from, to));
        project.build("").exits(1).mentions(&[text, "npu.toml:5:"]);
    }
}
