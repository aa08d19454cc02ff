//! The make rule in which a compiler lists the files that it read.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// The prerequisites of the first rule, as the compiler spelled them.
pub(crate) fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let mut words = vec![Vec::new()];
    let mut rest = rule;
    loop {
        let (byte, after) = match rest {
            [] | [b'\n', ..] => break,
            [b'\\', b'\n', after @ ..] | [b' ' | b'\t', after @ ..] => (None, after),
            [b'\\', byte @ (b' ' | b'\t' | b'#'), after @ ..]
            | [b'$', byte @ b'$', after @ ..]
            | [byte, after @ ..] => (Some(*byte), after),
        };
        match (byte, words.last_mut()) {
            (Some(byte), Some(word)) => word.push(byte),
            _ => words.push(Vec::new()),
        }
        rest = after;
    }
    let words = words.into_iter().filter(|word| !word.is_empty());
    let after_target = words.skip_while(|word| !word.ends_with(b":")).skip(1);
    after_target
        .map(|word| OsString::from_vec(word).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_undone() {
        let rule = "a\\ b.o: my\\ é.cc \\\n  /x/\\#1.h c:d.h $$e.h\nc:d.h:\n";
        let expected = ["my é.cc", "/x/#1.h", "c:d.h", "$e.h"].map(PathBuf::from);
        assert_eq!(prerequisites(rule.as_bytes()), expected);
    }
}
