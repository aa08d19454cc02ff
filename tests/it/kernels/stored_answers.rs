//! xdna-emu's cases of rounding, saturation and conversion, whose answers come from AMD's model and
//! from silicon. Each is a design, a kernel, and a test.cpp that holds the inputs and then `EXP`.

use super::snapshot::Snapshot;
use crate::common::{Outcome, Sandbox, corpus};

#[test]
#[ignore = "needs the corpus and its repositories"]
fn every_case_of_the_corpus_gives_its_stored_bits() {
    let snapshot = Snapshot::of(&corpus::group("run-srs", "kernel")[0]);
    let cases = snapshot
        .paths()
        .filter(|path| path.starts_with("tests/vector-verify/"));
    let mut checked = 0;
    for folder in cases.filter_map(|path| path.strip_suffix("test.cpp")) {
        let arrays = arrays_of(&snapshot.read(&format!("{folder}test.cpp")));
        let Some(((name, expected), inputs)) = arrays.split_last() else {
            continue;
        };
        if name == "EXP" {
            assert_eq!(&run(&snapshot, folder, inputs), expected, "{folder}");
            checked += 1;
        }
    }
    println!("{checked} cases give their stored bits");
    assert!(checked > 60);
}

type Array = (String, Vec<u8>);

fn run(snapshot: &Snapshot, folder: &str, inputs: &[Array]) -> Vec<u8> {
    let sandbox = Sandbox::new();
    let is_kernel = |path: &&str| path.starts_with(folder) && path.ends_with(".cc");
    let kernel = snapshot.paths().find(is_kernel).unwrap();
    let design = format!("{folder}aie.mlir");
    for path in [kernel, &design] {
        snapshot.write(path, &sandbox.path(""));
    }
    let mut command = sandbox.command(["run", &design, kernel]);
    command.args(["--backend=sim", "--device=npu1_1col"]);
    for (position, (name, bytes)) in inputs.iter().enumerate() {
        sandbox.write(name, bytes);
        command.arg(format!("--in={position}={name}"));
    }
    Outcome::of(command.arg(format!("--out={}=out", inputs.len()))).succeeds();
    sandbox.read("out")
}

/// Each `static const int16_t NAME[8] = {...};`, as little-endian bytes.
fn arrays_of(source: &str) -> Vec<Array> {
    let array = |text: &str| {
        let (element, rest) = text.split_once("_t ")?;
        let bits: usize = element
            .trim_start_matches(char::is_alphabetic)
            .parse()
            .ok()?;
        let (name, rest) = rest.split_once('[')?;
        let numbers = rest.split(['{', '}']).nth(1)?.split(',');
        let numbers = numbers.filter_map(|number| number.trim().parse::<i64>().ok());
        let bytes = numbers.flat_map(|number| number.to_le_bytes().into_iter().take(bits / 8));
        Some((name.to_owned(), bytes.collect()))
    };
    source
        .split("static const ")
        .skip(1)
        .filter_map(array)
        .collect()
}
