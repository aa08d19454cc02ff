//! `aiecc` and `aiecc.py`, with the command line of any release.
//!
//! We make the outputs that a host loads. The real aiecc is asked for any other afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Request, Sequel, real_tools};
use crate::build::{Output, rebase_aiecc_flags, tidied};
use crate::design::{self, Selection};
use crate::diagnostic::Source;
use crate::{Design, Error, ErrorKind, Kernel, Result};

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
const PLACED_DESIGN: &str = "input_with_addresses.mlir";

/// The other flags with a value that we act on, or have no use for.
const WITH_VALUES: &str =
    "tmpdir output-dir device-name sequence-name peano xclbinutil-path j nthreads";
/// The switches that change no output of ours.
const IGNORED: &str = "v verbose progress no-progress unified no-unified compile no-compile link no-link \
    no-compile-host no-xchesscc no-xbridge no-aiesim aie-generate-cdo";
/// Those that leave the whole command to the real aiecc.
const FOREIGN: &str = "xchesscc xbridge aiesim compile-host n h help version emit-dot resume";

#[derive(Debug, Default)]
struct CommandLine<'a> {
    input: Option<&'a str>,
    wanted: BTreeSet<Output>,
    /// Whether it is for a release before 1.4.
    is_old: bool,
    values: BTreeMap<&'a str, &'a str>,
    /// For our own run of aiecc.
    flags: Vec<String>,
    /// The first word that asks for what we do not make.
    other_output: Option<&'a str>,
    foreign: Option<&'a str>,
    /// The words that ask for `wanted`.
    selectors: Vec<&'a str>,
}

impl<'a> CommandLine<'a> {
    fn parse(words: &'a [String]) -> Self {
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

    fn value(&self, flag: &str) -> Option<&'a str> {
        self.values.get(flag).copied().filter(|it| !it.is_empty())
    }

    fn work_folder(&self) -> PathBuf {
        let input = self
            .input
            .and_then(|it| it.rsplit('/').next())
            .unwrap_or_default();
        self.value("tmpdir")
            .map_or_else(|| format!("{input}.prj").into(), PathBuf::from)
    }

    /// Where each output goes, for one sequence of a device. The device's own go with its first.
    fn paths(
        &self,
        device: &str,
        sequence: Option<&str>,
        is_first: bool,
    ) -> BTreeMap<Output, PathBuf> {
        let path = |it: &Spelling| {
            let name = self
                .value(it.name_flag)
                .unwrap_or(it.default_names[usize::from(!self.is_old)]);
            let name = match (it.output.is_control_code(), self.is_old) {
                (true, true) => name.replace("{0}", device).replace("{1}", sequence?),
                (true, false) => name.replace("{0}", &format!("{device}_{}", sequence?)),
                (false, _) => is_first.then(|| name.replace("{0}", device))?,
            };
            Some((
                it.output,
                PathBuf::from(self.value("output-dir").unwrap_or_default()).join(name),
            ))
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

pub(super) fn run(request: Request<'_>) -> Result<Sequel> {
    let line = CommandLine::parse(request.arguments);
    let Some(input) = line
        .input
        .filter(|_| line.foreign.is_none() && !line.wanted.is_empty())
    else {
        let word = line.foreign.or(line.other_output);
        return hand_over(request, word, &[]);
    };
    let sequel = line
        .other_output
        .map(|it| hand_over(request, Some(it), &line.selectors))
        .transpose()?;
    let input = request.folder.join(input);
    let source = Arc::new(tidied(Source::read(&input)?));
    for (selection, paths) in parts(&line, &source)? {
        let mut design =
            Design::open(&input)?.aiecc_flags(rebase_aiecc_flags(&line.flags, request.folder));
        let needs_objects = paths.keys().any(|it| it.holds_kernels());
        let folders = [
            request.folder.into(),
            request.folder.join(line.work_folder()),
            input.with_file_name(""),
        ];
        for link in design::read(Arc::clone(&source), &selection)?.outline.links {
            match folders
                .iter()
                .map(|it| it.join(&link.file))
                .find(|it| it.is_file())
            {
                Some(path) => design = design.kernel(Kernel::new(path).object(link.file)),
                None if needs_objects && !link.symbols.is_empty() => {
                    let error = Error::new(
                        ErrorKind::Design,
                        format!("cannot find `{}`", link.file),
                    )
                    .note(
                        "aiecc looks in the working directory, in `--tmpdir` and beside the design",
                    );
                    return Err(link
                        .spans
                        .iter()
                        .take(1)
                        .fold(error, |error, &it| error.label(source.place(it), "")));
                }
                None => {}
            }
        }
        design.selection = selection;
        let paths = paths
            .into_iter()
            .map(|(output, path)| (output, request.folder.join(path)))
            .collect();
        let host = request.host;
        request
            .drop_ins
            .assemble(host, &host.toolchain, &request.configured(design), &paths)?;
    }
    Ok(sequel.flatten())
}

type Part = (Selection, BTreeMap<Output, PathBuf>);

/// Each sequence of each device that is meant, with the files to write for it.
fn parts(line: &CommandLine<'_>, source: &Arc<Source>) -> Result<Vec<Part>> {
    let is_meant = |flag, symbol: &str| line.value(flag).is_none_or(|it| it == symbol);
    let (mut parts, mut taken) = (Vec::new(), BTreeSet::new());
    for device in design::devices(source)?
        .iter()
        .filter(|it| is_meant("device-name", &it.symbol))
    {
        let symbols = device.sequences.iter().map(|it| &*it.symbol);
        let mut sequences: Vec<_> = symbols
            .filter(|it| is_meant("sequence-name", it))
            .map(Some)
            .collect();
        if device.sequences.is_empty() {
            sequences.push(None);
        }
        for (index, sequence) in sequences.into_iter().enumerate() {
            let mut paths = line.paths(&device.symbol, sequence, index == 0);
            paths.retain(|&output, path| output != Output::PlacedDesign || !taken.contains(path));
            if let Some(path) = paths.values().find(|&it| !taken.insert(it.clone())) {
                let message = format!(
                    "several devices or sequences would be written to `{}`",
                    path.display()
                );
                return Err(Error::new(ErrorKind::Usage, message)
                    .help("put `{0}` in the name, or choose one with `--device-name` and `--sequence-name`"));
            }
            let selection = Selection {
                device_symbol: Some(device.symbol.clone()),
                sequence: sequence.map(str::to_owned),
                ..Selection::default()
            };
            parts.push((selection, paths));
        }
    }
    if parts.is_empty() {
        let message = format!("`{}` has no such device or sequence", source.name());
        return Err(Error::new(ErrorKind::Usage, message).help("`npu-build inspect` lists them"));
    }
    parts.retain(|it| !it.1.is_empty());
    Ok(parts)
}

/// The real aiecc's command, without the words that are `done`. `word` is why it is needed.
fn hand_over(request: Request<'_>, word: Option<&str>, done: &[&str]) -> Result<Sequel> {
    let tools = real_tools(request.host);
    let installation = tools.installation()?;
    let peano = installation.peano.as_ref().map(|it| &it.root);
    let needs_peano = word.is_some_and(|it| it.contains("get") || it.contains("generate"));
    if installation.aiecc.is_none() || peano.is_none() && needs_peano {
        let what = word.map_or("a command with no design or no output".into(), |it| {
            format!("`{it}`")
        });
        return request.refuse("aiecc", &what, "the real aiecc and Peano");
    }
    let ours = request
        .host
        .folder
        .path()
        .join(super::ROOT)
        .join("peano")
        .display()
        .to_string();
    let real = peano.map_or(ours.clone(), |it| it.display().to_string());
    let words = request
        .arguments
        .iter()
        .filter(|it| !done.contains(&it.as_str()));
    let command = tools.aiecc()?.command()?.env("PEANO_INSTALL_DIR", &real);
    request.hand_over(
        &tools,
        command.args(words.map(|it| it.replace(&ours, &real))),
    )
}
