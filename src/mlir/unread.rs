//! The parts of an operation that nobody has read.

use super::attributes::{entries, is_dictionary};
use super::{Bracket, Cursor, Kind, Node, Operation};

/// Types and punctuation never count as unread.
#[derive(Debug)]
pub(crate) enum Unread<'t> {
    Operand(Node<'t>),
    /// An attribute that nobody asked for, and its value.
    Attribute(Node<'t>, Cursor<'t>),
    /// An attribute that was asked for, and the first unread token of its value.
    Field(Node<'t>, Node<'t>),
}

impl<'t> Operation<'t> {
    /// What is unread outside its regions, and the operations directly within them.
    pub fn unread(&self) -> (Vec<Unread<'t>>, Vec<Operation<'t>>) {
        let mut search = Search::default();
        search.visit(self.operands.clone());
        (search.unread, search.children)
    }
}

#[derive(Default)]
struct Search<'t> {
    unread: Vec<Unread<'t>>,
    children: Vec<Operation<'t>>,
}

impl<'t> Search<'t> {
    fn visit(&mut self, mut nodes: Cursor<'t>) {
        loop {
            while nodes.skip_type() {}
            let Some(node) = nodes.next() else { return };
            match (node.kind(), node.text()) {
                (Kind::Punctuation, _) | (Kind::Word, "attributes" | "to" | "into") => {}
                (Kind::Group(Bracket::Curly), _) => self.visit_braces(node),
                (Kind::Group(_), _) => self.visit(node.inside()),
                _ if node.is_read() => {}
                _ => self.unread.push(Unread::Operand(node)),
            }
        }
    }

    fn visit_braces(&mut self, braces: Node<'t>) {
        if is_dictionary(braces) {
            entries(braces.inside()).for_each(|(name, value)| self.visit_attribute(name, value));
        } else if let Ok(blocks) = braces.inside().blocks() {
            (self.children).extend(blocks.into_iter().flat_map(|block| block.operations));
        } else {
            self.visit(braces.inside());
        }
    }

    fn visit_attribute(&mut self, name: Node<'t>, value: Cursor<'t>) {
        if !name.is_read() {
            return self.unread.push(Unread::Attribute(name, value));
        }
        let mut inner = Self::default();
        inner.visit(value);
        if let Some(Unread::Operand(part) | Unread::Attribute(part, _) | Unread::Field(_, part)) =
            inner.unread.first()
        {
            self.unread.push(Unread::Field(name, *part));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Attributes;
    use super::super::tree::tests::tree;
    use super::*;

    #[test]
    fn only_what_a_reader_takes_counts_as_read() {
        let tree =
            tree("a.b(%x, %y) { c.d %z } {k = <p = 1, q = 2>, l = 3 : i8} {m.n} : memref<4xi8>");
        let operation = tree.root().operations().next().unwrap();
        let mut inside = operation.operands.clone().parentheses().unwrap();
        inside.require(Kind::Value).unwrap();
        inside.nth(1);
        let fields = operation.attributes().read("k", Attributes::fields);
        assert_eq!(fields.unwrap().unwrap().number("p").unwrap(), Some(1));

        let (unread, children) = operation.unread();
        assert_eq!(
            format!("{unread:?}"),
            "[Operand(%y), Field(k, q), Attribute(l, [3, :, i8]), Attribute(m.n, [])]"
        );
        assert_eq!(format!("{:?}", children[0].unread().0), "[Operand(%z)]");
    }
}
