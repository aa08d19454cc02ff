//! Text that was copied from a web page or a terminal.

use std::fs;
use std::path::Path;

use super::Kernel;
use crate::diagnostic::{Error, Result, Source};

const ESCAPE: char = '\x1b';
const FENCE: &str = "```";

/// Drops a Markdown fence and colour codes, and replaces Unicode spaces with ASCII ones. Quoted
/// text is left alone, and every line keeps its number.
pub(crate) fn tidied(source: Source) -> Source {
    let source = match unfenced(source.text()) {
        Some(text) => Source::new(source.name(), text),
        None => source,
    };
    if source.text().is_ascii() && !source.text().contains(ESCAPE) {
        return source;
    }
    let mut text = String::with_capacity(source.text().len());
    let mut quote = None;
    let mut rest = source.text().chars();
    while let Some(c) = rest.next() {
        if let Some(after) = after_colour_code(c, rest.as_str()) {
            rest = after.chars();
            continue;
        }
        let is_odd_space = !c.is_ascii() && c.is_whitespace() || c == '\u{200b}';
        text.push(if is_odd_space && quote.is_none() {
            ' '
        } else {
            c
        });
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (Some('"'), '\\') => text.extend(rest.next()),
            (Some(open), _) if c == open || c == '\n' => quote = None,
            _ => {}
        }
    }
    Source::new(source.name(), text)
}

/// The kernel as a compiler can read it. If its source is in UTF-16 or needs tidying, that is a
/// copy in `folder`, whose lines and includes are still the original's.
pub(super) fn compilable(kernel: &Kernel, folder: &Path) -> Result<Kernel> {
    let bytes = Source::read_bytes(&kernel.path)?;
    let source = Source::decode(kernel.path.display().to_string(), &bytes)?;
    let (text, is_utf16) = (source.text().to_owned(), bytes.contains(&0));
    // A raw string may span lines, and would be taken for code.
    let tidy = if text.contains("R\"") {
        source
    } else {
        tidied(source)
    };
    let mut kernel = kernel.clone();
    if is_utf16 || tidy.text() != text {
        let original = std::path::absolute(&kernel.path).unwrap_or(kernel.path.clone());
        let name = escaped(&original.to_string_lossy());
        kernel.path = folder.join(kernel.name());
        fs::write(&kernel.path, format!("#line 1 \"{name}\"\n{}", tidy.text()))
            .map_err(|cause| Error::io("write", &kernel.path, cause))?;
        let beside = format!("-iquote{}", original.with_file_name("").display());
        kernel.options.flags.insert(0, beside);
    }
    Ok(kernel)
}

/// For a string in `#line`, where clang takes no numeric escapes.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\n' | '\r' => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn unfenced(text: &str) -> Option<String> {
    let (before, rest) = text.trim_end().strip_suffix(FENCE)?.split_once(FENCE)?;
    let (_language, body) = rest.split_once('\n')?;
    (before.trim().is_empty()).then(|| format!("{before}\n{body}"))
}

fn after_colour_code(first: char, rest: &str) -> Option<&str> {
    let parameters = rest.strip_prefix('[').filter(|_| first == ESCAPE)?;
    let end = parameters.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
    end.strip_prefix(['m', 'K'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_within_its_string() {
        assert_eq!(escaped("é \"a\\\"\n.cc"), r#"é \"a\\\"\n.cc"#);
    }

    #[test]
    fn only_a_fence_around_the_whole_is_dropped() {
        let tidy = |text| tidied(Source::new("", text)).text().to_owned();
        assert_eq!(tidy("\n```toml\na = 1\n```\n"), "\n\na = 1\n");
        assert_eq!(tidy("# ```\n# ```"), "# ```\n# ```");
    }

    #[test]
    fn only_what_is_outside_quotes_changes() {
        let pasted = "// it's\n\x1b[1;32ma\u{a0}=\x1b[0m \"\\\"\u{a0}é\"\u{a0}[0m]";
        let tidy = "// it's\na = \"\\\"\u{a0}é\" [0m]";
        assert_eq!(tidied(Source::new("", pasted)).text(), tidy);
    }
}
