//! `{name = value, flag}`

use super::{Bracket, Cursor, Kind, Node};
use crate::diagnostic::Result;

/// Named values: an operation's dictionaries, or the fields of an attribute.
#[derive(Clone, Debug)]
pub(crate) struct Attributes<'t> {
    /// Where an error about a missing entry points.
    owner: Node<'t>,
    entries: Vec<(&'t str, Cursor<'t>)>,
}

/// Whether braces hold attributes rather than operations.
pub(super) fn is_dictionary(node: Node<'_>) -> bool {
    let mut inside = node.inside();
    let Some(first) = inside.next() else {
        return false;
    };
    let is_key = node.kind() == Kind::Group(Bracket::Curly)
        && matches!(first.kind(), Kind::Word | Kind::String);
    is_key
        && match inside.next() {
            Some(second) => matches!(second.text(), "=" | ","),
            None => !first.text().contains('.') && first.text() != "return",
        }
}

impl<'t> Attributes<'t> {
    pub(super) fn of(owner: Node<'t>, operands: Cursor<'t>) -> Self {
        let mut attributes = Self {
            owner,
            entries: Vec::new(),
        };
        for node in operands {
            // The generic form keeps some in `<{...}>`.
            let properties = node
                .inside()
                .peek()
                .filter(|_| node.kind() == Kind::Group(Bracket::Angle));
            let dictionary = properties.unwrap_or(node);
            if is_dictionary(dictionary) {
                attributes.add(dictionary.inside());
            }
        }
        attributes
    }

    /// The fields of `<size = 4, stride = 1>`, after any `#dialect.name`.
    pub fn fields(cursor: &mut Cursor<'t>) -> Result<Self> {
        cursor.accept(Kind::Alias);
        let owner = cursor.require(Kind::Group(Bracket::Angle))?;
        let mut fields = Self {
            owner,
            entries: Vec::new(),
        };
        fields.add(owner.inside());
        Ok(fields)
    }

    fn add(&mut self, mut entries: Cursor<'t>) {
        while let Some(key) = entries.next() {
            entries.eat("=");
            self.entries
                .push((key.text().trim_matches('"'), entries.until_comma()));
            entries.eat(",");
        }
    }

    /// The value, with any `: type` after it.
    pub fn get(&self, name: &str) -> Option<Cursor<'t>> {
        let entry = self.entries.iter().find(|(key, _)| *key == name);
        entry.map(|(_, value)| value.clone())
    }

    /// Reads the value, if there is one.
    pub fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut Cursor<'t>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(name).map(|mut value| read(&mut value)).transpose()
    }

    pub fn required(&self, name: &str) -> Result<Cursor<'t>> {
        self.get(name)
            .ok_or_else(|| self.owner.error(format!("`{name}` is missing")))
    }

    pub fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, Cursor::number)
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.get(name)?.string().ok()
    }

    /// Whether it is there, and not `false`.
    pub fn flag(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|mut value| !matches!(value.integer(), Ok(0)))
    }
}

impl Cursor<'_> {
    /// Skips a dictionary, which [`super::Operation::attributes`] reads.
    pub fn skip_attributes(&mut self) {
        self.eat("attributes");
        self.accept(Kind::Group(Bracket::Curly));
    }
}
