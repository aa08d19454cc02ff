//! The simulator in a shared library, as in a Python extension module. host.cc calls it.

#![allow(unsafe_code)]

use std::sync::{LazyLock, Mutex};

use npu_build::{Artifact, Buffer, Design, Program, Result, Session, Target, Toolchain};

static ARTIFACT: LazyLock<Result<Artifact>> = LazyLock::new(|| {
    let design = Design::open("design.mlir")?.kernel("kernel.cc");
    Toolchain::from_env().build(&design, Target::Simulator)
});
static LOADED: Mutex<Option<Loaded>> = Mutex::new(None);

struct Loaded {
    session: Session,
    program: Program,
    input: Buffer<i32>,
    spare: Vec<Buffer<u8>>,
}

/// Loads the design of the working directory, with an input of sevens and some spare buffers.
#[unsafe(no_mangle)]
pub extern "C" fn load(spare: usize) {
    let session = Session::simulator();
    let artifact = ARTIFACT.as_ref().unwrap_or_else(|it| fail(it));
    *LOADED.lock().unwrap() = Some(Loaded {
        spare: (0..spare).map(|_| session.alloc(4).unwrap()).collect(),
        program: session.load(artifact).unwrap_or_else(|it| fail(&it)),
        input: session.upload(&[7; 256]).unwrap(),
        session,
    });
}

/// Runs it, and prints the first word of the output.
#[unsafe(no_mangle)]
pub extern "C" fn run() {
    let loaded = LOADED.lock().unwrap();
    let loaded = loaded.as_ref().unwrap();
    let mut output = loaded.session.alloc::<i32>(256).unwrap();
    let ran = loaded.program.run((&loaded.input, &mut output));
    ran.unwrap_or_else(|it| fail(&it));
    let (first, spare) = (output.read().unwrap()[0], loaded.spare.len());
    println!("{first} with {spare} spare");
}

/// Drops all that `load` made.
#[unsafe(no_mangle)]
pub extern "C" fn unload() {
    LOADED.lock().unwrap().take();
}

fn fail(error: &npu_build::Error) -> ! {
    eprintln!("{error}");
    std::process::exit(1)
}
