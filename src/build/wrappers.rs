//! The programs behind a tool that is a shell script.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::cache::{Key, Work};
use crate::os::env;
use crate::tools::find::{System, ThisMachine};

const LONGEST_SCRIPT: u64 = 64 << 10;

/// Makes `work` depend on each program that a script among the tools of `key` may start.
pub(super) fn observe(key: &Key, work: &Work<'_>) {
    let mut pending: Vec<_> = key.tools().map(Path::to_owned).collect();
    let mut seen = BTreeSet::from_iter(pending.clone());
    while let Some(tool) = pending.pop() {
        for program in programs_named_by(&tool).unwrap_or_default() {
            if seen.insert(program.clone()) {
                work.started(&program);
                pending.push(program);
            }
        }
    }
}

/// Each path in the script, and each word beside its `"$@"`, that names a program.
fn programs_named_by(script: &Path) -> Option<Vec<PathBuf>> {
    let mut file = File::open(script).ok()?.take(LONGEST_SCRIPT);
    let mut magic = [0; 2];
    file.read_exact(&mut magic)
        .ok()
        .filter(|()| magic == *b"#!")?;
    let text = std::io::read_to_string(file).ok()?;
    let folder = script.canonicalize().ok()?.parent()?.to_owned();

    let mut candidates = Vec::new();
    let lines = text.lines().skip(1);
    for line in lines.filter(|it| !it.trim_start().starts_with('#')) {
        let line = line.replace('}', "").replace("~/", "HOME/");
        for word in line.split(|c: char| !c.is_alphanumeric() && !"/._+-".contains(c)) {
            if let Some((head, rest)) = word.split_once('/') {
                // The path may start with a variable, or with the script's own folder.
                let variable = (!head.is_empty()).then(|| std::env::var_os(head)).flatten();
                candidates.extend(variable.map(|it| Path::new(&it).join(rest)));
                candidates.push(folder.join(rest));
                candidates.push(folder.join(word));
            } else if !word.is_empty() && (line.contains("$@") || line.contains("$*")) {
                candidates.extend(env::paths("PATH").iter().map(|it| it.join(word)));
            }
        }
    }
    candidates.retain(|path| ThisMachine.is_program(path));
    Some(candidates)
}
