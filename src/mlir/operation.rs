//! Cutting a region into blocks and operations.

use super::attributes::is_dictionary;
use super::{Attributes, Bracket, Cursor, Kind, Node};
use crate::diagnostic::{Error, ErrorKind, Result, Span};

/// The operations that may be written without their dialect.
const BARE_NAMES: [&str; 3] = ["module", "return", "call"];

/// `%results = name operands`
#[derive(Clone, Debug)]
pub(crate) struct Operation<'t> {
    /// Everything before the `=`.
    pub results: Cursor<'t>,
    pub name: Node<'t>,
    /// Everything after the name, except a `loc(...)`.
    pub operands: Cursor<'t>,
    /// From the first result to the last operand.
    pub span: Span,
}

/// `^label(arguments): operations`
#[derive(Clone, Debug)]
pub(crate) struct Block<'t> {
    /// The first block need not have one.
    pub label: Option<Node<'t>>,
    pub arguments: Option<Cursor<'t>>,
    pub operations: Vec<Operation<'t>>,
}

impl<'t> Operation<'t> {
    /// The name, without the quotes of the generic form.
    pub fn name(&self) -> &'t str {
        self.name.text().trim_matches('"')
    }

    /// Whether it is written as `"dialect.name"(...)`.
    pub fn is_generic(&self) -> bool {
        self.name.kind() == Kind::String
    }

    pub fn attributes(&self) -> Attributes<'t> {
        Attributes::of(self.name, self.operands.clone())
    }

    /// The braces that hold operations, in order.
    pub fn regions(&self) -> Vec<Node<'t>> {
        let is_region =
            |node: &Node<'_>| node.kind() == Kind::Group(Bracket::Curly) && !is_dictionary(*node);
        let mut regions = Vec::new();
        let mut operands = self.operands.clone();
        while let Some(node) = operands.next() {
            match node.kind() {
                Kind::Word if node.text() == "attributes" => drop(operands.next()),
                Kind::Group(Bracket::Square) => regions.extend(node.inside().filter(is_region)),
                Kind::Group(Bracket::Round) if self.is_generic() => {
                    regions.extend(node.inside().filter(is_region));
                }
                _ => regions.extend(Some(node).filter(is_region)),
            }
        }
        regions
    }

    /// The first region.
    pub fn body(&self) -> Result<Node<'t>> {
        let first = self.regions().into_iter().next();
        first.ok_or_else(|| self.error(format!("`{}` needs a body in braces", self.name())))
    }

    /// The operations directly within its regions.
    pub fn children(&self) -> impl Iterator<Item = Operation<'t>> + use<'t> {
        self.regions()
            .into_iter()
            .flat_map(|region| region.inside().operations())
    }

    /// Visits every operation within its regions, at any depth, each before those within it.
    pub fn walk(&self, visit: &mut impl FnMut(&Operation<'t>)) {
        for child in self.children() {
            visit(&child);
            child.walk(visit);
        }
    }

    /// An error that points at the operation.
    pub fn error(&self, message: impl Into<String>) -> Error {
        let place = self.operands.tree().source().place(self.span);
        Error::new(ErrorKind::Design, message).label(place, "")
    }
}

impl<'t> Cursor<'t> {
    /// Reads the inside of a region. Only a first token that starts no operation is an error; later
    /// ones count among the operands of the operation before them.
    pub fn blocks(mut self) -> Result<Vec<Block<'t>>> {
        let mut blocks: Vec<Block<'t>> = Vec::new();
        while !self.is_empty() {
            if let Some(block) = self.block_header() {
                blocks.push(block);
            } else if self.alias_definition() {
                self.skip_operands();
            } else {
                let operation = self.operation()?;
                if blocks.is_empty() {
                    blocks.push(Block {
                        label: None,
                        arguments: None,
                        operations: Vec::new(),
                    });
                }
                blocks
                    .last_mut()
                    .expect("just pushed")
                    .operations
                    .push(operation);
            }
        }
        Ok(blocks)
    }

    /// The operations of all blocks; none if this is no region.
    pub fn operations(self) -> impl Iterator<Item = Operation<'t>> {
        let blocks = self.blocks().unwrap_or_default();
        blocks.into_iter().flat_map(|block| block.operations)
    }

    fn operation(&mut self) -> Result<Operation<'t>> {
        let start = self.clone();
        let results = self.result_list().unwrap_or_else(|| start.up_to(&start));
        let name = self
            .skip_kind(Kind::Word)
            .or_else(|| self.skip_kind(Kind::String));
        let name = name.ok_or_else(|| self.expected("an operation"))?;
        let first_operand = self.clone();
        let end = self.skip_operands();
        let operands = first_operand.up_to(&end);
        let last = operands.clone().last().unwrap_or(name);
        let span = start.peek().unwrap_or(name).span().to(last.span());
        Ok(Operation {
            results,
            name,
            operands,
            span,
        })
    }

    /// Moves to the next item of the region, and gives the point before any trailing `loc(...)`.
    fn skip_operands(&mut self) -> Self {
        let mut end = self.clone();
        while !self.is_empty() && !self.at_item() {
            if self.skip_text("loc") && self.optional_group(Bracket::Round).is_some() {
                continue;
            }
            // A long list of values is tried as a result list once, not once for each.
            let was_value = self.at(Kind::Value);
            self.next();
            while was_value && self.skip_text(",") && self.skip_kind(Kind::Value).is_some() {}
            end = self.clone();
        }
        end
    }

    fn at_item(&self) -> bool {
        let mut ahead = self.clone();
        match self.peek().map(Node::kind) {
            Some(Kind::Label) => ahead.block_header().is_some(),
            Some(Kind::Alias) => ahead.alias_definition(),
            Some(Kind::Value) => ahead.result_list().is_some() && ahead.at_operation_name(),
            _ => self.at_operation_name(),
        }
    }

    fn at_operation_name(&self) -> bool {
        let mut ahead = self.clone();
        ahead.next().is_some_and(|node| match node.kind() {
            Kind::Word => node.text().contains('.') || BARE_NAMES.contains(&node.text()),
            Kind::String => node.text().contains('.') && ahead.at(Kind::Group(Bracket::Round)),
            _ => false,
        })
    }

    /// Takes `%a, %b:2 =`, or nothing.
    fn result_list(&mut self) -> Option<Self> {
        let mut ahead = self.clone();
        loop {
            ahead.skip_kind(Kind::Value)?;
            if ahead.skip_text(":") {
                ahead.skip_kind(Kind::Number)?;
            }
            if !ahead.skip_text(",") {
                break;
            }
        }
        let results = ahead.clone();
        ahead
            .skip_text("=")
            .then(|| std::mem::replace(self, ahead).up_to(&results))
    }

    /// Takes `^label(arguments):`, or nothing.
    fn block_header(&mut self) -> Option<Block<'t>> {
        let mut ahead = self.clone();
        let label = Some(ahead.skip_kind(Kind::Label)?);
        let arguments = ahead.optional_group(Bracket::Round);
        ahead.skip_text(":").then(|| {
            *self = ahead;
            Block {
                label,
                arguments,
                operations: Vec::new(),
            }
        })
    }

    /// Takes `#name =`, or nothing.
    fn alias_definition(&mut self) -> bool {
        let mut ahead = self.clone();
        let found = ahead.skip_kind(Kind::Alias).is_some() && ahead.skip_text("=");
        if found {
            *self = ahead;
        }
        found
    }

    /// Like `accept` and `eat`, but cutting a region into operations reads none of them.
    fn skip_kind(&mut self, kind: Kind) -> Option<Node<'t>> {
        self.at(kind).then(|| self.next())?
    }

    fn skip_text(&mut self, text: &str) -> bool {
        self.peek().is_some_and(|node| node.text() == text) && self.next().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::super::tree::tests::tree;

    fn names(text: &str) -> Vec<String> {
        let mut names = Vec::new();
        for operation in tree(text).root().operations() {
            names.push(operation.name().to_owned());
            operation.walk(&mut |inner| names.push(inner.name().to_owned()));
        }
        names
    }

    #[test]
    fn line_breaks_do_not_matter() {
        let text =
            "#m = x<1> module { %a, %b:2 = a.b %c \n : i32 c.d %i = %a { e.f %i g.h } {k = 1} }";
        assert_eq!(names(text), ["module", "a.b", "c.d", "e.f", "g.h"]);
    }

    #[test]
    fn the_generic_form_has_regions_too() {
        assert_eq!(
            names(r#""a.b"() <{x = 1}> ({ "c.d"() : () -> () }) : () -> ()"#),
            ["a.b", "c.d"]
        );
    }

    #[test]
    fn a_branch_target_is_no_block_header() {
        let tree = tree("cf.br ^a(%x : i32) loc(#l) ^a(%y: i32): cf.br ^b ^b: a.end");
        let blocks = tree.root().blocks().unwrap();
        assert_eq!(blocks.len(), 3);
        assert_eq!(blocks[0].operations[0].operands.clone().count(), 2);
    }
}
