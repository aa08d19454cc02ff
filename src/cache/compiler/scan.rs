//! Finds what a C++ file asks the preprocessor to look for, without evaluating any condition.

/// Names whose meaning depends on something that no depfile lists.
const UNTRACKABLE: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", ".incbin"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Scan {
    pub requests: Vec<Request>,
    /// Whether a macro supplies some header's name.
    pub computed: bool,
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

pub(super) fn scan(source: &[u8]) -> Scan {
    let text = String::from_utf8_lossy(source);
    let code = without_comments(&text.replace("\\\r\n", "").replace("\\\n", ""));
    let mut scan = Scan {
        untrackable: untrackable(&code),
        ..Scan::default()
    };
    for line in code.trim_start_matches('\u{feff}').lines() {
        let Some(directive) = line.trim_start().strip_prefix('#').map(str::trim_start) else {
            continue;
        };
        let operands = ["include", "import", "embed"].map(|it| directive.strip_prefix(it));
        if let Some(operand) = operands.into_iter().flatten().next() {
            scan.request(operand, "");
        }
        for operand in directive.split("__has_include").skip(1) {
            scan.request(operand, "(");
        }
    }
    scan
}

pub(super) fn untrackable(code: &str) -> Option<&'static str> {
    UNTRACKABLE.into_iter().find(|name| code.contains(name))
}

impl Scan {
    fn request(&mut self, text: &str, opening: &str) {
        let next = text.starts_with("_next");
        let text = text.trim_start_matches("_next").trim_start();
        let Some(operand) = text.strip_prefix(opening).map(str::trim_start) else {
            return;
        };
        let between = |open, close| Some(operand.strip_prefix(open)?.split_once(close)?.0);
        match between('"', '"').or_else(|| between('<', '>')) {
            Some(name) => self.requests.push(Request {
                name: name.to_owned(),
                quoted: operand.starts_with('"'),
                next,
            }),
            None => self.computed = true,
        }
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
