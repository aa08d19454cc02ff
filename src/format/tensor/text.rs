//! Numbers as text: CSV, TSV, and what `np.savetxt` writes.

use std::io::{self, Write};

use super::{Array, Number};
use crate::arch::ElementType;
use crate::diagnostic::{counted, decode_text};
use crate::format::number;

/// In the order in which they are looked for, since a comma may be a decimal mark. With none of
/// them, spaces separate the cells.
const DELIMITERS: [char; 4] = ['\t', ';', '|', ','];

/// The numbers of a text file.
#[derive(Debug)]
pub(crate) struct Table {
    /// No row is empty.
    rows: Vec<Row>,
    /// What was left out, such as `line 1`.
    pub skipped: Vec<String>,
    /// Why the last title or header is not data. It may be a row of data with a faulty cell.
    last_heading: Option<String>,
}

#[derive(Debug)]
struct Row {
    line: usize,
    /// A cell is `None` if it is empty.
    values: Vec<Option<Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

/// Whether the first bytes of a file are text. Raw numbers can be printable by chance, so there
/// must also be several lines or several numbers.
pub(crate) fn is_text(start: &[u8]) -> bool {
    let text = decode_text(start);
    let is_separator = |c: char| c.is_whitespace() || DELIMITERS.contains(&c) || c == '"';
    let numbers = text.split(is_separator).filter_map(Value::parse);
    let has_lines = text.trim_end().contains('\n') && str::from_utf8(start).is_ok();
    !text.contains(|c: char| c.is_ascii_control() && !c.is_ascii_whitespace())
        && (has_lines || numbers.count() > 1)
}

impl Table {
    /// Reads rows of numbers. Comments, empty rows, and the titles and labels that come before the
    /// numbers are left out.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = decode_text(bytes);
        let delimiter = delimiter(&text);
        let mut marks = DecimalMarks::default();
        let (mut rows, mut headings) = (Vec::<Row>::new(), Vec::new());
        let (mut has_labels, mut last_heading) = (false, None);
        for_each_row(&text, delimiter, |line, cells| {
            let mut values: Vec<_> = cells.iter().map(|it| Value::parse(it)).collect();
            let is_word = |&index: &usize| values[index].is_none() && !cells[index].is_empty();
            let mut words = (0..cells.len()).filter(is_word).peekable();
            let is_labelled = cells.len() > 1 && words.next_if_eq(&0).is_some();
            let word = words.next();
            let not_a_number = |index: usize| {
                let cell: String = cells[index].chars().take(40).collect();
                format!("line {line} has `{cell}`, which is not a number")
            };
            // A title such as `Layer 1` looks like a labelled row, until the next row has no label.
            if has_labels && rows.len() == 1 && (word.is_some() || !is_labelled) {
                headings.extend(rows.drain(..).map(|row| row.line));
            }
            if rows.is_empty() {
                if let Some(index) = word.or(is_labelled.then_some(0)) {
                    last_heading = Some(not_a_number(index));
                }
                if word.is_some() {
                    headings.push(line);
                    return Ok(());
                }
                has_labels = is_labelled;
            }
            if let Some(index) = word.or((is_labelled && !has_labels).then_some(0)) {
                return Err(not_a_number(index));
            }
            let first = usize::from(has_labels);
            cells[first..].iter().for_each(|it| marks.add(line, it));
            values.drain(..first);
            rows.push(Row { line, values });
            Ok(())
        })?;
        marks.check(delimiter)?;
        rows.retain(|row| !row.values.is_empty());
        if rows.is_empty() {
            let cause = last_heading.map_or(String::new(), |it| format!(": {it}"));
            return Err(format!("it has no row of numbers{cause}"));
        }
        let skipped = match headings[..] {
            [] => None,
            [line] => Some(format!("line {line}")),
            [first, .., last] => Some(format!("lines {first} to {last}")),
        };
        let labels = has_labels.then(|| "the rows' labels".to_owned());
        let skipped = skipped.into_iter().chain(labels).collect();
        Ok(Self {
            rows,
            skipped,
            last_heading,
        })
    }

    /// What may explain a wrong count of numbers.
    pub fn irregularities(&self) -> impl Iterator<Item = String> {
        let width = |row: &Row| row.numbers().count();
        let uneven = (self.rows.array_windows()).find(|[row, next]| width(row) != width(next));
        let uneven = uneven.map(|[row, next]| {
            let (has, next_has) = (counted(width(row), "number"), width(next));
            format!(
                "line {} has {has}, and line {} has {next_has}",
                row.line, next.line
            )
        });
        self.last_heading.clone().into_iter().chain(uneven)
    }

    /// If `fits` refuses the count of numbers, and would accept it without the numbers that pandas
    /// and R give to columns and rows, drops those.
    pub fn drop_numbering(&mut self, fits: impl Fn(usize) -> bool) {
        let count = |rows: &[Row]| rows.iter().flat_map(Row::numbers).count();
        let (first, rest) = self.rows.split_first().expect("a table has a row");
        // In a file that just counts up, the first row is data.
        let start = rest.iter().flat_map(Row::numbers).next();
        let has_header = counts_up(first.numbers())
            && !(first.values[0].is_some() && counts_up(first.numbers().chain(start)));
        let choices = [(false, false), (true, false), (false, true), (true, true)];
        let choice = choices.into_iter().find(|&(header, index)| {
            let rows = &self.rows[usize::from(header)..];
            let has_index = || {
                rows.iter().all(|row| row.values[0].is_some())
                    && counts_up(rows.iter().flat_map(|row| row.values[0]))
            };
            (has_header || !header)
                && (!index || has_index())
                && fits(count(rows) - if index { rows.len() } else { 0 })
        });
        let (header, index) = choice.unwrap_or_default();
        if header {
            let line = self.rows.remove(0).line;
            (self.skipped).push(format!("line {line}, which numbers the columns"));
        }
        if index {
            self.rows.iter_mut().for_each(|row| row.values[0] = None);
            (self.skipped).push("the first column, which numbers the rows".into());
        }
    }

    /// The numbers in a type that holds them all, with their shape. For an integer `wanted` they
    /// must be whole.
    pub fn to_array(
        &self,
        wanted: ElementType,
    ) -> Result<(ElementType, Vec<u64>, Vec<u8>), String> {
        let mut numbers = self.rows.iter().flat_map(Row::numbers);
        let element = match wanted {
            _ if wanted.is_float() => ElementType::F64,
            _ if numbers.any(|it| matches!(it, Value::Unsigned(_))) => ElementType::U64,
            _ => ElementType::I64,
        };
        let widest = self.rows.iter().map(|row| row.values.len()).max();
        let mut is_used = vec![false; widest.unwrap_or(0)];
        for row in &self.rows {
            (is_used.iter_mut().zip(&row.values)).for_each(|(used, it)| *used |= it.is_some());
        }
        let mut data = Vec::new();
        for Row { line, values } in &self.rows {
            for (column, value) in (1..).zip(values).filter(|(it, _)| is_used[it - 1]) {
                let value =
                    value.ok_or_else(|| format!("cell {column} of line {line} is empty"))?;
                let number = value.to(element).ok_or_else(|| {
                    let value = value.as_f64();
                    format!("line {line} has {value:?}, which does not fit {wanted}")
                })?;
                data.extend(number.bits().to_le_bytes());
            }
        }
        let count = (data.len() / element.size()) as u64;
        let columns = is_used.iter().filter(|&&it| it).count() as u64;
        let shape = match self.rows.len() as u64 {
            rows if rows * columns == count => vec![rows, columns],
            _ => vec![count],
        };
        Ok((element, shape, data))
    }
}

impl Row {
    fn numbers(&self) -> impl Iterator<Item = Value> {
        self.values.iter().flatten().copied()
    }
}

/// Whether `values` are 0, 1, 2 and so on, or the same from 1.
fn counts_up(values: impl Iterator<Item = Value>) -> bool {
    let mut values = values.peekable();
    let start = i64::from(values.peek() == Some(&Value::Signed(1)));
    (start..).zip(values).all(|(n, it)| it == Value::Signed(n))
}

/// A line without its comment, a Markdown fence, or the brackets of a printed list.
fn content(line: &str) -> &str {
    if line.starts_with("```") {
        return "";
    }
    // A spreadsheet's `#N/A` or `#DIV/0!` is a cell.
    let is_comment = |&at: &usize| {
        let word = line[at..].split(DELIMITERS).next().unwrap_or_default();
        word != "#N/A" && !(word.ends_with(['!', '?']) && word == word.to_uppercase())
    };
    let comment = line.match_indices('#').map(|(at, _)| at).find(is_comment);
    line[..comment.unwrap_or(line.len())].trim_matches(['[', ']', ' '])
}

/// The delimiter of the last line that has a digit. Titles come first, and may hold anything.
fn delimiter(text: &str) -> Option<char> {
    let has_digit = |line: &&str| line.contains(|c: char| c.is_ascii_digit());
    // The very last line of a wrapped list may hold a single number.
    let mut last = text.lines().rev().map(content).filter(has_digit).take(2);
    last.find_map(|line| {
        let unquoted: String = line.split('"').step_by(2).collect();
        let mut present = DELIMITERS.into_iter().filter(|&it| unquoted.contains(it));
        // Tabs may only pad, and in `1,5 2,5` the commas are decimal marks.
        let is_padded = |it| it == '\t' && unquoted.contains(",\t");
        let is_mark = |it| it == ',' && unquoted.split(it).any(|cell| cell.trim().contains(' '));
        present.find(|&it| !is_padded(it) && !is_mark(it))
    })
}

/// Calls `visit` with each row that is not empty, less the empty cells at its end.
fn for_each_row(
    text: &str,
    delimiter: Option<char>,
    mut visit: impl FnMut(usize, &[&str]) -> Result<(), String>,
) -> Result<(), String> {
    let cleaned: String = (text.lines().flat_map(|line| [content(line), "\n"])).collect();
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter.unwrap_or(' ') as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(cleaned.as_bytes());
    let mut record = csv::StringRecord::new();
    while reader
        .read_record(&mut record)
        .map_err(|it| it.to_string())?
    {
        let is_padding = |c: char| c.is_whitespace() || "[]\"'\u{feff}\u{200b}".contains(c);
        let mut cells: Vec<_> = record
            .iter()
            .map(|it| it.trim_matches(is_padding))
            .collect();
        if delimiter.is_none() {
            cells.retain(|cell| !cell.is_empty());
        }
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        if !cells.is_empty() {
            // The reader has just passed the row's line break.
            visit(reader.position().line() as usize - 1, &cells)?;
        }
    }
    Ok(())
}

/// How a file uses `.` and `,` within numbers. Either may be the decimal mark, or group thousands.
#[derive(Debug, Default)]
struct DecimalMarks {
    point: Mark,
    comma: Mark,
    has_unmarked: bool,
}

#[derive(Debug, Default)]
struct Mark {
    /// The first number that has it, with its line.
    first: Option<(usize, String)>,
    /// Whether some number has it where it cannot group thousands.
    is_decimal: bool,
}

impl DecimalMarks {
    fn add(&mut self, line: usize, cell: &str) {
        let (mark, (whole, fraction)) = match (cell.split_once('.'), cell.split_once(',')) {
            (Some(parts), _) => (&mut self.point, parts),
            (_, Some(parts)) => (&mut self.comma, parts),
            _ => return self.has_unmarked |= !cell.is_empty(),
        };
        let whole = whole.trim_start_matches(['-', '+', '\u{2212}']);
        let may_group = (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && fraction.len() == 3
            && fraction.bytes().all(|it| it.is_ascii_digit());
        mark.is_decimal |= !may_group;
        mark.first.get_or_insert_with(|| (line, cell.into()));
    }

    fn check(&self, delimiter: Option<char>) -> Result<(), String> {
        // Where semicolons separate cells, spreadsheets group thousands with a point.
        let point_may_group = delimiter == Some(';') && self.has_unmarked;
        let (line, cell) = match (&self.point.first, &self.comma.first) {
            (Some(_), Some(comma)) if self.point.is_decimal => comma,
            (Some(point), Some(_)) => point,
            (None, Some(comma)) if !self.comma.is_decimal => comma,
            (Some(point), None) if point_may_group && !self.point.is_decimal => point,
            _ => return Ok(()),
        };
        Err(format!(
            "line {line} has `{cell}`, where the mark may be decimal or may group thousands"
        ))
    }
}

impl Value {
    fn parse(cell: &str) -> Option<Self> {
        if cell.contains([',', '\u{2212}']) {
            return Self::parse(&cell.replace(',', ".").replace('\u{2212}', "-"));
        }
        if let Some(integer) = number::parse_integer(cell).filter(|_| cell != "-0") {
            let signed = integer.try_into().map(Self::Signed);
            let exact = signed.or_else(|_| integer.try_into().map(Self::Unsigned));
            return Some(exact.unwrap_or(Self::Float(integer as f64)));
        }
        number::parse_float(cell).map(Self::Float)
    }

    fn as_f64(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn to(self, element: ElementType) -> Option<Number> {
        match self {
            Self::Signed(value) => Number::from_integer(element, value.into()),
            Self::Unsigned(value) => Number::from_integer(element, value.into()),
            Self::Float(value) if element.is_float() => Number::from_float(element, value),
            Self::Float(value) if value.fract() == 0.0 => {
                Number::from_integer(element, value as i128)
            }
            Self::Float(_) => None,
        }
    }
}

/// Writes a row for each run of the last dimension, or a number a line if there is only one.
pub(super) fn write(out: &mut dyn Write, array: &Array<'_>, delimiter: u8) -> io::Result<()> {
    let columns = match array.shape[..] {
        [_, .., last] => last.max(1) as usize,
        _ => 1,
    };
    // The shortest text of a 16-bit float is another value to a reader with wider floats.
    let text = |number: Number| match array.element {
        ElementType::Bf16 | ElementType::F16 => format!("{:?}", number.value()),
        _ => number.to_string(),
    };
    let mut writer = (csv::WriterBuilder::new().delimiter(delimiter)).from_writer(out);
    for row in array.data.chunks(columns * array.element.size()) {
        writer.write_record(Number::all(array.element, row).map(text))?;
    }
    writer.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of a file that should have four.
    fn read(text: &str, wanted: ElementType) -> Result<Vec<f64>, String> {
        let mut table = Table::parse(text.as_bytes())?;
        table.drop_numbering(|count| count == 4);
        let (element, _, data) = table.to_array(wanted)?;
        Ok(Number::all(element, &data).map(Number::value).collect())
    }

    #[test]
    fn every_layout_gives_the_same_numbers() {
        for text in [
            "7.5,-2\n30,4",
            "\u{feff}7.5\t-2\r\n\r\n30\t4\r\n",
            "# x\n7.5e+00  -2.0\r 30 4 # last\r",
            "sep=;\nWeights, layer 1;;\na;b\n7,5;-2;\n;;\n30;4;\n",
            "Layer 1\n7.5\n\u{2212}2\n0x1e\n+4\n",
            "\"7,5\",\"-2\"\n\"30\",\"4\"\n",
            "7,5 -2,0\n30,0 4,0\n",
            ",0,1\n0,7.5,-2\n1,30,4\n",
            "0,1\n7.5,-2\n30,4\n",
            "\"\",\"V1\",\"V2\"\n\"1\",7.5,-2\n\"2\",30,4\n",
            "name,a,b\nfirst,7.5,-2\nsecond,30,4\n",
            ",7.5,-2\n,30,4\n",
            "[[7.5, -2],\n [30, 4]]",
            "7.5, -2, 30,\n4",
        ] {
            let numbers = read(text, ElementType::F32);
            assert_eq!(numbers, Ok(vec![7.5, -2.0, 30.0, 4.0]), "{text:?}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_missing_is_refused_by_its_line() {
        for (text, cause) in [
            ("1;2\n\n1,234;4", "line 3 has `1,234`"),
            ("1;2\n1.000;4", "line 2 has `1.000`"),
            ("1,,2\n3,4,5", "cell 2 of line 1 is empty"),
            ("1,2\n3,#N/A", "line 2 has `#N/A`"),
            ("1,2\n3,4\nTotal,6", "line 3 has `Total`"),
            ("1,2\n3,4.5", "line 2 has 4.5, which does not fit i32"),
            ("1,2\n3,1e999", "line 2 has `1e999`"),
            ("a,b\n", "no row of numbers"),
        ] {
            let refusal = read(text, ElementType::I32).unwrap_err();
            assert!(refusal.contains(cause), "{text:?}: {refusal}");
        }
    }

    #[test]
    fn data_that_counts_up_is_not_taken_for_numbering() {
        assert_eq!(read("0\n1\n2\n3\n4", ElementType::I32).unwrap().len(), 5);
    }

    #[test]
    fn printable_bytes_alone_are_not_text() {
        assert!(is_text(b"1 2") && is_text(b"one\ntwo"));
        assert!(!is_text(b"I@I@I@") && !is_text(b"1111") && !is_text(b"1 2\0"));
    }
}
