//! Tells a mistake in a kernel from a gap in the host's compiler or in the simulator's headers.

use crate::diagnostic::{Code, Diagnostic};

/// How g++ and clang begin an error that any compiler would give too.
const CERTAIN: [&str; 12] = [
    "expected ",
    "extraneous ",
    "missing terminating ",
    "unterminated ",
    "stray ",
    "redefinition of ",
    "redeclaration of ",
    "invalid preprocessing directive",
    "#error",
    "#endif without",
    "static assertion failed",
    "static_assert failed",
];

/// Whether Peano would refuse the kernel too. Give the first error: later ones may follow from it.
///
/// An unknown name or overload is never certain, since Peano has more of both than the simulator.
pub(crate) fn is_certain(error: &Diagnostic) -> bool {
    if error.is(Code::RefusedByApi) {
        return true;
    }
    let line = error.labels.first().map_or("", |it| &it.place.excerpt);
    let message = &error.message;
    (CERTAIN.iter().any(|it| message.starts_with(it)) || line.trim_start().starts_with("#error"))
        && !message.contains("simulator")
        && !has_extension(line)
}

/// A keyword or macro that only Peano knows reads as a syntax error here.
fn has_extension(line: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| {
        word.starts_with("chess_") || word.starts_with('_') && !word.starts_with("__restrict")
    })
}
