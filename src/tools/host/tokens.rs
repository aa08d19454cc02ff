//! The user's own tokens in a preprocessed kernel.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// The operators that must not be taken apart, longest first.
const OPERATORS: [&[u8]; 14] = [
    b"<<=", b">>=", b"<=>", b"...", b"<<", b">>", b"<=", b">=", b"->", b"::", b"==", b"&&", b"||",
    b"!=",
];

/// A `#pragma` line is one token.
#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a [u8],
    pub range: Range<usize>,
    pub file: &'a [u8],
    pub line: usize,
    /// Whether it is in the expansion of a system header's macro. Only gcc says so.
    pub is_system: bool,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        is_word_byte(self.text[0]) && !self.is_number()
    }

    pub fn is_number(&self) -> bool {
        self.text[0].is_ascii_digit()
    }
}

#[derive(Debug, Default)]
pub(super) struct Preprocessed<'a> {
    pub tokens: Vec<Token<'a>>,
    /// The lines that `-dD` has added.
    pub definitions: Vec<Range<usize>>,
    /// For each pragma, by its start, what follows `#pragma` with simple macros expanded.
    pub pragmas: HashMap<usize, Vec<&'a [u8]>>,
}

impl<'a> Preprocessed<'a> {
    /// `is_users` is given a file's name, and whether the compiler takes it for a system header.
    pub fn read(text: &'a [u8], is_users: impl Fn(&[u8], bool) -> bool) -> Self {
        let mut read = Self::default();
        let (mut macros, mut foreign) = (HashMap::new(), HashSet::new());
        let (mut file, mut line, mut is_system, mut is_foreign) = (&b""[..], 0, false, true);
        let line_end = |at| at + text[at..].iter().take_while(|&&it| it != b'\n').count();
        let mut at = 0;
        while at < text.len() {
            let mut end = line_end(at);
            let content = text[at..end].trim_ascii_start();
            if let Some((number, name, flags)) = line_marker(content) {
                (file, line, is_system) = (name, number.wrapping_sub(1), flags.contains(&b'3'));
                let is_entered = flags.contains(&b'1');
                if name.starts_with(b"<") || is_entered && !is_users(name, is_system) {
                    foreign.insert(name);
                }
                is_foreign = foreign.contains(name);
            } else if let Some(definition) = content.strip_prefix(b"#define ") {
                let name = split(definition, 0).len();
                macros.insert(&definition[..name], &definition[name..]);
                read.definitions.push(at..end);
            } else if let Some(name) = content.strip_prefix(b"#undef ") {
                macros.remove(name);
                read.definitions.push(at..end);
            } else if !is_foreign {
                let token = |range: Range<usize>| Token {
                    text: &text[range.clone()],
                    range,
                    file,
                    line,
                    is_system,
                };
                if let Some(pragma) = content.strip_prefix(b"#pragma ") {
                    read.pragmas.insert(at, expand(pragma, &macros, 0));
                    read.tokens.push(token(at..end));
                } else {
                    while let range = split(text, at)
                        && range.start < end
                    {
                        at = range.end;
                        // A raw string can run on past its line.
                        if at > end {
                            end = line_end(at);
                        }
                        read.tokens.push(token(range));
                    }
                }
            }
            (at, line) = (end + 1, line.wrapping_add(1));
        }
        read
    }

    /// Where the user's first token is, once the definitions are gone. `None` if the text cannot be
    /// taken line by line, for a raw string.
    pub fn users_start(&self) -> Option<usize> {
        let is_in_lines = !self.tokens.iter().any(|it| it.text.contains(&b'\n'));
        let start = self.tokens.first().filter(|_| is_in_lines)?.range.start;
        let earlier = self.definitions.iter().take_while(|it| it.start < start);
        Some(start - earlier.map(Range::len).sum::<usize>())
    }
}

/// Reads `# 12 "file" 1 3` as the line, the file and the flags.
pub(super) fn line_marker(line: &[u8]) -> Option<(usize, &[u8], &[u8])> {
    let rest = line.strip_prefix(b"# ")?;
    let open = rest.iter().position(|&it| it == b'"')?;
    let close = rest.iter().rposition(|&it| it == b'"')?;
    let number = str::from_utf8(&rest[..open]).ok()?.trim().parse().ok()?;
    Some((number, rest.get(open + 1..close)?, &rest[close + 1..]))
}

/// The tokens of `text`, with the macros that take no arguments expanded.
fn expand<'a>(text: &'a [u8], macros: &HashMap<&[u8], &'a [u8]>, depth: u32) -> Vec<&'a [u8]> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let range = split(text, at)
        && !range.is_empty()
    {
        at = range.end;
        match macros.get(&text[range.clone()]) {
            Some(body) if !body.starts_with(b"(") && depth < 8 => {
                tokens.extend(expand(body, macros, depth + 1));
            }
            _ => tokens.push(&text[range]),
        }
    }
    tokens
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

/// The first token at or after `from`. It is empty at the end of the text.
pub(super) fn split(text: &[u8], from: usize) -> Range<usize> {
    let rest = text[from..].trim_ascii_start();
    let run = |goes_on: fn(u8) -> bool| rest.iter().take_while(|&&it| goes_on(it)).count();
    let length = match rest.first() {
        None => 0,
        Some(b'0'..=b'9') => run(|it| is_word_byte(it) || b".'".contains(&it)),
        Some(b'"' | b'\'') => quoted(rest),
        Some(&first) if is_word_byte(first) => {
            let word = run(is_word_byte);
            match rest[word - 1..].starts_with(b"R\"") {
                true => word + raw_string(&rest[word..]),
                false => word,
            }
        }
        Some(_) => (OPERATORS.iter().find(|it| rest.starts_with(it))).map_or(1, |it| it.len()),
    };
    let start = text.len() - rest.len();
    start..start + length
}

/// The length of the literal that `text` starts with.
fn quoted(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] && text[at] != b'\n' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

/// The length of `"tag(...)tag"`.
fn raw_string(text: &[u8]) -> usize {
    let open = text.iter().position(|&it| it == b'(').unwrap_or(1);
    let close = [b")", &text[1..open], b"\""].concat();
    let found = text.windows(close.len()).position(|it| it == close);
    found.map_or(0, |at| at + close.len())
}
