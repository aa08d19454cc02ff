//! Errors for kernels and linked files that do not match.

use std::path::Path;

use super::{Member, Planner};
use crate::design::{Function, Link};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, listed, nearest};

impl Planner<'_> {
    pub(super) fn missing_kernel(self, link: &Link) -> Error {
        let message = format!("no kernel was given for `{}`", link.file);
        let wanted = format!("this is to define {}", quoted(&link.symbols));
        let hint = link.symbols.iter().find_map(|symbol| self.hint(symbol));
        let help = hint.unwrap_or_else(|| {
            let source = self.source_beside(link).map(|it| format!("`{it}`"));
            let what = source.as_deref().unwrap_or("its source, object or archive");
            format!("add {what} to the command line, or to the design's `kernels`")
        });
        let finding = self.at(link, Diagnostic::error(message), wanted);
        let error = Error::from_diagnostic(ErrorKind::Design, finding.help(help));
        let manifest = Path::new(self.source.name()).with_file_name("npu.toml");
        match self.kernels.is_empty() && manifest.is_file() {
            true => error.help(format!(
                "if `{}` lists it, give that file in place of the design",
                manifest.display()
            )),
            false => error,
        }
    }

    pub(super) fn undefined(self, function: &Function) -> Diagnostic {
        let symbol = &function.symbol;
        let otherwise = "if a macro selects it, define that macro with -D".to_owned();
        Diagnostic::error(format!("no kernel defines `{symbol}`"))
            .coded(Code::UndefinedSymbol)
            .label(self.source.place(function.span), "a core calls this")
            .help(self.hint(symbol).unwrap_or(otherwise))
    }

    pub(super) fn unused(self, kernel: usize) -> Diagnostic {
        let (path, links) = (self.path(kernel), &self.outline.links);
        let finding = Diagnostic::warning(format!("the design uses nothing of `{path}`"));
        let finding = finding.coded(Code::UnusedKernel);
        match links.len() {
            0 => finding.note("it has no `link_with`"),
            _ => finding.note(format!(
                "it links {}",
                quoted(links.iter().map(|it| &it.file))
            )),
        }
    }

    pub(super) fn several_definers(self, link: &Link, symbol: &str, by: &[&Member]) -> Error {
        let message = format!("several kernels define `{symbol}` for `{}`", link.file);
        let paths: Vec<_> = by.iter().map(|member| self.path(member.kernel)).collect();
        let finding = self
            .at(link, Diagnostic::error(message), String::new())
            .note(format!("it could come from {}", quoted(&paths)))
            .help(format!("say which: {}", kernel_option(&paths[0], "", link)))
            .help(format!("in npu.toml, give it `object = {:?}`", link.file));
        Error::from_diagnostic(ErrorKind::Design, finding)
    }

    pub(super) fn one_source_twice(self, kernel: usize, symbol: &str, links: [&Link; 2]) -> Error {
        let (path, files) = (self.path(kernel), quoted(links.map(|link| &link.file)));
        let message = format!("{files} both take `{symbol}` from `{path}`");
        let [first, second] = links.map(|link| kernel_option(&path, " -D...", link));
        let finding = links
            .into_iter()
            .fold(Diagnostic::error(message), |finding, link| {
                self.at(link, finding, String::new())
            })
            .note("such files are usually one source compiled with different macros")
            .help(format!("say how each is compiled: {first} {second}"))
            .help("in npu.toml, list the source twice, each with its `object` and `defines`");
        Error::from_diagnostic(ErrorKind::Design, finding)
    }

    /// Why `symbol` is missing, if a kernel defines something much like it.
    fn hint(self, symbol: &str) -> Option<String> {
        let kernels = || self.symbols.iter().enumerate();
        let mangled = kernels().find_map(|(kernel, symbols)| {
            let mut names = symbols.defined.iter().filter_map(|it| unmangled(it));
            let name =
                names.find(|&name| symbol == name || symbol.ends_with(&format!("_{name}")))?;
            let path = self.path(kernel);
            Some(format!(
                "`{path}` defines `{name}` with C++ linkage: declare it `extern \"C\"`"
            ))
        });
        mangled.or_else(|| {
            kernels().find_map(|(kernel, symbols)| {
                let near = nearest(symbol, symbols.defined.iter().map(String::as_str))?;
                let path = self.path(kernel);
                Some(match &self.kernels[kernel].object {
                    Some(object) if near == symbol => {
                        format!("`{path}` defines it, but was given for `{object}`")
                    }
                    _ => format!("`{path}` defines `{near}`"),
                })
            })
        })
    }

    fn source_beside(self, link: &Link) -> Option<String> {
        let stem = Path::new(Path::new(&link.file).file_stem()?);
        let beside = Path::new(self.source.name()).with_file_name(stem);
        let candidates = ["", ".cc", ".cpp", ".c"].map(|end| format!("{}{end}", beside.display()));
        let is_new = |path: &String| !self.kernels.iter().any(|it| it.path == Path::new(path));
        let mut candidates = candidates.into_iter().filter(is_new);
        candidates.find(|path| Path::new(path).is_file())
    }

    fn at(self, link: &Link, finding: Diagnostic, label: String) -> Diagnostic {
        finding.label(link.spans.first().map(|&it| self.source.place(it)), label)
    }

    fn path(self, kernel: usize) -> String {
        self.kernels[kernel].path.display().to_string()
    }
}

/// The `--kernel` option that assigns the kernel at `path` to `link`.
fn kernel_option(path: &str, flags: &str, link: &Link) -> String {
    format!("--kernel '{path}{flags} -o {}'", link.file)
}

/// The name of a C++ function in no namespace, from its symbol `_Z<length><name><types>`.
fn unmangled(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    rest.get(..length.parse().ok()?)
}

fn quoted(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let names = names.into_iter().map(|name| format!("`{}`", name.as_ref()));
    listed(&Vec::from_iter(names))
}
