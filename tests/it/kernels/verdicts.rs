//! What the headers refuse and accept. One compile judges all of verdicts.tsv.

use std::fmt::Write;

use super::compiler::{AIE2, AIE2P, Compiler, prelude};
use crate::common::{Outcome, Sandbox};

const PREAMBLE: &str = "#include <aie_api/aie.hpp>
template <class T> T &any();
#define V(T, N) aie::vector<T, N>(any<aie::vector<T, N>>())
#define A(Tag, N) aie::accum<Tag, N>(any<aie::accum<Tag, N>>())
#define P(T) any<T *>()
";

struct Verdict {
    refused_on: &'static str,
    words: &'static str,
    expression: &'static str,
}

fn verdicts() -> Vec<Verdict> {
    let rows = include_str!("verdicts.tsv").lines();
    let verdict = |row: &'static str| match row.split('\t').collect::<Vec<_>>()[..] {
        [refused_on, words, expression] => Verdict {
            refused_on,
            words,
            expression,
        },
        _ => panic!("not three columns: {row}"),
    };
    rows.filter(|row| !row.starts_with('#'))
        .map(verdict)
        .collect()
}

fn holds(compiler: Compiler, architecture: &str, generation: char) {
    let verdicts = verdicts();
    let mut source = PREAMBLE.to_owned();
    for (index, verdict) in verdicts.iter().enumerate() {
        let expression = verdict.expression;
        writeln!(source, "#line 1 \"row{index}\"").unwrap();
        writeln!(source, "void row{index}() {{ (void)({expression}); }}").unwrap();
    }
    let sandbox = Sandbox::new();
    let mut command = compiler.cxx();
    command.args([architecture, "-w", "-fsyntax-only", "-include"]);
    command.arg(prelude()).arg(sandbox.write("all.cc", source));
    command.args(match compiler {
        Compiler::Gcc => ["-fmax-errors=0", "-ftrack-macro-expansion=0"],
        Compiler::Clang => ["-ferror-limit=0", "-ftemplate-backtrace-limit=0"],
    });
    let log = Outcome::of(&mut command).stderr;

    let is_wrong = |&(index, verdict): &(usize, &Verdict)| {
        let is_refused = log.contains(&format!("row{index}:1:"));
        let mut errors = log.lines().filter(|line| line.contains(" error: "));
        match verdict.refused_on.contains(generation) {
            true => !is_refused || !errors.any(|line| line.contains(verdict.words)),
            false => is_refused,
        }
    };
    let wrong = verdicts.iter().enumerate().filter(is_wrong);
    let wrong: Vec<_> = wrong.map(|(_, verdict)| verdict.expression).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn hold_under_gcc() {
    holds(Compiler::Gcc, AIE2, '1');
    holds(Compiler::Gcc, AIE2P, '2');
}

#[test]
#[ignore = "needs clang"]
fn hold_under_clang() {
    holds(Compiler::Clang, AIE2, '1');
    holds(Compiler::Clang, AIE2P, '2');
}
