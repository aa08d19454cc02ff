//! Text to tokens, with brackets matched.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::diagnostic::{Code, Error, ErrorKind, Result, Source, Span};

/// Readers recurse once for each level. Real designs stay under 20.
const MAX_DEPTH: usize = 100;
/// Over a hundred times the largest public design.
const MAX_TOKENS: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bracket {
    Round,
    Square,
    Curly,
    Angle,
}

impl Bracket {
    /// The opening and the closing character.
    pub fn pair(self) -> (char, char) {
        match self {
            Self::Round => ('(', ')'),
            Self::Square => ('[', ']'),
            Self::Curly => ('{', '}'),
            Self::Angle => ('<', '>'),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `aie.tile`, `i32`, `Consume`
    Word,
    /// `%tile`, `%0#1`
    Value,
    /// `@fifo`, `@"quoted"`
    Symbol,
    /// `^bb0`
    Label,
    /// `#map`, `!aie.objectfifo`
    Alias,
    /// With its minus sign, if any.
    Number,
    String,
    /// `->`, or any other single character.
    Punctuation,
    /// The brackets and all between them.
    Group(Bracket),
}

#[derive(Debug)]
pub(super) struct Token {
    kind: Kind,
    span: Span,
    /// The index of the next token that is not inside this one.
    after: u32,
    /// Whether its meaning has been taken into account.
    is_read: Cell<bool>,
}

/// A whole file.
#[derive(Debug)]
pub(crate) struct Tree {
    source: Arc<Source>,
    pub(super) tokens: Vec<Token>,
    /// The first token after `#name =` or `!name =`.
    pub(super) aliases: HashMap<String, usize>,
}

impl Tree {
    /// Fails only on what no release of MLIR would take: a bracket or a string left open.
    pub fn parse(source: Arc<Source>) -> Result<Self> {
        let tokens = Lexer {
            source: &source,
            tokens: Vec::new(),
            open: Vec::new(),
        }
        .run()?;
        let mut tree = Self {
            source,
            tokens,
            aliases: HashMap::new(),
        };
        let top: Vec<Node<'_>> = tree.root().collect();
        tree.aliases = top
            .windows(3)
            .filter(|nodes| nodes[0].kind() == Kind::Alias && nodes[1].text() == "=")
            .map(|nodes| (nodes[0].text().to_owned(), nodes[2].index))
            .collect();
        Ok(tree)
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub(super) fn node(&self, index: usize) -> Node<'_> {
        Node { tree: self, index }
    }
}

/// A token, or a pair of brackets with its contents.
#[derive(Clone, Copy)]
pub(crate) struct Node<'t> {
    pub(super) tree: &'t Tree,
    pub(super) index: usize,
}

impl<'t> Node<'t> {
    pub fn kind(self) -> Kind {
        self.tree.tokens[self.index].kind
    }

    pub fn span(self) -> Span {
        self.tree.tokens[self.index].span
    }

    pub fn text(self) -> &'t str {
        &self.tree.source.text()[self.span().range()]
    }

    /// An error that points here.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Design, message).label(self.tree.source.place(self.span()), "")
    }

    /// Counts the token as read. For a group, that is only its brackets.
    pub fn mark_read(self) {
        self.tree.tokens[self.index].is_read.set(true);
    }

    /// Counts the token, and all within it, as read: it is known to change nothing.
    pub fn ignore(self) {
        let tokens = &self.tree.tokens[self.index..self.after()];
        tokens.iter().for_each(|token| token.is_read.set(true));
    }

    pub(super) fn is_read(self) -> bool {
        self.tree.tokens[self.index].is_read.get()
    }

    pub(super) fn after(self) -> usize {
        self.tree.tokens[self.index].after as usize
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

struct Lexer<'s> {
    source: &'s Source,
    tokens: Vec<Token>,
    /// The groups that are still open, outermost first.
    open: Vec<(usize, Bracket)>,
}

impl Lexer<'_> {
    fn run(mut self) -> Result<Vec<Token>> {
        let text = self.source.text();
        let mut at = 0;
        loop {
            let rest = text[at..].trim_start();
            at = text.len() - rest.len();
            at += match rest.as_bytes() {
                [] => break,
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b')' | b']' | b'}', ..] => self.close(at)?,
                [b'>', ..] if matches!(self.open.last(), Some((_, Bracket::Angle))) => {
                    self.close(at)?
                }
                _ => self.token(at, rest)?,
            };
        }
        match self.open.last() {
            None => Ok(self.tokens),
            Some(&(index, bracket)) => {
                let (opening, closing) = bracket.pair();
                let message = format!("the file ends before this `{opening}` is closed");
                Err(self
                    .error(self.tokens[index].span.start as usize, message)
                    .help(format!(
                        "add the missing `{closing}`, or check that the file is whole"
                    )))
            }
        }
    }

    /// Takes one token, and gives its length.
    fn token(&mut self, at: usize, rest: &str) -> Result<usize> {
        let unclosed = || {
            self.error(at, "this string is never closed")
                .help("add the missing `\"`")
        };
        let (kind, length) = match rest.as_bytes() {
            [b'(', ..] => (Kind::Group(Bracket::Round), 1),
            [b'[', ..] => (Kind::Group(Bracket::Square), 1),
            [b'{', ..] => (Kind::Group(Bracket::Curly), 1),
            [b'<' | b'>', b'=', ..] | [b'-', b'>', ..] => (Kind::Punctuation, 2),
            [b'<', ..] => (Kind::Group(Bracket::Angle), 1),
            [b'"', ..] => (Kind::String, string_length(rest).ok_or_else(unclosed)?),
            [b'@', b'"', ..] => (
                Kind::Symbol,
                1 + string_length(&rest[1..]).ok_or_else(unclosed)?,
            ),
            [b'@', ..] => (Kind::Symbol, name_length(rest, b"")),
            [b'%', ..] => (Kind::Value, name_length(rest, b"-#")),
            [b'^', ..] => (Kind::Label, name_length(rest, b"-")),
            [b'#' | b'!', ..] => (Kind::Alias, name_length(rest, b"")),
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => (Kind::Number, number_length(rest)),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Word, name_length(rest, b"")),
            _ => (Kind::Punctuation, rest.ceil_char_boundary(1)),
        };
        if let Kind::Group(bracket) = kind {
            self.open.push((self.tokens.len(), bracket));
        }
        if self.open.len() > MAX_DEPTH {
            return Err(self.error(
                at,
                format!("brackets nest deeper than the limit of {MAX_DEPTH}"),
            ));
        }
        if self.tokens.len() == MAX_TOKENS {
            return Err(self.error(
                at,
                format!("the design is over the limit of {MAX_TOKENS} tokens"),
            ));
        }
        self.tokens.push(Token {
            kind,
            span: Span {
                start: at as u32,
                end: (at + length) as u32,
            },
            after: self.tokens.len() as u32 + 1,
            is_read: Cell::new(false),
        });
        Ok(length)
    }

    fn close(&mut self, at: usize) -> Result<usize> {
        let found = char::from(self.source.text().as_bytes()[at]);
        let Some((index, bracket)) = self.open.pop() else {
            let error = self.error(at, format!("this `{found}` closes nothing"));
            return Err(error.help("remove it, or add the bracket that it was meant to close"));
        };
        let (opening, closing) = bracket.pair();
        // A range of descriptor ids is written `partition [0, 16)`.
        let before = self.tokens[..index].last().map(|it| it.span.range());
        let is_range =
            found == ')' && before.is_some_and(|it| &self.source.text()[it] == "partition");
        if closing != found && !is_range {
            let opened = self.source.place(self.tokens[index].span);
            let error = self.error(at, format!("expected `{closing}`, found `{found}`"));
            return Err(error.label(opened, format!("this `{opening}` is still open")));
        }
        self.tokens[index].after = self.tokens.len() as u32;
        self.tokens[index].span.end = at as u32 + 1;
        Ok(1)
    }

    fn error(&self, at: usize, message: impl Into<String>) -> Error {
        let span = Span {
            start: at as u32,
            end: at as u32 + 1,
        };
        Error::new(ErrorKind::Design, message)
            .certain(Code::Syntax)
            .label(self.source.place(span), "")
    }
}

/// The first character belongs to the name, whatever it is.
fn name_length(text: &str, extra: &[u8]) -> usize {
    let in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte) || extra.contains(byte);
    1 + text.bytes().skip(1).take_while(in_name).count()
}

fn number_length(text: &str) -> usize {
    let length = name_length(text, b"");
    match text.as_bytes()[length - 1..] {
        [b'e' | b'E', b'+' | b'-', ..] if text[..length].contains('.') => {
            length + name_length(&text[length..], b"")
        }
        _ => length,
    }
}

fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'\n') => return None,
            (at, b'"') => return Some(at + 1),
            (_, b'\\') => drop(bytes.next()),
            _ => {}
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn tree(text: &str) -> Tree {
        Tree::parse(Arc::new(Source::new("test.mlir", text))).unwrap()
    }

    fn failure(text: &str) -> String {
        Tree::parse(Arc::new(Source::new("test.mlir", text)))
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn splits_tokens_and_groups() {
        let tree = tree("%c-7#1 = a.b @\"x y\"(1, <2>) -> -1.5e-3 // }\n é");
        let texts: Vec<_> = tree.root().map(Node::text).collect();
        assert_eq!(
            texts,
            [
                "%c-7#1", "=", "a.b", "@\"x y\"", "(1, <2>)", "->", "-1.5e-3", "é"
            ]
        );
    }

    #[test]
    fn comparisons_are_not_brackets() {
        assert_eq!(tree("affine_set<(d) : (d >= 0, d <= 4)>").root().count(), 2);
    }

    #[test]
    fn a_half_open_range_is_one_group() {
        assert_eq!(tree("a.b partition [0, 16) : i32").root().count(), 5);
    }

    #[test]
    fn unbalanced_brackets_are_located() {
        assert!(failure("a {\n b(1 }").contains("test.mlir:2:6"));
        assert!(failure("a {\n b(1)").contains("test.mlir:1:3"));
        assert!(failure("a \"b\n\"").contains("never closed"));
        assert!(failure(&"(".repeat(100_000)).contains("limit of 100"));
    }
}
