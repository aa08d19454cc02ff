//! The library's simulator, in a test program that makes no set-up call.

use std::sync::LazyLock;
use std::time::Duration;

use npu_build::{Artifact, Design, ErrorKind, Program, Result, Session, Target, Toolchain};

use super::support::one_core;

const CRASH: i32 = 1;
const SPIN: i32 = 2;
const DAWDLE: i32 = 3;

/// Its kernel does what the input says, and gives the number of its calls.
static OBEDIENT: LazyLock<Artifact> = LazyLock::new(|| {
    let sandbox = one_core(
        "static int calls;
        if (in[0] == 1) out[1 << 28] = 0;
        while (*(volatile int *)in == 2) {}
        if (in[0] == 3) system(\"sleep 0.01\");
        out[0] = ++calls;",
    );
    let design = Design::open(sandbox.path("design.mlir")).unwrap();
    let design = design.kernel(sandbox.path("kernel.cc"));
    let toolchain = Toolchain::from_env().no_cache();
    toolchain.build(&design, Target::Simulator).unwrap()
});

fn load(artifact: &Artifact) -> (Session, Program) {
    let session = Session::simulator();
    let program = session.load(artifact).unwrap();
    (session, program)
}

/// How many calls the kernel has had by the end of the run.
fn calls((session, program): &(Session, Program), order: i32) -> Result<i32> {
    let (input, mut output) = (session.upload(&[order; 256])?, session.alloc::<i32>(256)?);
    program.run((&input, &mut output))?;
    Ok(output.read()?[192])
}

#[test]
fn state_lasts_from_run_to_run_and_belongs_to_one_program() {
    let (first, second) = (load(&OBEDIENT), load(&OBEDIENT));
    let counts = [&first, &first, &second].map(|it| calls(it, 0).unwrap());
    assert_eq!(counts, [4, 8, 4]);
}

#[test]
fn a_crash_fails_its_run_and_the_program_starts_afresh() {
    let loaded = load(&OBEDIENT);
    assert_eq!(calls(&loaded, 0).unwrap(), 4);
    let error = calls(&loaded, CRASH).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Run);
    assert!(error.to_string().contains("kernel.cc:6"), "{error}");
    assert_eq!(calls(&loaded, 0).unwrap(), 4);
}

#[test]
fn a_cancelled_run_fails_and_those_around_it_do_not() -> Result<()> {
    let loaded = load(&OBEDIENT);
    let (session, program) = &loaded;
    let (input, mut output) = (session.upload(&[0; 256])?, session.alloc::<i32>(256)?);
    let before = program.start((&input, &mut output))?;
    let spin = session.upload(&[SPIN; 256])?;
    let endless = program.start((&spin, &mut output))?;
    assert!(before.wait_for(Duration::MAX));
    before.cancel();
    assert!(!endless.wait_for(Duration::from_millis(200)));
    endless.cancel();
    before.wait()?;
    assert_eq!(endless.wait().unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(calls(&loaded, 0)?, 4);
    Ok(())
}

#[test]
fn the_output_of_a_failed_run_gives_its_cause_first() -> Result<()> {
    let (session, program) = load(&OBEDIENT);
    let (input, mut output) = (session.upload(&[CRASH; 256])?, session.alloc::<i32>(256)?);
    let failure = program.run((&input, &mut output)).unwrap_err();
    assert_eq!(
        output.read().unwrap_err().diagnostics()[0],
        failure.diagnostics()[0]
    );
    Ok(())
}

#[test]
fn a_kernel_that_never_returns_meets_the_timeout() {
    let mut loaded = load(&OBEDIENT);
    loaded.1.set_timeout(Some(Duration::from_millis(200)));
    assert_eq!(calls(&loaded, SPIN).unwrap_err().kind(), ErrorKind::Timeout);
    loaded.1.set_timeout(None);
    assert_eq!(calls(&loaded, 0).unwrap(), 4);
}

#[test]
fn a_run_that_ends_late_has_timed_out() {
    let mut loaded = load(&OBEDIENT);
    loaded.1.set_timeout(Some(Duration::from_millis(20)));
    assert_eq!(
        calls(&loaded, DAWDLE).unwrap_err().kind(),
        ErrorKind::Timeout
    );
}

#[test]
fn a_kernel_that_never_returns_is_stopped_even_with_no_timeout() {
    let error = calls(&load(&OBEDIENT), SPIN).unwrap_err();
    assert_eq!(error.diagnostics()[0].code(), Some("kernel-timeout"));
}

#[test]
fn a_program_outlives_the_thread_that_loaded_it() {
    let loaded = std::thread::spawn(|| load(&OBEDIENT)).join().unwrap();
    assert_eq!(calls(&loaded, 0).unwrap(), 4);
}

#[test]
fn an_embedded_artifact_runs_unless_the_cpu_lacks_what_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    let record = std::fs::read_to_string(OBEDIENT.save(&folder).unwrap()).unwrap();
    let library = std::fs::read(folder.path().join("design.sim0.so")).unwrap();
    let embed = |record: &str| Artifact::from_bytes(record.as_bytes(), &[&library]).unwrap();
    assert_eq!(calls(&load(&embed(&record)), 0).unwrap(), 4);

    let foreign = embed(&record.replace("\"sse3\"", "\"avx1024\""));
    let error = Session::simulator().load(&foreign).unwrap_err();
    assert!(error.to_string().contains("a CPU with avx1024"), "{error}");
}

#[test]
fn a_library_of_a_later_abi_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let record = std::fs::read(OBEDIENT.save(&folder).unwrap()).unwrap();
    let mut record: serde_json::Value = serde_json::from_slice(&record).unwrap();
    let library = std::fs::read(folder.path().join("design.sim0.so")).unwrap();
    let embed = |record: String| Artifact::from_bytes(record.as_bytes(), &[&library]).unwrap();

    record["simulator"][0]["abi"] = 1000.into();
    let error = Session::simulator().load(&embed(record.to_string()));
    let error = error.unwrap_err().to_string();
    assert!(error.contains("a newer npu-build"), "{error}");
}

#[test]
fn floats_of_the_wrong_kind_are_refused() {
    let design = Design::open(crate::common::data("samples/passthrough_npu2/design.mlir")).unwrap();
    let artifact = Toolchain::from_env()
        .no_cache()
        .build(&design, Target::Simulator);
    let (session, program) = load(&artifact.unwrap());
    let mut output = session.alloc::<f32>(1024).unwrap();
    let error = program
        .run((&session.upload(&[1.5; 1024]).unwrap(), &mut output))
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("a buffer of f64, but the design declares i32"),
        "{error}"
    );
    program
        .run((&session.upload(&[1.5_f32; 1024]).unwrap(), &mut output))
        .unwrap();
    assert_eq!(output.read().unwrap()[1023], 1.5);
}
