//! The forms in which people save a trace buffer.

use super::capture::{MAX_WORDS, begins_trace};
use crate::diagnostic::{Error, ErrorKind, Result, decode_text};
use crate::format::identify::{Kind, damaged, hexadecimal_word};
use crate::format::tensor::Container;

/// The words of a saved buffer, or `None` if the file is none: raw bytes, a `.npy` file, or text
/// with words in hexadecimal, or with words or bytes in decimal.
pub(crate) fn saved_words(subject: &str, file: &[u8]) -> Result<Option<Vec<u32>>> {
    let kind = Kind::of(file);
    if matches!(
        kind,
        Kind::Xclbin | Kind::Pdi | Kind::Elf | Kind::ControlCode
    ) {
        return Ok(None);
    }
    let has_trace = |words: &[u32]| words.windows(2).any(begins_trace);
    let binary = words_of(&tensor_data(file).unwrap_or_else(|| file.into()));
    if has_trace(&binary) {
        return Ok(Some(binary));
    }
    let text = match kind {
        Kind::Unknown if !matches!(file, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => String::new(),
        _ => decode_text(file),
    };
    let hexadecimal = numbers(&text, |it| hexadecimal_word(it.as_bytes()));
    let is_blank = |words: &[u32]| words.len() >= 8 && words.iter().all(|&it| it == 0);
    if is_blank(&binary) || hexadecimal.1.is_none() && is_blank(&hexadecimal.0) {
        let message = format!("{subject} holds only zeros");
        return Err(Error::new(ErrorKind::Invalid, message)
            .note("if it is a trace buffer, no packet reached it")
            .help("check that the design starts its trace, and that the host saves the buffer which the design writes to"));
    }
    // NumPy writes `2.228225e+06`, and a signed word may be negative.
    let decimal = || numbers(&text, |it| Some(it.parse::<f64>().ok()? as i64 as u32));
    let bytes = || {
        let (numbers, fault) = decimal();
        let bytes: Vec<_> = numbers.into_iter().map(|it| it as u8).collect();
        (words_of(&bytes), fault)
    };
    let others = std::iter::once_with(&decimal).chain(std::iter::once_with(bytes));
    match std::iter::once(hexadecimal)
        .chain(others)
        .find(|it| has_trace(&it.0))
    {
        Some((_, Some(line))) => Err(damaged(subject, format!("line {line} is not a number"))),
        found => Ok(found.map(|it| it.0)),
    }
}

/// The words of a buffer from its first packet on, if it has one.
pub(crate) fn words_from_trace_on(buffer: &[u8]) -> Option<Vec<u32>> {
    let words = buffer.as_chunks().0.windows(2);
    let first = words
        .map(|it| [it[0], it[1]].map(u32::from_le_bytes))
        .position(|it| begins_trace(&it))?;
    Some(words_of(&buffer[4 * first..]))
}

fn words_of(bytes: &[u8]) -> Vec<u32> {
    let words = bytes.as_chunks().0.iter().take(MAX_WORDS + 1);
    words.map(|&it| u32::from_le_bytes(it)).collect()
}

/// The data of a file that holds one tensor.
fn tensor_data(file: &[u8]) -> Option<Vec<u8>> {
    let (container, length) = Container::sniff(file)?;
    let [tensor] = &container.parse(file.get(..length as usize)?).ok()?[..] else {
        return None;
    };
    let data = file.get(tensor.data.start as usize..tensor.data.end as usize)?;
    Some(tensor.made_plain(data.into()))
}

/// The numbers that a text begins with, and the line of the first word that is none.
fn numbers(text: &str, parse: impl Fn(&str) -> Option<u32>) -> (Vec<u32>, Option<usize>) {
    let mut numbers = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split('#').next().unwrap_or_default();
        let words = line.split(|it: char| it.is_whitespace() || ",;[]\"'".contains(it));
        for word in words.filter(|it| !it.is_empty()) {
            match parse(word) {
                Some(value) => numbers.push(value),
                None => return (numbers, Some(number)),
            }
        }
    }
    (numbers, None)
}
