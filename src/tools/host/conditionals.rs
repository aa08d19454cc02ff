//! Rewrites `c ? x : 0.0f` where `x` is a `bfloat16`.
//!
//! Peano's `bfloat16` is a built-in type. Ours is a class that converts from and to `float`, so the
//! host's compiler finds that expression ambiguous. Here each operand is passed through
//! `npu_model::beside`, which converts it to the type that Peano would choose.

use std::collections::BTreeSet;
use std::ops::Range;

use super::tokens::{line_marker, split};
use crate::tools::messages::Message;

/// How g++ and clang begin the error.
const AMBIGUOUS: [&str; 2] = [
    "operands to '?:' have different types",
    "conditional expression is ambiguous",
];

/// The numbers of the lines at which a compiler's log has that error.
pub(super) fn ambiguous_lines(log: &str) -> impl Iterator<Item = usize> {
    (log.lines().filter_map(Message::parse))
        .filter(|it| AMBIGUOUS.iter().any(|start| it.text.starts_with(start)))
        .filter(|it| it.text.contains("bfloat16"))
        .filter_map(|it| Some(it.location?.line))
}

/// Preprocessed C++ with every conditional on `lines` rewritten, in the files that `is_users` picks.
/// A conditional without a `bfloat16` keeps its value.
pub(super) fn rewritten(
    text: &[u8],
    lines: &BTreeSet<usize>,
    is_users: impl Fn(&str) -> bool,
) -> Vec<u8> {
    let tokens = tokens(text, |file, line| lines.contains(&line) && is_users(file));
    let mut out = Vec::with_capacity(text.len());
    write(&tokens, Layout::Kept, &mut out);
    out.push(b'\n');
    out
}

struct Token<'a> {
    /// White space and directives.
    before: &'a [u8],
    text: &'a [u8],
    is_chosen: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Kept,
    /// For a second copy, which must not move the lines after it.
    OneLine,
}

fn write(mut tokens: &[Token<'_>], layout: Layout, out: &mut Vec<u8>) {
    while let Some((token, rest)) = tokens.split_first() {
        let is_flattened = layout == Layout::OneLine && token.before.contains(&b'\n');
        out.extend(if is_flattened { b" " } else { token.before });
        out.extend(token.text);
        tokens = rest;
        if token.is_chosen
            && token.text == b"?"
            && let Some([second, third]) = operands(rest)
        {
            let colon = &rest[second.end..third.start];
            tokens = &rest[third.end..];
            let (second, third) = (&rest[second], &rest[third]);
            write_operand(second, third, layout, out);
            write(colon, layout, out);
            write_operand(third, second, layout, out);
        }
    }
}

fn write_operand(operand: &[Token<'_>], other: &[Token<'_>], layout: Layout, out: &mut Vec<u8>) {
    out.extend(b" ::npu_model::beside<decltype(");
    write(other, Layout::OneLine, out);
    out.extend(b")>((");
    write(operand, layout, out);
    out.extend(b"))");
}

/// Where the two operands are in what follows a `?`.
fn operands(tokens: &[Token<'_>]) -> Option<[Range<usize>; 2]> {
    let colon = end_of_operand(tokens, false);
    if colon == 0 || tokens.get(colon)?.text != b":" {
        return None;
    }
    let end = colon + 1 + end_of_operand(&tokens[colon + 1..], true);
    Some([0..colon, colon + 1..end])
}

fn end_of_operand(tokens: &[Token<'_>], ends_at_comma: bool) -> usize {
    let (mut brackets, mut conditionals) = (0, 0);
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            b"(" | b"[" | b"{" => brackets += 1,
            b")" | b"]" | b"}" if brackets > 0 => brackets -= 1,
            _ if brackets > 0 => {}
            b"?" => conditionals += 1,
            b":" if conditionals > 0 => conditionals -= 1,
            b"," if conditionals > 0 || !ends_at_comma => {}
            b")" | b"]" | b"}" | b":" | b"," | b";" => return index,
            _ => {}
        }
    }
    tokens.len()
}

fn tokens(text: &[u8], is_chosen: impl Fn(&str, usize) -> bool) -> Vec<Token<'_>> {
    let (mut tokens, mut file, mut number) = (Vec::new(), String::new(), 1);
    let (mut at, mut last_end) = (0, 0);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let line_end = at + line.len();
        if let Some((next, name, _)) = line_marker(line) {
            (number, file) = (next, String::from_utf8_lossy(name).into_owned());
        } else {
            let is_chosen = is_chosen(&file, number);
            while !line.trim_ascii_start().starts_with(b"#")
                && let range = split(&text[..line_end], at)
                && !range.is_empty()
            {
                tokens.push(Token {
                    before: &text[last_end..range.start],
                    text: &text[range.clone()],
                    is_chosen,
                });
                (at, last_end) = (range.end, range.end);
            }
            number += 1;
        }
        at = line_end;
    }
    tokens.push(Token {
        before: &text[last_end..],
        text: b"",
        is_chosen: false,
    });
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `<other|operand>` for each call.
    fn brief(text: &str, lines: &[usize]) -> String {
        let lines = lines.iter().copied().collect();
        let out = rewritten(text.as_bytes(), &lines, |file| file == "k.cc");
        (String::from_utf8(out).unwrap())
            .replace(" ::npu_model::beside<decltype(", "<")
            .replace(")>((", "|")
            .replace("))", ">")
    }

    #[test]
    fn operands_end_where_the_grammar_says() {
        let one = |text: &str| brief(&format!("# 1 \"k.cc\"\n{text}"), &[1])[11..].to_owned();
        assert_eq!(one("f(c?x:0,y);"), "f(c?<0|x>:<x|0>,y);\n");
        assert_eq!(one("c?a::b:':';"), "c?<':'|a::b>:<a::b|':'>;\n");
        assert_eq!(
            one("c?x:d?y:1'0;"),
            "c?<d?<1'0|y>:<y|1'0>|x>:<x|d?<1'0|y>:<y|1'0>>;\n"
        );
        assert_eq!(one(r#"s="\"?a:b";c?:x;"#), "s=\"\\\"?a:b\";c?:x;\n");
    }

    #[test]
    fn other_lines_and_files_stay_as_they_are() {
        let text = "# 7 \"a.h\"\nc?x:0;\n# 6 \"k.cc\" 2\nc?x:0;\nc?x:\n# 8 \"k.cc\"\n0;";
        let expected = text.replace(
            "c?x:\n# 8 \"k.cc\"\n0;",
            "c?< 0|x>:<x|\n# 8 \"k.cc\"\n0>;\n",
        );
        assert_eq!(brief(text, &[7]), expected);
    }
}
