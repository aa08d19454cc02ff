//! Rewrites a preprocessed kernel where the host's compiler would not do as Peano does.
//!
//! Shifts take a signed count, `long` has 32 bits, and a loop's promise of its iterations is
//! checked. npu_sim/rewritten.h has what the new text uses. Every token stays on its line.

use std::ops::Range;

use super::tokens::{Preprocessed, Token};

const SHIFT_BY: &str = "::npu_model::shifts::shift_by";

#[derive(Debug)]
pub(super) struct Rewritten {
    pub text: Vec<u8>,
    /// The file and the line of the first `long` that a kernel may compute with.
    pub first_long: Option<(String, usize)>,
}

/// Replaces some bytes, or inserts if there are none.
type Edit = (Range<usize>, String);

/// `None` if the kernel needs no rewriting.
pub(super) fn rewrite(text: &[u8], read: &Preprocessed<'_>, is_cxx: bool) -> Option<Rewritten> {
    let longs: Vec<_> = longs(&read.tokens).collect();
    let mut computed = longs
        .iter()
        .filter(|it| !is_template_parameter(&read.tokens, it.0));
    let first_long = computed.next().map(|(token, _)| {
        let file = String::from_utf8_lossy(token.file);
        (file.into_owned(), token.line)
    });
    let longs = longs.into_iter().map(|(it, new)| (it.range.clone(), new));
    let mut edits: Vec<Edit> = longs.chain(promises(read)).collect();
    if is_cxx {
        edits.extend(shifts(&read.tokens));
    }
    if edits.is_empty() {
        return None;
    }

    // Hints for loops may name macros, which are gone now.
    let hints = read.tokens.iter().filter(|it| is_loop_hint(read, it));
    let dropped = (hints.map(|it| &it.range)).chain(&read.definitions);
    edits.extend(dropped.map(|range| (range.clone(), String::new())));
    Some(Rewritten {
        text: edited(text, edits),
        first_long,
    })
}

/// The text as it is, less the lines that `-dD` has added.
pub(super) fn without_definitions(text: &[u8], read: &Preprocessed<'_>) -> Vec<u8> {
    let edits = read
        .definitions
        .iter()
        .map(|it| (it.clone(), String::new()));
    edited(text, edits.collect())
}

fn edited(text: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut edited, mut at) = (Vec::new(), 0);
    for (range, new) in edits {
        edited.extend_from_slice(&text[at..range.start]);
        edited.extend_from_slice(new.as_bytes());
        at = range.end;
    }
    edited.extend_from_slice(&text[at..]);
    edited
}

fn before(token: &Token<'_>, new: String) -> Edit {
    (token.range.start..token.range.start, new)
}

fn after(token: &Token<'_>, new: String) -> Edit {
    (token.range.end..token.range.end, new)
}

/// Each `long` and each integer with the suffix `L`, and what replaces it.
fn longs<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = (&'a Token<'a>, String)> {
    let is_specifier = |it: &Token<'_>| {
        let words = [
            "long", "int", "double", "signed", "unsigned", "const", "volatile",
        ];
        words.iter().any(|word| word.as_bytes() == it.text)
    };
    let runs = tokens.chunk_by(move |a, b| is_specifier(a) && is_specifier(b));
    let replacements = runs.filter_map(|run| {
        let count = |word: &[u8]| run.iter().filter(|it| it.text == word).count();
        if let [number] = run
            && number.is_number()
        {
            let text = String::from_utf8_lossy(number.text);
            let bare = text.replace(['l', 'L'], "");
            let is_integer = text.starts_with("0x") || !text.contains(['e', 'E']);
            let is_long = bare.len() + 1 == text.len() && !text.contains(['.', '_', 'p']);
            return (is_integer && is_long).then_some((number, bare));
        }
        let long = run.iter().find(|it| it.text == b"long")?;
        let new = if count(b"int") == 0 { "int " } else { "    " };
        (count(b"long") == 1 && count(b"double") == 0).then(|| (long, new.to_owned()))
    });
    replacements.filter(|(token, _)| !token.is_system)
}

/// Whether `token` is in the list after `template`.
fn is_template_parameter(tokens: &[Token<'_>], token: &Token<'_>) -> bool {
    let earlier = &tokens[..tokens.partition_point(|it| it.range.start < token.range.start)];
    let is_border = |it: &&Token<'_>| matches!(it.text, b"template" | b">" | b">>" | b"(" | b";");
    earlier
        .iter()
        .rfind(is_border)
        .is_some_and(|it| it.text == b"template")
}

/// Marks the count of each shift, unless it is a small number.
fn shifts(tokens: &[Token<'_>]) -> Vec<Edit> {
    let mut edits = Vec::new();
    // Within each open bracket, how many `<` may have begun a template's arguments.
    let mut angles = vec![0_usize];
    for (index, window) in tokens.windows(2).enumerate() {
        let (previous, token, rest) = (&window[0], &window[1], &tokens[index + 2..]);
        let depth = angles.len() - 1;
        match token.text {
            b"(" | b"[" | b"{" => angles.push(0),
            b")" | b"]" | b"}" if depth > 0 => drop(angles.pop()),
            b";" => angles[depth] = 0,
            _ if previous.text == b"operator" => {}
            b"<" if previous.is_word() && can_close(rest) => angles[depth] += 1,
            b">" => angles[depth] = angles[depth].saturating_sub(1),
            b">>" | b">>=" if angles[depth] >= 2 => angles[depth] -= 2,
            b"<<" | b">>" | b"<<=" | b">>=" if previous.text != b"..." && needs_marker(rest) => {
                let operator = if token.text.len() == 3 { '=' } else { '+' };
                edits.push(after(token, format!(" {SHIFT_BY} {operator} ")));
            }
            _ => {}
        }
    }
    edits
}

/// Whether the tokens after a `<` could be a template's arguments: `a < b && c < d` is not.
fn can_close(rest: &[Token<'_>]) -> bool {
    let (mut brackets, mut angles) = (0, 1);
    for token in rest {
        match token.text {
            b"(" | b"[" | b"{" => brackets += 1,
            b")" | b"]" | b"}" => brackets -= 1,
            _ if brackets > 0 => {}
            b";" => return false,
            b"<" => angles += 1,
            b">" => angles -= 1,
            b">>" | b">>=" => angles -= 2,
            _ => {}
        }
        if brackets < 0 || angles <= 0 {
            return brackets == 0;
        }
    }
    false
}

fn needs_marker(count: &[Token<'_>]) -> bool {
    let [first, second, ..] = count else {
        return false;
    };
    if first.is_number() {
        let digits = String::from_utf8_lossy(first.text);
        let value = digits.trim_end_matches(['u', 'U']).parse::<u32>();
        let goes_on = matches!(second.text, b"+" | b"-" | b"*" | b"/" | b"%");
        return goes_on || !value.is_ok_and(|it| it < 32);
    }
    first.is_word() || matches!(first.text, b"(" | b"-" | b"+" | b"~" | b"!" | b"*" | b"::")
}

fn pragma<'a>(read: &'a Preprocessed<'a>, token: &Token<'_>) -> Option<&'a [&'a [u8]]> {
    read.pragmas.get(&token.range.start).map(Vec::as_slice)
}

fn is_loop_hint(read: &Preprocessed<'_>, token: &Token<'_>) -> bool {
    matches!(
        pragma(read, token),
        Some([b"clang", b"loop", ..] | [b"GCC", b"unroll", ..] | [b"unroll" | b"nounroll", ..])
    )
}

/// Wraps each loop that has a promise in one that counts its iterations.
fn promises(read: &Preprocessed<'_>) -> Vec<Edit> {
    let (mut edits, mut least, mut most) = (Vec::new(), None, None);
    for (index, token) in read.tokens.iter().enumerate() {
        if let Some(words) = pragma(read, token) {
            least = argument(words, b"min_iteration_count").or(least);
            most = argument(words, b"max_iteration_count").or(most);
            continue;
        }
        let promise = (least.take(), most.take());
        if promise != (None, None)
            && let Some(head_end) = end_of_head(&read.tokens[index..])
        {
            let least = promise.0.unwrap_or_else(|| "0".into());
            let most = promise.1.unwrap_or_else(|| i64::MAX.to_string());
            let (count, once) = (
                format!("npu_sim_count{index}"),
                format!("npu_sim_once{index}"),
            );
            let wrapper = format!(
                "for (int {count} = 0, {once} = 1; {once}; \
                 {once} = 0, npu_sim_loop_ended({count}, {least}, {most})) "
            );
            edits.push(before(token, wrapper));
            edits.push(after(head_end, format!(" if (++{count}, 0) {{}} else ")));
        }
    }
    edits
}

/// The text in the brackets after `name`.
fn argument(words: &[&[u8]], name: &[u8]) -> Option<String> {
    let rest = &words[words.iter().position(|&it| it == name)? + 1..];
    let mut depth = 0;
    let end = rest.iter().position(|&it| {
        depth += i32::from(it == b"(") - i32::from(it == b")");
        depth == 0
    })?;
    String::from_utf8(rest[..=end].join(&b' ')).ok()
}

/// The token before the body of the loop that `tokens` start with.
fn end_of_head<'a>(tokens: &'a [Token<'a>]) -> Option<&'a Token<'a>> {
    match tokens[0].text {
        b"do" => tokens.first(),
        b"for" | b"while" => {
            let mut depth = 0;
            tokens[1..].iter().find(|it| {
                depth += i32::from(it.text == b"(") - i32::from(it.text == b")");
                depth == 0
            })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(source: &str) -> Option<String> {
        let text =
            format!("# 1 \"k.cc\"\n# 1 \"ours.h\" 1\nlong a = b << c;\n# 1 \"k.cc\" 2\n{source}");
        let read = Preprocessed::read(text.as_bytes(), |_, _| false);
        let text = String::from_utf8(rewrite(text.as_bytes(), &read, true)?.text).unwrap();
        let words: Vec<_> = text.split_once("\" 2\n")?.1.split_whitespace().collect();
        Some(words.join(" ").replace(SHIFT_BY, "@"))
    }

    #[test]
    fn shifts_are_told_from_templates_and_text() {
        for untouched in [
            "A<B<int>> x; A<B<C<1>>> y = f<A<2>>(z);",
            "template <class T, class = A<T>> void f();",
            "S &operator<<(S s); x = a << 3 | b >> 31u;",
            r#"puts("a << b \" long"); c = '"'; puts(R"x(" << b
               >> c)x");"#,
            "x = (a << ... << 0);",
        ] {
            assert_eq!(rewritten(untouched), None, "{untouched}");
        }
        for (source, expected) in [
            ("x = 1 << n - 1;", "x = 1 << @ + n - 1;"),
            ("x = 1 << 8 - n;", "x = 1 << @ + 8 - n;"),
            ("x >>= *p;", "x >>= @ = *p;"),
            ("for (; i < n >> s;);", "for (; i < n >> @ + s;);"),
            (
                "x = a < b ? c < d : 0; f<T>(y) >> s;",
                "x = a < b ? c < d : 0; f<T>(y) >> @ + s;",
            ),
            ("x = f<A<2>>(y >> (s));", "x = f<A<2>>(y >> @ + (s));"),
        ] {
            assert_eq!(rewritten(source).as_deref(), Some(expected));
        }
    }

    #[test]
    fn only_a_single_long_is_narrowed() {
        let wide = "long long a = 1LL; long unsigned long b; long double c = 1.0L + 1e3L;";
        assert_eq!(rewritten(wide), None);
        let narrow = rewritten("long a = 1L; unsigned long int b = 0xeUL;");
        assert_eq!(narrow.as_deref(), Some("int a = 1; unsigned int b = 0xeU;"));
    }

    #[test]
    fn a_promise_may_name_macros() {
        let source = "#define N M / 2\n#define M 8\n#pragma clang loop min_iteration_count(N)\nwhile (f(x)) g();";
        let text = rewritten(source).unwrap();
        assert!(
            text.contains(", ( 8 / 2 ), ") && text.contains("while (f(x)) if (++"),
            "{text}"
        );
    }
}
