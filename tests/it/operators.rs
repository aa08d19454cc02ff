//! The scripts of designs/operators. Their cases are run as a command of docs/operators.md.

use crate::common::{Outcome, Sandbox, repository};

/// A file of the operators' folder, by its whole path.
fn file(name: &str) -> String {
    let path = repository("designs/operators").join(name);
    path.display().to_string()
}

/// The arguments for `command` on an operator's script, with no kernel.
fn words(command: &str, operator: &str, device: &str, options: &str) -> Vec<String> {
    let script = file(&format!("{operator}/{operator}.py"));
    let words = [command, &script, "--device", device, "--"].into_iter();
    words.chain(options.split(' ')).map(Into::into).collect()
}

#[test]
#[ignore = "needs python3"]
fn the_product_takes_the_whole_array_of_the_device_that_is_asked_for() {
    let sandbox = Sandbox::new();
    for (device, cores) in [("npu1", 16), ("npu2", 32), ("npu2_4col", 16)] {
        let mut words = words("inspect", "gemm", device, "-N 384");
        words.insert(1, "--json".into());
        let report = sandbox.run(words).succeeds().json();
        assert_eq!(report["cores"], cores, "{device}");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_size_that_does_not_fit_is_refused_with_the_remedy() {
    let sandbox = Sandbox::new();
    for (operator, options, said) in [
        ("gemm", "-M 50", "-M must be a multiple of 32; pad 50 to 64"),
        ("gemm", "-K 0", "'0' is not a whole number above 0"),
        ("gemm", "-N 65536", "-N may be at most 32768, not 65536"),
        ("norm", "--width 8192", "--width may be at most 6144"),
        ("norm", "--epsilon nan", "--epsilon must be from 1e-30"),
        ("gelu", "--count 33", "pad 33 to 64"),
        ("attention", "--length 544", "--length may be at most 512"),
        ("attention", "--head-size 24", "pad 24 to 32"),
    ] {
        let outcome = sandbox.run(words("check", operator, "npu2", options));
        assert_ne!(outcome.mentions(&[said]).status, Some(0));
    }
}

/// The simulator executes aiecc's instructions, on the design as aiecc placed it.
#[test]
#[ignore = "needs the real aiecc"]
fn real_aiecc_builds_every_operator_and_its_instructions_give_right_results() {
    let sandbox = Sandbox::new();
    for device in ["npu1", "npu2"] {
        for (operator, options, reference) in [
            ("gemm", "-M 96 -N 384 --bias --gelu", "gemm_with_gelu"),
            ("norm", "--residual", "layer_norm_of_sum"),
            ("gelu", "--count 4096", "gelu"),
            ("attention", "--length 96", "attention"),
        ] {
            let kernel = file(&format!("{operator}/{operator}.cc"));
            let mut build = words("build", operator, device, options);
            build.insert(2, kernel.clone());
            Outcome::of(&mut sandbox.with_real_tools(build)).succeeds();

            let record = format!("build/{operator}.json");
            let reference = format!("--reference={}:{reference}", file("references.py"));
            let run = ["run", &record, &kernel, &reference, "--rel-l2=0.01"];
            Outcome::of(sandbox.with_real_tools(run).arg("--backend=sim")).succeeds();
        }
    }
}
