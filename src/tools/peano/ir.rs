//! Edits to a kernel that is kept as LLVM IR, for merging into a core.

use std::collections::BTreeMap;

/// Has each exported function inlined into its callers, and dropped afterwards.
pub(super) fn inlinable(ir: &str) -> String {
    // LLVM refuses `alwaysinline` beside `noinline`, which -O0 and the user's attributes give.
    let never_inlined: Vec<_> = (ir.lines().filter(|line| line.contains(" noinline")))
        .filter_map(|line| line.strip_prefix("attributes ")?.split(' ').next())
        .collect();
    let marked = |line: &str| {
        let rest = line.strip_prefix("define ")?;
        let linkages = ["internal ", "private ", "linkonce", "weak", "available_"];
        if linkages.iter().any(|linkage| rest.starts_with(linkage)) {
            return None;
        }
        let (head, tail) = rest.split_at(rest.rfind(" #")?);
        let group = tail.split_whitespace().next()?;
        (!never_inlined.contains(&group))
            .then(|| format!("define linkonce_odr {head} alwaysinline{tail}"))
    };
    let lines = ir
        .lines()
        .map(|line| marked(line).unwrap_or_else(|| line.to_owned()));
    lines.map(|line| line + "\n").collect()
}

/// Renames globals wherever they are named, though not within strings.
pub(super) fn renamed(ir: &str, renames: &BTreeMap<String, String>) -> String {
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-$._".contains(c);
    let mut result = String::new();
    let mut rest = ir;
    while let Some(at) = rest.find(['@', '$', '"']) {
        let (before, token) = rest.split_at(at);
        let sigil = &token[..usize::from(!token.starts_with('"'))];
        let spelled = &token[sigil.len()..];
        let length = match spelled.strip_prefix('"') {
            Some(quoted) => quoted.find('"').map_or(spelled.len(), |end| end + 2),
            None => spelled.find(|c| !in_name(c)).unwrap_or(spelled.len()),
        };
        let (name, after) = spelled.split_at(length);
        result += before;
        result += sigil;
        match renames
            .get(name.trim_matches('"'))
            .filter(|_| !sigil.is_empty())
        {
            Some(new) => {
                result += &format!("\"{}\"", new.replace('\\', r"\5C").replace('"', r"\22"))
            }
            None => result += name,
        }
        rest = after;
    }
    result + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exported_functions_that_may_be_inlined_are_marked() {
        let others = "define internal void @helper() #0 {\n\
                      define void @slow() #1 {\n\
                      attributes #1 = { noinline }\n";
        assert_eq!(
            inlinable(&format!(
                "define dso_local void @f(ptr %0) local_unnamed_addr #0 !dbg !7 {{\n{others}"
            )),
            format!(
                "define linkonce_odr dso_local void @f(ptr %0) local_unnamed_addr alwaysinline #0 \
                 !dbg !7 {{\n{others}"
            )
        );
    }

    #[test]
    fn whole_names_are_renamed_outside_strings() {
        let renames = BTreeMap::from([("f".to_owned(), "0a_f".to_owned())]);
        assert_eq!(
            renamed(r#"$f = comdat any @f(@f.1, @"f", c"@f", "f")"#, &renames),
            r#"$"0a_f" = comdat any @"0a_f"(@f.1, @"0a_f", c"@f", "f")"#
        );
    }
}
