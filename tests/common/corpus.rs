//! Other people's designs, kernels and binaries, which are not part of this repository.

use std::collections::HashMap;
use std::path::PathBuf;

/// One row of the corpus's manifest.
#[derive(Clone, Debug)]
pub struct Entry {
    pub repo: String,
    pub commit: String,
    pub path_in_repo: String,
    pub path: PathBuf,
    pub kind: String,
    pub groups: Vec<String>,
    pub facts: HashMap<String, String>,
}

impl Entry {
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).map(String::as_str)
    }
}

/// The files of one kind: `design`, `kernel`, `xclbin` or `insts`.
pub fn entries(kind: &str) -> Vec<Entry> {
    let root = PathBuf::from(
        std::env::var_os("NPU_BUILD_CORPUS")
            .expect("set NPU_BUILD_CORPUS to the folder with manifest.tsv and its files"),
    );
    let manifest = std::fs::read_to_string(root.join("manifest.tsv")).unwrap();
    let entry = |line: &str| {
        let cells: Vec<_> = line.split('\t').collect();
        let facts = cells[7].split(';').filter_map(|fact| fact.split_once('='));
        Entry {
            repo: cells[0].into(),
            commit: cells[1].into(),
            path_in_repo: cells[2].into(),
            path: root.join(cells[0].replace('/', "+")).join(cells[2]),
            kind: cells[3].into(),
            groups: cells[6].split(',').map(Into::into).collect(),
            facts: facts
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }
    };
    let rows = manifest.lines().skip(1).map(entry);
    rows.filter(|entry| entry.kind == kind).collect()
}

/// The files of one kind in a group.
pub fn group(name: &str, kind: &str) -> Vec<Entry> {
    let mut entries = entries(kind);
    entries.retain(|entry| entry.groups.iter().any(|group| group == name));
    entries
}

/// The design, the kernels and the flags of a runnable group, as words for `npu-build`.
pub fn command_line(name: &str) -> Vec<String> {
    let (design, mut kernels) = (group(name, "design").remove(0), group(name, "kernel"));
    kernels.retain(|kernel| kernel.fact("role") != Some("included"));
    let files = [&design].into_iter().chain(&kernels);
    let flags = kernels.iter().filter_map(|kernel| kernel.fact("flags"));
    let device = (design.fact("device") == Some("NPUDEVICE")).then_some("--device=npu1_1col");
    let flags = flags.flat_map(|flags| flags.split(',')).chain(device);
    let files = files.map(|file| file.path.display().to_string());
    files.chain(flags.map(String::from)).collect()
}
