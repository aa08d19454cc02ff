//! Peano's `clang++` and `clang`. We compile kernels to objects, and leave the rest to Peano.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Request, Sequel, real_tools};
use crate::build::Language;
use crate::os::{Invocation, write_file};
use crate::tools::preprocessor::Flag;
use crate::{Design, Generation, Kernel, Result};

/// The flags that we act on, whose value may be the next word.
const OWN_FLAGS: [&str; 6] = ["-o", "-MF", "-MT", "-MQ", "--target=", "-target"];
/// Those that ask for something other than an object.
const OTHER_ACTIONS: [&str; 7] = ["-S", "-E", "-M", "-MM", "-emit-llvm", "-fsyntax-only", "-"];

#[derive(Debug, Default)]
struct CommandLine<'a> {
    sources: Vec<&'a str>,
    /// By [`OWN_FLAGS`].
    values: [Option<&'a str>; OWN_FLAGS.len()],
    compiles: bool,
    lists_headers: bool,
    /// For `-MP`: a header that has gone is then no error to make.
    has_header_rules: bool,
    flags: Vec<&'a str>,
}

impl<'a> CommandLine<'a> {
    fn parse(words: &'a [String]) -> Self {
        let (mut line, mut words) = (Self::default(), words.iter().map(String::as_str));
        while let Some(word) = words.next() {
            match (word, OWN_FLAGS.iter().position(|it| word.starts_with(it))) {
                (_, Some(index)) => {
                    let joined = Some(&word[OWN_FLAGS[index].len()..]).filter(|it| !it.is_empty());
                    line.values[index] = joined.or_else(|| words.next());
                }
                ("-c", _) => line.compiles = true,
                ("-MD" | "-MMD", _) => line.lists_headers = true,
                ("-MP", _) => line.has_header_rules = true,
                _ if !word.starts_with('-') && Language::of(word.as_ref()).is_some() => {
                    line.sources.push(word)
                }
                _ => {
                    let flag = Flag::read(word.as_ref(), || words.next().map(OsStr::new));
                    line.flags.extend(flag.words().filter_map(OsStr::to_str));
                }
            }
        }
        line
    }

    /// `None` unless it compiles sources to objects for an NPU.
    fn generation(&self) -> Option<Generation> {
        let [output, .., joined, apart] = self.values;
        let is_plain = self.compiles
            && !self.flags.iter().any(|it| OTHER_ACTIONS.contains(it))
            && (self.sources.len() == 1 || self.sources.len() > 1 && output.is_none());
        let architecture = joined.or(apart).filter(|_| is_plain)?.split('-').next()?;
        Generation::ALL
            .into_iter()
            .find(|it| it.facts().architecture == architecture)
    }

    /// The rule for make that `-MD` asks for.
    fn rule(&self, object: &Path, source: &str, headers: &[PathBuf]) -> String {
        let escaped = |path: &Path| {
            path.display()
                .to_string()
                .replace('$', "$$")
                .replace('#', "\\#")
                .replace(' ', "\\ ")
        };
        let [_, _, plain, quoted, ..] = self.values;
        let target = plain.map_or_else(|| escaped(quoted.map_or(object, Path::new)), str::to_owned);
        let headers: Vec<_> = headers.iter().map(|it| escaped(it)).collect();
        let rules = headers
            .iter()
            .filter(|_| self.has_header_rules)
            .map(|it| format!("{it}:\n"));
        format!(
            "{target}: {} {}\n{}",
            escaped(source.as_ref()),
            headers.join(" "),
            String::from_iter(rules)
        )
    }
}

pub(super) fn run(request: Request<'_>, name: &str) -> Result<Sequel> {
    let (line, host) = (CommandLine::parse(request.arguments), request.host);
    let Some(generation) = line.generation() else {
        let tools = real_tools(host);
        return match &tools.installation()?.peano {
            Some(peano) => request.hand_over(
                &tools,
                Invocation::new(peano.bin().join(name)).args(request.arguments),
            ),
            None => request.refuse(
                name,
                "anything but `-c SOURCE` with a `--target` of aie2 or aie2p",
                "Peano",
            ),
        };
    };
    for source in &line.sources {
        let mut kernel = Kernel::new(request.folder.join(source));
        // Our own builds define it, and this one does only if the user says so.
        kernel.options.extend(
            ["-UNDEBUG"].iter().chain(&line.flags).copied(),
            request.folder,
        );
        // What `$MLIR_AIE_INSTALL_DIR/include` is without mlir-aie: nothing, and new every time.
        kernel
            .options
            .includes
            .retain(|it| !it.starts_with(host.folder.path()));
        let design = Design::from_mlir(&kernel.name(), &format!("aie.device({generation}) {{}}"))?;
        let pieces = host
            .toolchain
            .compile_piece(&request.configured(design.kernel(kernel)))?;
        host.report(&pieces.warnings);

        let (piece, headers) = pieces.made;
        let by_default = || {
            Path::new(source)
                .with_extension("o")
                .file_name()
                .unwrap_or_default()
                .into()
        };
        let [output, rule_file, ..] = line.values.map(|it| it.map(PathBuf::from));
        let object = output.unwrap_or_else(by_default);
        request
            .drop_ins
            .write(&request.folder.join(&object), &piece)?;
        if line.lists_headers {
            let path = request
                .folder
                .join(rule_file.unwrap_or_else(|| object.with_extension("d")));
            write_file(&path, line.rule(&object, source, &headers).as_bytes())?;
        }
    }
    Ok(None)
}
