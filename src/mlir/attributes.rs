//! `{name = value, flag}`

use super::{Bracket, Cursor, Kind, Node};
use crate::diagnostic::Result;

/// Named values: an operation's dictionaries, or the fields of an attribute.
#[derive(Clone, Debug)]
pub(crate) struct Attributes<'t> {
    /// Where an error about a missing entry points.
    owner: Node<'t>,
    entries: Vec<(Node<'t>, Cursor<'t>)>,
}

/// The names and values within a dictionary's brackets.
pub(super) fn entries(mut inside: Cursor<'_>) -> impl Iterator<Item = (Node<'_>, Cursor<'_>)> {
    std::iter::from_fn(move || {
        let name = inside.next()?;
        inside.eat("=");
        let value = inside.until_comma();
        inside.eat(",");
        Some((name, value))
    })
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
            // Only a terminator makes sense as the one word of a region.
            None => !matches!(
                first.text().rsplit('.').next(),
                Some("end" | "yield" | "return")
            ),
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
                attributes.entries.extend(entries(dictionary.inside()));
            }
        }
        attributes
    }

    /// The fields of `<size = 4, stride = 1>`, after any `#dialect.name`.
    pub fn fields(cursor: &mut Cursor<'t>) -> Result<Self> {
        cursor.accept(Kind::Alias);
        let owner = cursor.require(Kind::Group(Bracket::Angle))?;
        let entries = entries(owner.inside()).collect();
        Ok(Self { owner, entries })
    }

    /// The value, with any `: type` after it. Only the name is marked as read.
    pub fn get(&self, name: &str) -> Option<Cursor<'t>> {
        let mut entries = self.entries.iter();
        let (key, value) = entries.find(|(key, _)| key.text().trim_matches('"') == name)?;
        key.mark_read();
        Some(value.clone())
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

    /// If it is there, whether it is anything but `false`.
    pub fn boolean(&self, name: &str) -> Option<bool> {
        let mut value = self.get(name)?;
        Some(value.eat("unit") || !matches!(value.integer(), Ok(0)))
    }

    /// Whether it is there, and not `false`.
    pub fn flag(&self, name: &str) -> bool {
        self.boolean(name).unwrap_or(false)
    }
}

impl Cursor<'_> {
    /// Skips a dictionary, which [`super::Operation::attributes`] reads.
    pub fn skip_attributes(&mut self) {
        self.eat("attributes");
        self.accept(Kind::Group(Bracket::Curly));
    }
}
