//! Gives a sequence's buffers, which IRON prints as `%arg0` and so on, the script's names.

/// Leaves the text as it is if it has several sequences, or a name would not do in MLIR.
pub(super) fn with_parameter_names(mlir: &str, names: &[String]) -> String {
    renamed(mlir, names).unwrap_or_else(|| mlir.to_owned())
}

fn renamed(mlir: &str, names: &[String]) -> Option<String> {
    let mut sequences = mlir.match_indices(".runtime_sequence");
    let (start, _) = sequences.next().filter(|_| sequences.next().is_none())?;
    let line = &mlir[mlir[..start].rfind('\n')?..start];
    let indent = &line[..line.len() - line.trim_start().len()];
    let end = start + mlir[start..].find(&format!("{indent}}}"))?;

    let heading = mlir[start..].lines().next()?;
    let buffers = heading
        .split('%')
        .skip(1)
        .filter(|it| it.contains(": memref<"));
    let declared: Vec<_> = buffers.map(value_name).collect();
    let is_taken = |name: &String| mlir.split('%').skip(1).any(|it| value_name(it) == name);
    let is_plain = |name: &String| value_name(name) == name;
    if names.len() > declared.len() || names.iter().any(|it| is_taken(it) || !is_plain(it)) {
        return None;
    }
    let mut parts = mlir[start..end].split('%');
    let mut text = [&mlir[..start], parts.next()?].concat();
    for part in parts {
        let old = value_name(part);
        let new = declared.iter().zip(names).find(|it| *it.0 == old);
        text.extend(["%", new.map_or(old, |it| it.1), &part[old.len()..]]);
    }
    Some(text + &mlir[end..])
}

/// The name at the start of what follows a `%`.
fn value_name(text: &str) -> &str {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    &text[..text.len() - rest.len()]
}
