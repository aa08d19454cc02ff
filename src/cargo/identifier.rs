//! Turns the names of designs and arguments, which may be any text, into Rust identifiers.

use crate::diagnostic::{Error, ErrorKind, Result};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

/// `name` in snake case. `noun` goes before one that does not begin with a letter.
pub(crate) fn of(name: &str, noun: &str) -> String {
    let mut words = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        let begins_word = c.is_ascii_uppercase() && previous.is_ascii_lowercase();
        if c.is_ascii_alphanumeric() {
            if !words.is_empty() && (begins_word || !previous.is_ascii_alphanumeric()) {
                words.push('_');
            }
            words.push(c.to_ascii_lowercase());
        }
        previous = c;
    }
    if !words.starts_with(|c: char| c.is_ascii_alphabetic()) {
        words.insert_str(0, noun);
    }
    if is_keyword(&words) {
        words.push('_');
    }
    words
}

pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

/// The identifier of each name, unless two would be the same.
pub(super) fn distinct<'a>(
    names: impl IntoIterator<Item = &'a str>,
    noun: &str,
    remedy: &str,
) -> Result<Vec<String>> {
    let names: Vec<_> = names.into_iter().collect();
    let identifiers: Vec<_> = names.iter().map(|name| of(name, noun)).collect();
    for (index, identifier) in identifiers.iter().enumerate() {
        if let Some(earlier) = identifiers[..index].iter().position(|it| it == identifier) {
            let (one, other) = (names[earlier], names[index]);
            let message =
                format!("the {noun}s `{one}` and `{other}` are both `{identifier}` in Rust");
            return Err(Error::new(ErrorKind::Usage, message).help(remedy));
        }
    }
    Ok(identifiers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_an_identifier() {
        for (name, identifier) in [
            ("arg0", "arg0"),
            ("0", "arg0"),
            ("A", "a"),
            ("inA", "in_a"),
            ("conv-3x3", "conv_3x3"),
            ("_x__y_", "x_y"),
            ("in", "in_"),
            ("Self", "self_"),
            ("é", "arg"),
            ("x: u8 } fn f() {\n", "x_u8_fn_f"),
        ] {
            assert_eq!(of(name, "arg"), identifier);
        }
    }

    #[test]
    fn names_that_become_one_are_refused() {
        let error = distinct(["a", "b", "A"], "arg", "rename one").unwrap_err();
        assert!(error.to_string().contains("`a` and `A` are both `a`"));
    }
}
