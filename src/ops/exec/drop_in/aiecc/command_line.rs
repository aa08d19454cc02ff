//! What a command line of aiecc asks for, in the spelling of any release.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::build::Output;
use crate::tools::aiecc::PLACED_DESIGN;

/// How an output is asked for and named. The first of each pair is for mlir-aie before 1.4.
struct Spelling {
    output: Output,
    /// After `--aie-generate-` or `--get-`.
    selector: &'static str,
    name_flag: &'static str,
    default_names: [&'static str; 2],
}

#[rustfmt::skip]
const SPELLINGS: [Spelling; 5] = [
    Spelling { output: Output::Xclbin, selector: "xclbin", name_flag: "xclbin-name", default_names: ["{0}.xclbin", "aie.xclbin"] },
    Spelling { output: Output::Pdi, selector: "pdi", name_flag: "pdi-name", default_names: ["{0}.pdi"; 2] },
    Spelling { output: Output::Instructions, selector: "npu-insts", name_flag: "npu-insts-name", default_names: ["{0}_{1}.bin", "insts_{0}.bin"] },
    Spelling { output: Output::InstructionsElf, selector: "elf", name_flag: "elf-name", default_names: ["design.elf"; 2] },
    Spelling { output: Output::PlacedDesign, selector: "input-with-addresses", name_flag: "", default_names: [PLACED_DESIGN; 2] },
];

/// The other flags with a value that we act on, or have no use for.
const WITH_VALUES: &str = "tmpdir output-dir device-name sequence-name peano xclbinutil-path j nthreads \
    full-elf-name ctrlpkt-name ctrlpkt-dma-seq-name ctrlpkt-elf-name";
/// The switches that change no output of ours.
const IGNORED: &str = "v verbose progress no-progress unified no-unified compile no-compile link no-link \
    no-compile-host no-xchesscc no-xbridge no-aiesim aie-generate-cdo";
/// Those that leave the whole command to the real aiecc.
const FOREIGN: &str = "xchesscc xbridge aiesim compile-host n h help version emit-dot resume";

#[derive(Debug, Default)]
pub(super) struct CommandLine<'a> {
    pub input: Option<&'a str>,
    pub wanted: BTreeSet<Output>,
    /// Whether it is for a release before 1.4.
    is_old: bool,
    values: BTreeMap<&'a str, &'a str>,
    /// For our own run of aiecc.
    pub flags: Vec<String>,
    /// The first word that asks for what we do not make.
    pub other_output: Option<&'a str>,
    /// Whether any asks for control code that configures the array itself.
    pub has_loaders: bool,
    pub foreign: Option<&'a str>,
    /// The words that ask for `wanted`.
    pub selectors: Vec<&'a str>,
}

impl<'a> CommandLine<'a> {
    pub fn parse(words: &'a [String]) -> Self {
        let (mut line, mut words) = (Self::default(), words.iter().map(String::as_str));
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            let (name, value) = flag
                .split_once('=')
                .map_or((flag, None), |it| (it.0, Some(it.1)));
            let is_in = |list: &str| list.split_whitespace().any(|it| it == name);
            let is_job_count = name
                .strip_prefix('j')
                .is_some_and(|it| it.parse::<u32>().is_ok());
            if flag == word {
                // It may be the value of a flag that we do not know.
                match line.input.is_none() && (word.ends_with(".mlir") || words.len() == 0) {
                    true => line.input = Some(word),
                    false => line.flags.push(word.to_owned()),
                }
            } else if flag.is_empty() || is_in(FOREIGN) {
                line.foreign.get_or_insert(word);
            } else if is_in(WITH_VALUES) || SPELLINGS.iter().any(|it| it.name_flag == name) {
                line.values
                    .insert(name, value.or_else(|| words.next()).unwrap_or_default());
            } else if !is_in(IGNORED) && !is_job_count && !line.select(word, flag) {
                line.flags.push(word.to_owned());
            }
        }
        // Control packets change what the other outputs of control code are.
        if line.has_loaders {
            line.wanted.retain(|it| !it.is_control_code());
            line.selectors
                .retain(|it| !it.contains("elf") && !it.contains("npu"));
        }
        line
    }

    /// Whether `flag` asks for outputs.
    fn select(&mut self, word: &'a str, flag: &str) -> bool {
        let prefixes = ["aie-generate-", "get-", "get="];
        let full_elf = (flag == "generate-full-elf").then_some(flag);
        let Some(names) = prefixes
            .iter()
            .find_map(|it| flag.strip_prefix(it))
            .or(full_elf)
        else {
            return false;
        };
        self.has_loaders |= names.contains("full-elf") || names.contains("ctrlpkt");
        self.is_old |= !flag.starts_with("get");
        // Python's parser takes the start of a flag for the whole.
        let output = |name| {
            SPELLINGS
                .iter()
                .find(|it| it.selector == name || name == "npu" && it.selector.starts_with(name))
        };
        match names
            .split(',')
            .map(|it| Some(output(it)?.output))
            .collect::<Option<Vec<_>>>()
        {
            Some(outputs) => {
                self.wanted.extend(outputs);
                self.selectors.push(word);
            }
            None => _ = self.other_output.get_or_insert(word),
        }
        true
    }

    pub fn value(&self, flag: &str) -> Option<&'a str> {
        self.values.get(flag).copied().filter(|it| !it.is_empty())
    }

    pub fn work_folder(&self) -> PathBuf {
        let input = self
            .input
            .and_then(|it| it.rsplit('/').next())
            .unwrap_or_default();
        self.value("tmpdir")
            .map_or_else(|| format!("{input}.prj").into(), PathBuf::from)
    }

    /// Where an output goes, whose name `flag` gives, with `{0}` as `part`.
    pub fn path(&self, flag: &str, default_name: &str, part: &str) -> PathBuf {
        let name = self
            .value(flag)
            .unwrap_or(default_name)
            .replace("{0}", part);
        PathBuf::from(self.value("output-dir").unwrap_or_default()).join(name)
    }

    /// Where each output goes, for one sequence of a device. The device's own go with its first.
    pub fn paths(
        &self,
        device: &str,
        sequence: Option<&str>,
        is_first: bool,
    ) -> BTreeMap<Output, PathBuf> {
        let path = |it: &Spelling| {
            let path = |part: &str| {
                self.path(
                    it.name_flag,
                    it.default_names[usize::from(!self.is_old)],
                    part,
                )
            };
            let path = match (it.output.is_control_code(), self.is_old) {
                (true, true) => path(device).to_str()?.replace("{1}", sequence?).into(),
                (true, false) => path(&format!("{device}_{}", sequence?)),
                (false, _) => is_first.then(|| path(device))?,
            };
            Some((it.output, path))
        };
        let wanted = SPELLINGS
            .iter()
            .filter(|it| self.wanted.contains(&it.output));
        let mut paths: BTreeMap<_, _> = wanted.filter_map(path).collect();
        // The old releases leave it unasked, and the parser of traces relies on that.
        if self.is_old && paths.contains_key(&Output::Xclbin) {
            paths.insert(Output::PlacedDesign, self.work_folder().join(PLACED_DESIGN));
        }
        paths
    }
}
