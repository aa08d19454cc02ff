//! The Makefile rule that a compiler writes for `-MD`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// The prerequisites of the first rule, or `None` if there is no rule.
pub(super) fn prerequisites(mut text: &[u8]) -> Option<Vec<PathBuf>> {
    let mut paths: Option<Vec<_>> = None;
    let mut word = Vec::new();
    loop {
        let backslashes = text.iter().take_while(|&&byte| byte == b'\\').count();
        let (byte, length) = match text {
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'\r', b'\n', ..] => (None, 3),
            [b'\\', b'#', ..] | [b'$', b'$', ..] => (Some(text[1]), 2),
            // Backslashes are doubled only before a blank.
            [b'\\', ..] if matches!(text.get(backslashes), Some(b' ' | b'\t')) => {
                (Some(text[1]), 2)
            }
            [b':'] | [b':', b' ' | b'\t' | b'\r' | b'\n', ..] if paths.is_none() => {
                paths = Some(Vec::new());
                word.clear();
                (None, 1)
            }
            [] | [b' ' | b'\t' | b'\r' | b'\n', ..] => (None, 1),
            [byte, ..] => (Some(*byte), 1),
        };
        if let Some(byte) = byte {
            word.push(byte);
        } else if let Some(paths) = paths.as_mut().filter(|_| !word.is_empty()) {
            paths.push(OsString::from_vec(std::mem::take(&mut word)).into());
        }
        if text.is_empty() || (text[0] == b'\n' && paths.is_some()) {
            return paths;
        }
        text = &text[length..];
    }
}
