//! Finds what a C++ file asks the preprocessor to look for, without evaluating any condition.

use std::ffi::OsStr;

/// Names whose meaning depends on something that no depfile lists.
const UNTRACKABLE: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", ".incbin"];

/// A `__has_include` whose header only a preprocessor could name.
pub(super) const COMPUTED_PROBE: &str = "__has_include(MACRO(..))";

#[derive(Debug, Default, PartialEq)]
pub(super) struct Scan {
    pub requests: Vec<Request>,
    /// Whether a macro supplies some header's name.
    pub computed: bool,
    /// The macros that `__has_include` is given.
    pub probes: Vec<String>,
    /// Each `#define`: the name, and all that follows it.
    pub macros: Vec<(String, String)>,
    pub untrackable: Option<&'static str>,
}

/// An `#include` or a `__has_include`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub name: String,
    /// Whether the search starts beside the file that asks.
    pub quoted: bool,
    /// Whether the search goes past the first match, as for `#include_next`.
    pub next: bool,
}

/// The source with its continued lines joined, and without its comments.
pub(crate) fn code_of(source: &[u8]) -> String {
    let text = String::from_utf8_lossy(source);
    let text = text.trim_start_matches('\u{feff}');
    without_comments(&text.replace("\\\r\n", "").replace("\\\n", ""))
}

pub(super) fn scan(source: &[u8]) -> Scan {
    let code = code_of(source);
    let mut scan = Scan {
        untrackable: untrackable(&code),
        ..Scan::default()
    };
    for line in code.lines() {
        let Some(directive) = line.trim_start().strip_prefix('#').map(str::trim_start) else {
            continue;
        };
        let operands = ["include", "import", "embed"].map(|it| directive.strip_prefix(it));
        if let Some(operand) = operands.into_iter().flatten().next() {
            let (operand, next) = without_next(operand);
            match Request::parse(operand, next) {
                Some(request) => scan.requests.push(request),
                None => scan.computed = true,
            }
        }
        let definition = directive.strip_prefix("define").map(identifier);
        if let Some((name, body)) = definition {
            scan.macros.push((name.to_owned(), body.to_owned()));
        }
        // Some headers define it for compilers that lack it.
        if definition.is_none_or(|(name, _)| !name.starts_with("__has_include")) {
            let has_parameters = definition.is_some_and(|(_, body)| body.starts_with('('));
            scan.add_probes(directive, has_parameters);
        }
    }
    scan
}

pub(super) fn untrackable(code: &str) -> Option<&'static str> {
    UNTRACKABLE.into_iter().find(|name| code.contains(name))
}

/// Splits off the identifier that `text` starts with, which may be empty.
pub(super) fn identifier(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}

fn without_next(text: &str) -> (&str, bool) {
    let rest = text.strip_prefix("_next");
    (rest.unwrap_or(text).trim_start(), rest.is_some())
}

impl Scan {
    /// Adds each `__has_include` of `text`, which may be the body of a macro with parameters.
    fn add_probes(&mut self, text: &str, has_parameters: bool) {
        for (operand, next) in text.split("__has_include").skip(1).map(without_next) {
            let Some(operand) = operand.strip_prefix('(') else {
                continue;
            };
            let (name, rest) = identifier(operand);
            match Request::parse(operand, next) {
                Some(request) => self.requests.push(request),
                None if !has_parameters && rest.trim_start().starts_with(')') => {
                    self.probes.push(name.to_owned());
                }
                None => self.untrackable = Some(COMPUTED_PROBE),
            }
        }
    }
}

impl Request {
    /// As `#include "NAME"` makes.
    pub fn quoted(name: &OsStr) -> Self {
        Self {
            name: name.display().to_string(),
            quoted: true,
            next: false,
        }
    }

    /// From text that starts with `"NAME"` or `<NAME>`.
    pub fn parse(text: &str, next: bool) -> Option<Self> {
        let text = text.trim_start();
        let between = |open, close| Some(text.strip_prefix(open)?.split_once(close)?.0);
        Some(Self {
            name: between('"', '"').or_else(|| between('<', '>'))?.to_owned(),
            quoted: text.starts_with('"'),
            next,
        })
    }
}

fn without_comments(mut text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    while let Some(start) = text
        .bytes()
        .position(|it| matches!(it, b'/' | b'"' | b'\''))
    {
        code.push_str(&text[..start]);
        text = &text[start..];
        let length = if text.starts_with("//") {
            code.push(' ');
            text.find('\n').unwrap_or(text.len())
        } else if let Some(comment) = text.strip_prefix("/*") {
            code.push(' ');
            comment.find("*/").map_or(text.len(), |end| end + 4)
        } else {
            let raw = code.ends_with('R').then(|| raw_literal(text)).flatten();
            let length = raw.or_else(|| literal(text)).unwrap_or(1);
            code.push_str(&text[..length]);
            length
        };
        text = &text[length..];
    }
    code + text
}

/// The length of the string or character that `text` starts with, if it ends on its line.
fn literal(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next().filter(|&(_, first)| first != b'/')?;
    loop {
        match bytes.next()? {
            (_, b'\n') => return None,
            (_, b'\\') => drop(bytes.next()),
            (index, byte) if byte == quote => return Some(index + 1),
            _ => {}
        }
    }
}

fn raw_literal(text: &str) -> Option<usize> {
    let (delimiter, _) = text.strip_prefix('"')?.split_once('(')?;
    let end = (delimiter.len() <= 16).then(|| format!("){delimiter}\""))?;
    Some(text.find(&end)? + end.len())
}
