//! Whatever is done to a project, a build gives what one without the cache gives.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use fastrand::Rng;

use super::project::*;
use crate::common::doubles::SCALE_DESIGN;

const STEPS: usize = 40;
/// Where the two headers may be, in the order of the search. The last folder always has both.
const FOLDERS: [&str; 3] = ["", "first/", "include/"];
const HEADERS: [&str; 2] = ["factor.h", "sub/term.h"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    files: BTreeMap<String, String>,
    define: String,
}

impl State {
    fn new(rng: &mut Rng) -> Self {
        let mut state = Self {
            files: BTreeMap::new(),
            define: "-DN=1".into(),
        };
        state.edit_source(rng);
        state.edit_design(rng);
        (HEADERS.iter()).for_each(|name| state.edit_header(rng, "include/", name));
        state
    }

    fn edit_source(&mut self, rng: &mut Rng) {
        let head = ["#include \"factor.h\"", "#include <factor.h>"][rng.usize(..2)];
        self.files.insert("scale.cc".into(), kernel(head));
    }

    fn edit_design(&mut self, rng: &mut Rng) {
        let design = SCALE_DESIGN
            .replace("2 : i32", ["2 : i32", "3 : i32"][rng.usize(..2)])
            .replace("1, 256]", ["1, 256]", "1, 128]", "1, 192]"][rng.usize(..3)]);
        self.files.insert("scale.mlir".into(), design);
    }

    fn edit_header(&mut self, rng: &mut Rng, folder: &str, name: &str) {
        let value = rng.u8(1..10);
        let text = match name {
            "factor.h" => {
                format!("#include \"sub/term.h\"\n#define FACTOR ({value}0 + TERM + N)\n")
            }
            _ => format!("#define TERM {value}00\n"),
        };
        self.files.insert(format!("{folder}{name}"), text);
    }

    /// Changes only the files that differ, half of them so that their times do not show it.
    fn apply(&self, before: &Self, project: &Project, rng: &mut Rng) {
        for name in before
            .files
            .keys()
            .filter(|it| !self.files.contains_key(*it))
        {
            fs::remove_file(project.path(name)).unwrap();
        }
        for (name, text) in &self.files {
            match before.files.get(name) {
                Some(old) if old == text => {}
                Some(old) if old.len() == text.len() && rng.bool() => {
                    edit_unseen(&project.path(name), old, text);
                }
                _ => project.write(name, text),
            }
        }
    }
}

fn wander(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let mut project = Project::new();
    let mut history = vec![State::new(rng)];
    (history[0].files.iter()).for_each(|(name, text)| project.write(name, text));
    let mut expected = HashMap::new();

    for step in 0..STEPS {
        let before = history.last().unwrap();
        let mut state = before.clone();
        let (folder, name) = (FOLDERS[rng.usize(..3)], HEADERS[rng.usize(..2)]);
        match rng.u8(..12) {
            0 => state.edit_source(rng),
            1 | 2 => state.edit_design(rng),
            3 => state.define = format!("-DN={}", rng.u8(1..4)),
            4..=6 => state.edit_header(rng, folder, name),
            7 => {
                // Moves a shadowing header to the other folder, or deletes what is there.
                let from = rng.usize(..2);
                let [from, to] = [from, 1 - from].map(|it| format!("{}{name}", FOLDERS[it]));
                match state.files.remove(&from) {
                    Some(text) => state.files.insert(to, text),
                    None => state.files.remove(&to),
                };
            }
            8 | 9 => state = history[rng.usize(..history.len())].clone(),
            10 => project = project.copy(&format!("copy {step}")),
            _ => {
                let moved = project.sandbox.outside(&format!("moved {step}"));
                fs::rename(&project.folder, &moved).unwrap();
                project.folder = moved;
            }
        }
        state.apply(before, &project, rng);

        project.tools.take_starts();
        let log = project.build(&[&state.define]).stderr;
        let context = format!("seed {seed}, step {step}: {log}");
        if expected.contains_key(&state) {
            assert_eq!(project.tools.take_tools(), NOTHING, "{context}");
        }
        let uncached = || project.uncached(&[&state.define]);
        let expected = expected.entry(state.clone()).or_insert_with(uncached);
        assert!(project.outputs("build") == *expected, "{context}");
        history.push(state);
    }
}

#[test]
fn random_edits_reverts_and_moves() {
    let seeds = std::env::var("NPU_BUILD_TEST_SEEDS").map_or(1, |it| it.parse().unwrap());
    (0..seeds).for_each(wander);
}
