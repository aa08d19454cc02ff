//! The directives that a kernel starts with, up to the last that includes a library's header.

use std::path::Path;

use super::scan::{Request, code_of, identifier};

/// The preamble of the source in `folder`, as a file that means the same in any other folder.
pub(in crate::build) fn preamble(source: &[u8], folder: &Path) -> String {
    let (mut text, mut kept) = (String::new(), 0);
    let code = code_of(source);
    for line in code.lines().map(str::trim).filter(|it| !it.is_empty()) {
        match line.strip_prefix('#').map(identifier) {
            // Bytes that are not UTF-8, and a raw string that may go on, would not be copied whole.
            _ if line.contains(char::REPLACEMENT_CHARACTER) || line.contains("R\"") => break,
            Some(("define" | "undef", _)) => text += &format!("{line}\n"),
            Some(("include", operand)) => {
                let Some(Request { name, quoted, .. }) = Request::parse(operand, false) else {
                    break;
                };
                let beside = folder.join(&name);
                match beside.to_str() {
                    _ if !quoted || !beside.is_file() => text += &format!("{line}\n"),
                    Some(path) if !path.contains(['"', '\n']) => {
                        text += &format!("#include \"{path}\"\n");
                    }
                    _ => break,
                }
                // The user's own headers are the ones that get edited.
                if !quoted || name.starts_with("aie_api/") {
                    kept = text.len();
                }
            }
            _ => break,
        }
    }
    text.truncate(kept);
    text
}
