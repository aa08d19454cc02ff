//! Source files, and places in them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::origin::origin;
use super::{Diagnostic, Error, ErrorKind, Place, Result};

/// Some 200 times the largest public design.
const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// Longer lines are quoted in part.
const MAX_EXCERPT_BYTES: usize = 400;

/// Ends the name of a text that a script has generated.
const GENERATED: &str = "'s MLIR";

/// A range of bytes in a [`Source`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span {
            start: self.start,
            end: last.end,
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Place {
    /// The place that a tool names by line and byte column (0 for none), quoted if the file can be read.
    pub fn in_file(path: &Path, line: usize, column: usize) -> Self {
        let quoted = Source::read(path).ok();
        quoted
            .and_then(|source| source.place_at(line, column))
            .unwrap_or_else(|| Self::unquoted(path.display().to_string(), line, column))
    }

    pub(super) fn unquoted(file: String, line: usize, column: usize) -> Self {
        Self {
            file,
            line,
            column: column.max(1),
            excerpt: String::new(),
            highlight: 0..0,
            origin: None,
        }
    }
}

/// The text of a file, under the name that its user knows it by.
#[derive(Debug)]
pub(crate) struct Source {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
    /// The file and line of the script that each line comes from, where that is known.
    origins: BTreeMap<usize, (Arc<Path>, usize)>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            line_starts: OnceLock::new(),
            origins: BTreeMap::new(),
        }
    }

    /// The MLIR of a script. `origins` gives each of its files, with pairs of a line of `text` and
    /// a line of that file.
    pub fn generated<'a>(
        script: &str,
        text: &str,
        origins: impl Iterator<Item = (&'a Path, &'a [(usize, usize)])>,
    ) -> Result<Self> {
        let mut source = Self::decode(format!("{script}{GENERATED}"), text.as_bytes())?;
        for (file, lines) in origins {
            let file = Arc::from(from_here(file));
            let lines = (lines.iter()).map(|&(ours, theirs)| (ours, (Arc::clone(&file), theirs)));
            source.origins.extend(lines);
        }
        Ok(source)
    }

    /// The same file with other text, whose lines must still be where they were.
    pub fn with_text(&self, text: String) -> Self {
        Self {
            origins: self.origins.clone(),
            ..Self::new(&self.name, text)
        }
    }

    /// The text with these parts replaced. They must not overlap.
    pub fn replaced(&self, edits: impl IntoIterator<Item = (Span, String)>) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        for (span, replacement) in BTreeMap::from_iter(edits) {
            text += &self.text[copied..span.range().start];
            text += &replacement;
            copied = span.range().end;
        }
        text + &self.text[copied..]
    }

    /// Moves the finding's places from this text to the lines of the script that generated it.
    pub fn relocate(&self, mut finding: Diagnostic) -> Diagnostic {
        let labels = finding.labels.iter_mut();
        for place in labels
            .map(|it| &mut it.place)
            .filter(|it| it.file.ends_with(GENERATED))
        {
            if let Some((file, line)) = self.origins.get(&place.line) {
                *place = Place::in_file(file, *line, 0);
            }
        }
        finding
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(path.display().to_string(), &Self::read_bytes(path)?)
    }

    /// Refuses a file that is too large before reading it, and a pipe as soon as it is.
    pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
        let unreadable = |cause| Error::io("read", path, cause);
        let file = File::open(path).map_err(unreadable)?;
        check_size(path.display(), file.metadata().map_err(unreadable)?.len())?;
        let mut bytes = Vec::new();
        (file.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
        Ok(bytes)
    }

    /// Takes what [`decode_text`] does, unless it is too large or is binary.
    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Result<Self> {
        let name = name.into();
        check_size(&name, bytes.len() as u64)?;
        let text = decode_text(bytes);
        if text.contains('\0') {
            let message = format!("`{name}` is a binary file, where text was expected");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(Self::new(name, text))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line, from 1, on which `span` starts.
    pub fn line(&self, span: Span) -> usize {
        self.line_starts()
            .partition_point(|&start| start <= span.start as usize)
    }

    /// Where `span` is. Only its first line is quoted.
    pub fn place(&self, span: Span) -> Place {
        let rest = self
            .text
            .get(span.end as usize..)
            .and_then(|it| it.lines().next());
        let origin = rest
            .and_then(|rest| origin(&self.text, rest))
            .map(|(file, line, column)| {
                let beside = Path::new(&self.name).with_file_name(file);
                match [&*beside, file.as_ref()]
                    .into_iter()
                    .find(|it| it.is_file())
                {
                    Some(path) => Place::in_file(path, line, column),
                    None => Place::unquoted(file.into(), line, column),
                }
            });
        Place {
            origin: origin.map(Box::new),
            ..self.own_place(span)
        }
    }

    fn own_place(&self, span: Span) -> Place {
        let line = self.line(span);
        let line_start = self.line_starts()[line - 1];
        let text = self.text[line_start..].lines().next().unwrap_or_default();
        let within = |offset: usize| text.floor_char_boundary(offset.saturating_sub(line_start));
        let (start, end) = (within(span.start as usize), within(span.end as usize));

        let from = text.floor_char_boundary(start.saturating_sub(MAX_EXCERPT_BYTES / 2));
        let to = text.floor_char_boundary(from + MAX_EXCERPT_BYTES);
        Place {
            file: self.name.clone(),
            line,
            column: text[..start].chars().count() + 1,
            excerpt: text[from..to].to_owned(),
            highlight: start - from..end.clamp(start, to) - from,
            origin: None,
        }
    }

    /// The word at a line and byte column, both from 1, or the whole line for column 0.
    pub fn place_at(&self, line: usize, column: usize) -> Option<Place> {
        let line_start = *self.line_starts().get(line.checked_sub(1)?)?;
        let text = self.text[line_start..].lines().next()?;
        let (start, end) = match column.checked_sub(1) {
            None => (text.len() - text.trim_start().len(), text.len()),
            Some(offset) => {
                let start = text.floor_char_boundary(offset);
                let in_word = |c: char| c.is_alphanumeric() || "_.%@".contains(c);
                let after = text[start..].trim_start_matches(in_word);
                (start, text.len() - after.len())
            }
        };
        Some(self.own_place(Span {
            start: (line_start + start) as u32,
            end: (line_start + end) as u32,
        }))
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let breaks = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(breaks).collect()
        })
    }
}

fn check_size(name: impl Display, bytes: u64) -> Result<()> {
    if bytes <= MAX_SOURCE_BYTES {
        return Ok(());
    }
    let limit = MAX_SOURCE_BYTES >> 20;
    let message = format!("`{name}` is larger than the limit of {limit} MiB for a source");
    Err(Error::new(ErrorKind::Invalid, message))
}

/// Takes UTF-8, UTF-16 with a byte-order mark, or Latin-1, and makes every line end in `\n`.
pub(crate) fn decode_text(bytes: &[u8]) -> String {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => text.to_owned(),
            Err(_) => rest.iter().copied().map(char::from).collect(),
        },
    };
    match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text,
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    char::decode_utf16(units)
        .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

/// A path for messages: relative to the working directory, if it is below that.
pub(crate) fn from_here(path: &Path) -> &Path {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in [&utf16, "\u{feff}é\nb".as_bytes(), b"\xe9\rb"] {
            assert_eq!(Source::decode("x", bytes).unwrap().text(), "é\nb");
        }
    }

    #[test]
    fn columns_count_characters() {
        let place = Source::new("x", "a\né b\n").place(Span { start: 5, end: 6 });
        assert_eq!((place.line, place.column), (2, 3));
        assert_eq!(&place.excerpt[place.highlight], "b");
    }

    #[test]
    fn a_long_line_is_quoted_around_the_place() {
        let text = format!("{}here{}", " ".repeat(5000), " ".repeat(5000));
        let place = Source::new("x", text).place_at(1, 5001).unwrap();
        assert_eq!(place.excerpt.len(), MAX_EXCERPT_BYTES);
        assert_eq!(&place.excerpt[place.highlight], "here");
    }
}
