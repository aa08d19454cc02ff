//! Keeps true the table in docs/verification.md that compares `profile` with real NPUs.

use std::fs::read_to_string;

use serde_json::Value;

use super::profile::number;
use super::support::design_text;
use crate::common::{Sandbox, data, repository};

type Row = Vec<String>;

/// The rows of the summary, of kernels and transfers, and of whole launches.
fn tables() -> [Vec<Row>; 3] {
    let page = read_to_string(repository("docs/verification.md")).unwrap();
    let section = page
        .split("\n## ")
        .find(|it| it.starts_with("The bound of"));
    let tables = section
        .unwrap()
        .split("\n\n")
        .filter(|it| it.starts_with('|'));
    let cells = |line: &str| Row::from_iter(line.split('|').skip(1).map(|it| it.trim().into()));
    let tables = tables.map(|it| Vec::from_iter(it.lines().skip(2).map(cells)));
    Vec::from_iter(tables).try_into().unwrap()
}

fn figure(cell: &str) -> f64 {
    cell.replace(',', "").parse().unwrap()
}

#[test]
fn the_table_was_made_with_todays_constants() {
    let source = read_to_string(repository("src/machine/costs.rs")).unwrap();
    let lines = source.lines().map(str::trim);
    let lines = lines
        .skip_while(|&it| it != "Self {")
        .skip(1)
        .take_while(|&it| it != "}");
    let used = read_to_string(data("sim/costs_of_the_table.txt")).unwrap();
    assert_eq!(
        Vec::from_iter(lines.filter(|it| !it.starts_with("//"))),
        Vec::from_iter(used.lines()),
        "work out the bounds in docs/verification.md again, and then record the new constants"
    );
}

#[test]
fn the_ratios_and_the_summary_follow_from_the_rows() {
    let [summary, small, launches] = tables();
    // Each as its work, whether it is in cycles, the measurement, the ratio and the half.
    let mut rows = Vec::new();
    for (table, measured, half) in [(&small, 2, 5), (&launches, 3, 7)] {
        for row in table {
            let [measured, bound, ratio] = [0, 1, 2].map(|it| figure(&row[measured + it]));
            // The page rounds all three.
            assert!((measured / bound / ratio - 1.0).abs() < 0.02, "{row:?}");
            rows.push((&row[0], half == 5, measured, ratio, &row[half]));
        }
    }
    for (index, line) in summary.iter().enumerate() {
        let chosen = rows
            .iter()
            .filter(|&&(work, in_cycles, measured, _, half)| match index {
                0 => true,
                1 => half == "fit",
                2 => half == "held out",
                3 => in_cycles,
                4 => work.starts_with("GEMV") && measured >= 600.0,
                5 => work.starts_with("GEMM") && measured >= 600.0,
                _ => !in_cycles && measured < 600.0,
            });
        let mut ratios = Vec::from_iter(chosen.map(|it| it.3));
        ratios.sort_by(f64::total_cmp);
        let count = ratios.len();
        let median = f64::midpoint(ratios[(count - 1) / 2], ratios[count / 2]);
        let found = [count as f64, ratios[0], median, ratios[count - 1]];
        for ((found, cell), rounding) in found.iter().zip(&line[1..]).zip([0.0, 0.006, 0.011, 0.06])
        {
            assert!(
                (found - figure(cell)).abs() <= rounding,
                "{found} in {line:?}"
            );
        }
    }
}

/// The rows whose kernels are simple enough to write anew.
#[test]
fn our_own_designs_give_the_bounds_of_their_rows() {
    let [_, rows, _] = tables();
    let check = |work: &str, measured: &str, found: f64| {
        let row = rows.iter().find(|it| it[0] == work && it[2] == measured);
        assert_eq!(figure(&row.unwrap()[3]), found.round(), "{work}");
    };
    let sandbox = Sandbox::new();
    sandbox.copy(&data("sim/bounds"));
    let profile = |kernel: &str, words: usize| {
        let design = (design_text("one_core").replace("npu2", "npu1"))
            .replace("@kernel", &format!("@{kernel}"))
            .replace("64xi32", &format!("{words}xi32"))
            .replace("1, 256]", &format!("1, {}]", 4 * words));
        sandbox.write("design.mlir", design);
        let report = sandbox.figures("design.mlir kernel.cc --trace t.json");
        number(&report["kernels"][0]["cycles_per_call"])
    };
    let scalar = profile("scale", 1024);
    check("Scale 1,024 i32, scalar", "10,245", scalar);
    check("Scale 1,024 i32, scalar", "12,297", scalar);
    check("Add to 256 i8, scalar", "2,502", profile("offset", 64));
    check("The same with vectors", "35", profile("offset_vectors", 64));
    check("Copy 2 KiB: a call", "71", profile("copy", 512));

    let timeline: Value = serde_json::from_slice(&sandbox.read("t.json")).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    let calls = Vec::from_iter(events.iter().filter(|it| it["cat"] == "kernel"));
    let gap = (number(&calls[1]["ts"]) - number(&calls[0]["ts"])) * 1030.0;
    check("The same: from call to call", "514", gap);
}
