//! TOML values with their spans, so that every error points at its line.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::diagnostic::{Error, ErrorKind, Result, Source, Span, suggestion};

/// The value of a key.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    source: &'a Source,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

/// A table whose keys are all known.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    source: &'a Source,
    entries: &'a DeTable<'a>,
}

pub(super) fn parse(source: &Source) -> Result<Spanned<DeValue<'_>>> {
    let table = DeTable::parse(source.text()).map_err(|fault| {
        let message = format!("`{}` is not valid TOML", source.name());
        let span = fault.span().unwrap_or_default();
        error_at(source, span, message, fault.message())
    })?;
    Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

impl<'a> Value<'a> {
    pub fn root(source: &'a Source, value: &'a Spanned<DeValue<'a>>) -> Self {
        let key = source.name();
        Self { source, key, value }
    }

    pub fn kind(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        error_at(self.source, self.value.span(), message.into(), "")
    }

    /// `error`, with a label at this value.
    pub fn blame(self, error: &Error) -> Error {
        let finding = &error.diagnostics()[0];
        let blamed = self.error(finding.message());
        finding.help.iter().fold(blamed, Error::help)
    }

    pub fn mismatch(self, expected: &str) -> Error {
        let message = format!("`{}` takes {expected}", self.key);
        let found = format!("found {}", self.kind().type_str());
        error_at(self.source, self.value.span(), message, &found)
    }

    pub fn string(self) -> Result<String> {
        let text = self.kind().as_str().map(str::to_owned);
        text.ok_or_else(|| self.mismatch("text, in quotes"))
    }

    /// Text, or a number as C spells it.
    pub fn word(self) -> Result<String> {
        match self.kind() {
            DeValue::Integer(number) if number.radix() == 8 => Ok(format!("0{}", number.as_str())),
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.as_str().to_owned()),
            _ => self.string(),
        }
    }

    #[cfg(feature = "cli")]
    pub fn count(self) -> Result<u64> {
        let integer = self.kind().as_integer();
        let count = integer.and_then(|it| u64::from_str_radix(it.as_str(), it.radix()).ok());
        count.ok_or_else(|| self.mismatch("a whole number that is not negative"))
    }

    pub fn boolean(self) -> Result<bool> {
        let flag = self.kind().as_bool();
        flag.ok_or_else(|| self.mismatch("true or false"))
    }

    /// The items of an array. Any other value counts as an array of one.
    pub fn items(self) -> Vec<Self> {
        match self.kind() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// The values of a table whose keys the user chooses, in the file's order.
    pub fn entries(self) -> Result<Vec<Self>> {
        let table = self.kind().as_table();
        let table = table.ok_or_else(|| self.mismatch("a table"))?;
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let entry = |(key, value): (&'a Spanned<_>, _)| Self {
            source: self.source,
            key: AsRef::as_ref(key.get_ref()),
            value,
        };
        Ok(entries.into_iter().map(entry).collect())
    }

    /// A table that may have only the `known` keys.
    pub fn table(self, known: &[&[&str]]) -> Result<Table<'a>> {
        let entries = self.kind().as_table();
        let entries = entries.ok_or_else(|| self.mismatch("a table"))?;
        let known = known.concat();
        let unknown = entries
            .keys()
            .filter(|it| !known.contains(&&**it.get_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else {
            let source = self.source;
            return Ok(Table { source, entries });
        };
        let help = suggestion(&key.get_ref().to_lowercase(), known.iter().copied())
            .unwrap_or_else(|| format!("the keys here are {}", known.join(", ")));
        let message = format!("unknown key `{}`", key.get_ref().escape_debug());
        Err(error_at(self.source, key.span(), message, "").help(help))
    }
}

impl<'a> Table<'a> {
    pub fn get(self, key: &'a str) -> Option<Value<'a>> {
        let source = self.source;
        let value = self.entries.get(key)?;
        Some(Value { source, key, value })
    }

    pub fn string(self, key: &'a str) -> Result<Option<String>> {
        self.get(key).map(Value::string).transpose()
    }

    /// Reads each item of the array at `key`; there are none if the key is absent.
    pub fn list<T>(self, key: &'a str, read: impl Fn(Value<'a>) -> Result<T>) -> Result<Vec<T>> {
        let items = self.get(key).into_iter().flat_map(Value::items);
        items.map(read).collect()
    }
}

fn error_at(source: &Source, range: Range<usize>, message: String, label: &str) -> Error {
    let span = Span {
        start: range.start as u32,
        end: range.end as u32,
    };
    Error::new(ErrorKind::Invalid, message).label(source.place(span), label)
}
