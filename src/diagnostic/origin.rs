//! MLIR's `loc(...)`, which says where in another file an operation was written.

/// Aliases may name each other in a circle.
const MAX_ALIASES: usize = 16;

/// The file, line and column that a `loc` in `rest` gives. `rest` is the end of a line of `text`.
pub(super) fn origin<'a>(text: &'a str, rest: &'a str) -> Option<(&'a str, usize, usize)> {
    let mut location = &rest[rest.rfind(" loc(")?..];
    for _ in 0..MAX_ALIASES {
        if let Some(found @ (file, ..)) = file_location(location) {
            // `aie-opt` names its own input, whose lines may have moved.
            return (file != "-" && !file.ends_with(".mlir")).then_some(found);
        }
        let alias = &location[location.find('#')?..];
        let alias = alias.split([')', ']', ',', ' ']).next()?;
        let definition = format!("{alias} = ");
        location = text
            .lines()
            .find_map(|line| line.strip_prefix(&definition))?;
    }
    None
}

/// The first `"FILE":LINE:COLUMN`, which in a call site is the innermost.
fn file_location(location: &str) -> Option<(&str, usize, usize)> {
    let (before, after) = location.split_once("\":")?;
    let mut numbers = after.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    let line = numbers.next()?.ok()?;
    Some((
        before.rsplit_once('"')?.1,
        line,
        numbers.next().and_then(Result::ok).unwrap_or(0),
    ))
}
