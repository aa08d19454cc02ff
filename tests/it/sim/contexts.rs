//! Fused designs, and the limit on contexts, as the simulator models them.

use npu_build::{
    Artifact, Chain, Design, ErrorKind, Generation, LoadOptions, Program, Session, Target,
    Toolchain,
};

use super::support::one_core;

/// A design for npu1 that adds to its input how many calls its kernel has had before.
fn counter() -> impl Fn(&str) -> Artifact {
    let sandbox = one_core(
        "static int calls;\nfor (int i = 0; i < 64; i++) out[i] = in[i] + calls;\ncalls++;",
    );
    move |name| {
        let design = Design::open(sandbox.path("design.mlir"))
            .unwrap()
            .named(name);
        let design = (design.kernel(sandbox.path("kernel.cc"))).device(Generation::Npu1.device());
        let toolchain = Toolchain::from_env().cache_dir(sandbox.outside("cache"));
        toolchain.build(&design, Target::Simulator).unwrap()
    }
}

/// How many calls the kernel had had before this run, which makes four more.
fn earlier_calls(session: &Session, program: &Program) -> i32 {
    let [x, mut y] = [(); 2].map(|()| session.alloc::<i32>(256).unwrap());
    program.run((&x, &mut y)).unwrap();
    y.read().unwrap()[0]
}

#[test]
fn a_seventh_design_for_npu1_evicts_the_oldest_that_does_not_keep_its_state() {
    let (session, artifact) = (Session::simulator(), counter()("counter"));
    let keep = LoadOptions::new().keep_state(true);
    let mut programs = vec![session.load_with(&artifact, &keep).unwrap()];
    assert_eq!(earlier_calls(&session, &programs[0]), 0);
    for _ in 1..7 {
        programs.push(session.load(&artifact).unwrap());
        assert_eq!(earlier_calls(&session, programs.last().unwrap()), 0);
    }
    assert_eq!(session.counts().evictions, 1);
    let calls = [0, 2, 1].map(|it| earlier_calls(&session, &programs[it]));
    assert_eq!(calls, [4, 4, 0]);

    // A second program of the design sees the state that the first keeps, as on an NPU.
    let twin = session.load_with(&artifact, &keep).unwrap();
    assert_eq!(earlier_calls(&session, &twin), 8);

    let apart = |rate| session.load_with(&artifact, &keep.clone().rate(rate));
    programs.extend((1..=5).map(|rate| apart(rate).unwrap()));
    let refusal = session.load(&artifact).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unavailable);
    assert!(
        refusal.to_string().contains("has 6, as an npu1 does"),
        "{refusal}"
    );
}

#[test]
fn a_chain_spans_fused_designs_and_a_change_of_member_starts_the_array_afresh() {
    let (session, members) = (Session::simulator(), ["first", "second"].map(counter()));
    let fused = Artifact::fuse("pair", &members).unwrap();
    let [first, second] = [0, 1].map(|it| session.load(&fused[it]).unwrap());
    let order = [&first, &first, &second, &first, &second, &second];
    assert_eq!(
        order.map(|it| earlier_calls(&session, it)),
        [0, 4, 0, 0, 0, 4]
    );

    let [mut a, mut b, mut c] = [(); 3].map(|()| session.alloc::<i32>(256).unwrap());
    let mut chain = Chain::new();
    chain.push(&first, (&a, &mut b)).unwrap();
    chain.push(&second, (&b, &mut c)).unwrap();
    for value in [10, 20] {
        a.write().unwrap().fill(value);
        assert_eq!(chain.run_with((&a, &mut c)).unwrap().warnings().len(), 0);
        assert_eq!(c.read().unwrap()[191..193], [value + 4, value + 6]);
    }
    let counts = session.counts();
    assert_eq!(
        (counts.launches, counts.dispatches, counts.context_switches),
        (10, 8, 0)
    );

    let stranger = chain.push(&session.load(&members[0]).unwrap(), (&a, &mut b));
    assert!(
        stranger
            .unwrap_err()
            .to_string()
            .contains("`[fuse]` in npu.toml")
    );
}
