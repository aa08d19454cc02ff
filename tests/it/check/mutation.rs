//! Working designs, broken at random: the checks and the simulator must agree on which hang.

use std::fs;

use npu_build::{Argument, Design, ErrorKind, Session, Severity, Target, Toolchain};

use super::{FIFOS, LOCKS};
use crate::common::{Sandbox, data, repository};

const MUTANTS_OF_EACH: usize = 40;

/// Each gives a line's replacement, if it applies to the line.
const MUTATIONS: [fn(&str, &mut fastrand::Rng) -> Option<String>; 6] = [
    |line, _| line.contains("objectfifo.release").then(String::new),
    |line, _| line.contains("dma_memcpy_nd").then(String::new),
    |line, random| {
        rescaled(line, "arith.constant ", random).filter(|_| line.contains("9223372036854775807"))
    },
    |line, random| rescaled(line, "}, ", random).filter(|_| line.contains("aie.objectfifo @")),
    |line, random| rescaled(line, "[1, 1, 1, ", random),
    |line, random| rescaled(line, "{init = ", random),
];

/// Changes the number that follows `before`.
fn rescaled(line: &str, before: &str, random: &mut fastrand::Rng) -> Option<String> {
    let (head, rest) = line.split_once(before)?;
    let (number, tail) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
    let number = match number.parse::<u64>().ok()? {
        ..=4 => random.u64(1..=4),
        size @ ..=0xffff_ffff => size / 4 * random.u64(1..=6),
        _ => random.u64(1..=100),
    };
    Some(format!("{head}{before}{number}{tail}"))
}

fn mutant(design: &str, random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<_> = design.lines().map(String::from).collect();
    let mut changes = random.usize(1..=2);
    while changes > 0 {
        let line = random.usize(..lines.len());
        if let Some(changed) = MUTATIONS[random.usize(..MUTATIONS.len())](&lines[line], random) {
            (lines[line], changes) = (changed, changes - 1);
        }
    }
    lines.join("\n")
}

/// The code of the fault that stops a run with real kernels and data.
fn simulated_fault(toolchain: &Toolchain, design: &Design) -> Option<String> {
    let artifact = toolchain
        .build(&design.clone().no_check(), Target::Simulator)
        .unwrap();
    let session = Session::simulator();
    let program = session.load(&artifact).unwrap();
    let parameters = artifact.parameters().unwrap().iter();
    let mut buffers: Vec<_> = parameters
        .map(|it| {
            session
                .alloc::<u8>(it.elements() * it.element().size())
                .unwrap()
        })
        .collect();
    let arguments: Vec<Argument<'_>> = buffers.iter_mut().map(Into::into).collect();
    let error = program.run(arguments).err()?;
    assert_eq!(error.kind(), ErrorKind::Design, "{error}");
    error.diagnostics()[0].code().map(String::from)
}

#[test]
fn the_checks_agree_with_the_simulator() {
    let sandbox = Sandbox::new();
    let toolchain = Toolchain::from_env().cache_dir(sandbox.outside("cache"));
    let with_kernel = |design, kernel| (fs::read_to_string(design).unwrap(), Some(kernel));
    let originals = [
        (FIFOS.to_owned(), None),
        (LOCKS.to_owned(), None),
        with_kernel(
            repository("designs/eltwise_mul/design.mlir"),
            repository("designs/eltwise_mul/mul.cc"),
        ),
        with_kernel(
            data("cases/cyclic_wait/good.mlir"),
            data("cases/cyclic_wait/kernel.cc"),
        ),
        with_kernel(
            data("cases/unfilled_fifo/good.mlir"),
            data("cases/unfilled_fifo/kernel.cc"),
        ),
    ];
    let (mut random, mut hangs) = (fastrand::Rng::with_seed(7), 0);
    for (original, kernel) in &originals {
        for _ in 0..MUTANTS_OF_EACH {
            let text = mutant(original, &mut random);
            let design = kernel
                .iter()
                .fold(Design::from_mlir("mutant", &text).unwrap(), Design::kernel);
            let findings = toolchain.check(&design).unwrap();
            let findings = findings.diagnostics();
            assert!(
                findings.iter().all(|it| it.code() != Some("undecided")),
                "{text}"
            );
            let error = findings.iter().find(|it| it.severity() == Severity::Error);
            let fault = simulated_fault(&toolchain, &design);
            assert_eq!(error.and_then(|it| it.code()), fault.as_deref(), "{text}");
            hangs += usize::from(fault.is_some());
        }
    }
    let total = originals.len() * MUTANTS_OF_EACH;
    println!("{hangs} of {total} mutants hang");
    assert!((total / 5..total * 4 / 5).contains(&hangs));
}
