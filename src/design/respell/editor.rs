//! Walks a design in order, tracks what its names are bound to, and collects a rule's edits.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::diagnostic::{Source, Span};
use crate::mlir::{Cursor, Kind, Node, Operation, Tree};

/// Edits one operation, and returns `Some` if it did. With `None`, its edits are discarded.
pub(super) type Rewrite = for<'t> fn(&mut Editor<'t>, &Operation<'t>) -> Option<()>;

pub(super) struct Rewritten {
    pub text: String,
    /// The lines on which a parser might have refused what was rewritten.
    pub lines: Vec<RangeInclusive<usize>>,
}

/// What is known of a value or a symbol.
#[derive(Clone, Debug)]
pub(super) enum Binding {
    Constant(i64),
    /// Every use is replaced with this text.
    Alias(String),
    /// A subview of this many objects.
    Subview(usize),
    /// A function whose `link_with` is this file.
    LinkedWith(String),
}

pub(super) struct Editor<'t> {
    source: &'t Source,
    rewrite: Rewrite,
    edits: Vec<(Span, String)>,
    lines: Vec<RangeInclusive<usize>>,
    /// One for each open region.
    scopes: Vec<HashMap<String, Binding>>,
    /// The operations of the innermost open region.
    siblings: std::rc::Rc<[Operation<'t>]>,
    /// The pass and a counter make each new name unique.
    pass: usize,
    names: usize,
}

pub(super) fn parse(text: &str) -> Option<Tree> {
    Tree::parse(Arc::new(Source::new("", text))).ok()
}

pub(super) fn apply(tree: &Tree, rewrite: Rewrite, pass: usize) -> Rewritten {
    let mut editor = Editor {
        source: tree.source(),
        rewrite,
        edits: Vec::new(),
        lines: Vec::new(),
        scopes: Vec::new(),
        siblings: [].into(),
        pass,
        names: 0,
    };
    editor.region(tree.root());
    editor.finish()
}

impl<'t> Editor<'t> {
    /// The line breaks within `span` are put back after `text`.
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.edits.push((span, text.into()));
    }

    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.replace(Span { start: at, end: at }, text);
    }

    /// Counts all of `span` as rewritten, and not only the head of the operation.
    pub fn mark_rewritten(&mut self, span: Span) {
        let last = Span {
            start: span.end,
            ..span
        };
        (self.lines).push(self.source.line(span)..=self.source.line(last));
    }

    pub fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("%respelled{}_{}", self.pass, self.names)
    }

    /// Defines an `i32` just before `operation`, on its line.
    pub fn constant_before(&mut self, operation: &Operation<'t>, value: i64) -> String {
        let name = self.fresh_name();
        let definition = format!("{name} = arith.constant {value} : i32 ");
        self.insert(operation.span.start, definition);
        name
    }

    pub fn define(&mut self, name: impl Into<String>, binding: Binding) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name.into(), binding);
        }
    }

    pub fn lookup(&self, name: &str) -> Option<&Binding> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    /// Takes a number, or a value that is a constant.
    pub fn integer(&self, cursor: &mut Cursor<'t>) -> Option<i64> {
        match cursor.accept(Kind::Value).map(|it| self.lookup(it.text())) {
            Some(Some(&Binding::Constant(value))) => Some(value),
            Some(_) => None,
            None => cursor.integer().ok(),
        }
    }

    /// Reads all of a list of such integers.
    pub fn integers(&self, cursor: Cursor<'t>) -> Option<Vec<i64>> {
        let integer = |it: &mut Cursor<'t>| self.integer(it).ok_or_else(|| it.error(""));
        cursor.list(integer).ok()
    }

    pub fn siblings(&self) -> std::rc::Rc<[Operation<'t>]> {
        self.siblings.clone()
    }

    fn region(&mut self, inside: Cursor<'t>) {
        let operations: std::rc::Rc<[_]> = inside.operations().collect();
        let outer = std::mem::replace(&mut self.siblings, operations.clone());
        self.scopes.push(HashMap::new());
        for operation in operations.iter() {
            self.operation(operation);
        }
        self.scopes.pop();
        self.siblings = outer;
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        let regions = operation.regions();
        self.substitute(operation.operands.clone(), &regions);
        let before = self.edits.len();
        if !operation.is_generic() && (self.rewrite)(self, operation).is_some() {
            let end = regions
                .first()
                .map_or(operation.span.end, |it| it.span().start);
            self.mark_rewritten(Span {
                end,
                ..operation.span
            });
        } else {
            self.edits.truncate(before);
        }
        if let ("arith.constant", Some(name), Ok(value)) = (
            operation.name(),
            operation.results.peek(),
            operation.operands.clone().integer(),
        ) {
            self.define(name.text(), Binding::Constant(value));
        }
        for region in regions {
            self.region(region.inside());
        }
    }

    fn substitute(&mut self, nodes: Cursor<'t>, regions: &[Node<'t>]) {
        for node in nodes {
            match (node.kind(), self.lookup(node.text())) {
                (Kind::Value, Some(Binding::Alias(name))) => {
                    self.replace(node.span(), name.clone())
                }
                (Kind::Group(_), _) if regions.iter().all(|it| it.span() != node.span()) => {
                    self.substitute(node.inside(), regions);
                }
                _ => {}
            }
        }
    }

    fn finish(mut self) -> Rewritten {
        self.edits.sort_by_key(|(span, _)| *span);
        let (old, mut text, mut done) = (self.source.text(), String::new(), 0);
        for (span, new) in &self.edits {
            let Some(kept) = old.get(done..span.start as usize) else {
                continue;
            };
            text += kept;
            text += new;
            text.extend(old[span.range()].matches('\n'));
            done = span.end as usize;
        }
        Rewritten {
            text: text + &old[done..],
            lines: self.lines,
        }
    }
}

/// From the first of the nodes to the last.
pub(super) fn span_of(mut nodes: Cursor<'_>) -> Option<Span> {
    let first = nodes.next()?.span();
    Some(first.to(nodes.last().map_or(first, Node::span)))
}

/// The text of the nodes, on one line and without comments.
pub(super) fn one_line(nodes: Cursor<'_>) -> String {
    let source = nodes.tree().source().text();
    let lines = span_of(nodes)
        .map_or("", |span| &source[span.range()])
        .lines();
    let lines: Vec<_> = lines.filter_map(|line| line.split("//").next()).collect();
    lines.join(" ")
}

pub(super) fn commas(items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

impl<'t> Operation<'t> {
    /// The operands, if this is the operation `name`.
    pub(super) fn operands_of(&self, name: &str) -> Option<Cursor<'t>> {
        (self.name() == name).then(|| self.operands.clone())
    }
}
