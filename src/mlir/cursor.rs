//! Reading tokens in order.

use std::fmt;
use std::ops::Range;

use super::{Bracket, Kind, Node, Tree, literal};
use crate::diagnostic::{Code, Error, ErrorKind, Result, Span, nearest};

/// A run of sibling nodes. Copy it to look ahead.
///
/// Its own methods mark what they take as read. Those of `Iterator` only skip, so whatever they
/// pass over is reported by [`Operation::unread`](super::Operation::unread).
#[derive(Clone)]
pub(crate) struct Cursor<'t> {
    tree: &'t Tree,
    range: Range<usize>,
    /// Where an error points once the nodes have run out.
    closing: Span,
}

impl<'t> Iterator for Cursor<'t> {
    type Item = Node<'t>;

    fn next(&mut self) -> Option<Node<'t>> {
        let node = self.peek()?;
        self.range.start = node.after();
        Some(node)
    }
}

impl Tree {
    /// Everything outside all brackets.
    pub fn root(&self) -> Cursor<'_> {
        let end = self.source().text().trim_end().len() as u32;
        Cursor::new(self, 0..self.tokens.len(), Span { start: end, end })
    }

    /// What an alias stands for, followed by the rest of the file.
    pub fn alias(&self, name: &str) -> Option<Cursor<'_>> {
        let mut cursor = self.root();
        cursor.range.start = *self.aliases.get(name)?;
        Some(cursor)
    }
}

impl<'t> Node<'t> {
    /// What is between the brackets; nothing, if this is no group.
    pub fn inside(self) -> Cursor<'t> {
        let end = self.span().end;
        let closing = Span {
            start: end - 1,
            end,
        };
        Cursor::new(self.tree, self.index + 1..self.after(), closing)
    }
}

impl<'t> Cursor<'t> {
    pub(super) fn new(tree: &'t Tree, range: Range<usize>, closing: Span) -> Self {
        Self {
            tree,
            range,
            closing,
        }
    }

    pub fn tree(&self) -> &'t Tree {
        self.tree
    }

    pub fn peek(&self) -> Option<Node<'t>> {
        (!self.is_empty()).then(|| self.tree.node(self.range.start))
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// Whether the next node is of this kind.
    pub fn at(&self, kind: Kind) -> bool {
        self.peek().is_some_and(|node| node.kind() == kind)
    }

    /// The nodes that `later`, a copy of this cursor, has gone past.
    pub fn up_to(&self, later: &Self) -> Self {
        let range = self.range.start..later.range.start;
        let mut passed = Self::new(self.tree, range, self.closing);
        if let Some(last) = passed.clone().last() {
            passed.closing = Span {
                start: last.span().end,
                end: last.span().end,
            };
        }
        passed
    }

    /// Takes the next node, whatever it is.
    pub fn read_next(&mut self) -> Option<Node<'t>> {
        self.next().inspect(|node| node.mark_read())
    }

    /// Counts all that is left as read: it is known to change nothing.
    pub fn ignore(self) {
        self.for_each(Node::ignore);
    }

    /// Takes the next node if it is this word or punctuation.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().is_some_and(|node| node.text() == text);
        found && self.read_next().is_some()
    }

    /// Skips to this word or punctuation and takes it. Returns whether it was found.
    pub fn skip_past(&mut self, text: &str) -> bool {
        let found = self.find(|node| node.text() == text);
        found.inspect(|node| node.mark_read()).is_some()
    }

    /// Takes the next node if it is of this kind.
    pub fn accept(&mut self, kind: Kind) -> Option<Node<'t>> {
        self.at(kind).then(|| self.read_next())?
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    pub fn require(&mut self, kind: Kind) -> Result<Node<'t>> {
        self.accept(kind).ok_or_else(|| {
            self.expected(&match kind {
                Kind::Word => "a name".into(),
                Kind::Value => "a value such as `%x`".into(),
                Kind::Symbol => "a symbol such as `@x`".into(),
                Kind::Label => "a block such as `^x`".into(),
                Kind::Alias => "an attribute or a type".into(),
                Kind::Number => "a number".into(),
                Kind::String => "a string".into(),
                Kind::Punctuation => "punctuation".into(),
                Kind::Group(bracket) => format!("`{}`", bracket.pair().0),
            })
        })
    }

    /// Enters the brackets that come next.
    pub fn group(&mut self, bracket: Bracket) -> Result<Self> {
        self.require(Kind::Group(bracket)).map(Node::inside)
    }

    /// Enters the brackets that come next, if they are of this kind.
    pub fn optional_group(&mut self, bracket: Bracket) -> Option<Self> {
        self.accept(Kind::Group(bracket)).map(Node::inside)
    }

    pub fn parentheses(&mut self) -> Result<Self> {
        self.group(Bracket::Round)
    }

    /// An integer, `true` or `false`. Those above `i64::MAX` wrap.
    pub fn integer(&mut self) -> Result<i64> {
        let value = self.peek().and_then(|node| literal::integer(node.text()));
        let value = value.ok_or_else(|| self.expected("an integer"))?;
        self.read_next();
        Ok(value)
    }

    /// An integer that `T` can hold.
    pub fn number<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let here = self.clone();
        T::try_from(self.integer()?).map_err(|_| here.error("this number is out of range"))
    }

    /// A string's contents, with escapes resolved.
    pub fn string(&mut self) -> Result<String> {
        Ok(literal::unquote(self.require(Kind::String)?.text()))
    }

    /// A symbol's name, without `@` or quotes.
    pub fn symbol(&mut self) -> Result<String> {
        Ok(literal::unquote(&self.require(Kind::Symbol)?.text()[1..]))
    }

    /// One of an enumeration's cases, bare or quoted, in any letter case.
    pub fn choice<T: Copy>(&mut self, cases: &[(&str, T)]) -> Result<T> {
        let given = self.peek().map_or("", |node| node.text().trim_matches('"'));
        let Some(&(_, case)) = cases
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(given))
        else {
            let names: Vec<_> = cases.iter().map(|(name, _)| format!("`{name}`")).collect();
            let error = self.expected(&names.join(" or "));
            // Any other word may be one that a later release has added.
            return Err(match nearest(given, cases.iter().map(|it| it.0)) {
                Some(_) => error.certain(Code::InvalidDesign),
                None => error,
            });
        };
        self.read_next();
        Ok(case)
    }

    /// Reads items separated by commas, up to the end.
    pub fn list<T>(mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.is_empty() {
            items.push(item(&mut self)?);
            if !self.is_empty() {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    /// Takes everything before the next comma, which stays.
    pub fn until_comma(&mut self) -> Self {
        let start = self.clone();
        while self.peek().is_some_and(|node| node.text() != ",") {
            self.next();
        }
        start.up_to(self)
    }

    /// Fails unless everything has been read.
    pub fn finish(&self) -> Result<()> {
        match self.peek() {
            None => Ok(()),
            Some(node) => Err(node.error(format!("unexpected `{}`", node.brief()))),
        }
    }

    /// An error that points at the next node.
    pub fn error(&self, message: impl Into<String>) -> Error {
        let span = self.peek().map_or(self.closing, Node::span);
        Error::new(ErrorKind::Design, message).label(self.tree.source().place(span), "")
    }

    pub fn expected(&self, what: &str) -> Error {
        self.error(match self.peek() {
            Some(node) => format!("expected {what}, found `{}`", node.brief()),
            None => format!("expected {what}"),
        })
    }
}

impl<'t> Node<'t> {
    /// Enough of its text to quote in a message.
    pub fn brief(self) -> &'t str {
        let length = match self.kind() {
            Kind::Group(_) => 1,
            _ => 40,
        };
        &self.text()[..self.text().floor_char_boundary(length)]
    }
}

impl fmt::Debug for Cursor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
