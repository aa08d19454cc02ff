//! From addresses in a kernel library to lines of the user's source.

use std::path::{Path, PathBuf};

use super::shared::{anonymous_file, public_path};
use crate::diagnostic::Place;
use crate::os::Invocation;
use crate::tools::host::is_foreign;

/// The first comes with binutils, which the host compiler needs anyway.
const TOOLS: [&str; 2] = ["addr2line", "llvm-addr2line"];

/// The user's lines among `frames`, innermost first, with inlined calls unfolded.
pub(super) fn resolve(library: &[u8], frames: &[usize]) -> Vec<Place> {
    let listing = (!frames.is_empty()).then(|| listing(library, frames));
    let listing = listing.flatten().unwrap_or_default();
    let mut lines: Vec<_> = listing.lines().filter_map(user_line).collect();
    lines.dedup();
    let here = std::env::current_dir().unwrap_or_default();
    let place = |(file, line): (PathBuf, usize)| {
        Place::in_file(file.strip_prefix(&here).unwrap_or(&file), line, 0)
    };
    lines.into_iter().map(place).collect()
}

fn listing(library: &[u8], frames: &[usize]) -> Option<String> {
    let file = anonymous_file("npu-kernels", library).ok()?;
    let path = public_path(&file).ok()?;
    TOOLS.iter().find_map(|tool| {
        let offsets = frames.iter().map(|offset| format!("{offset:#x}"));
        let question = Invocation::new(tool).args(["-i", "-e"]).arg(&path);
        let answer = question.args(offsets).ask().ok()?;
        answer.succeeded().then_some(answer.stdout)
    })
}

/// Reads `file:line (discriminator 1)`.
fn user_line(entry: &str) -> Option<(PathBuf, usize)> {
    let (file, rest) = entry.rsplit_once(':')?;
    let line = rest.split(' ').next()?.parse().ok().filter(|&it| it > 0)?;
    let file = Path::new(file);
    (!is_foreign(file)).then(|| (file.components().collect(), line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_lines_count() {
        let ours = "/npu-build/include/aie_api/memory.hpp:12";
        for entry in ["??:0", "k.cc:?", "/usr/include/c++/12/array:7", ours] {
            assert_eq!(user_line(entry), None, "{entry}");
        }
        let found = user_line("/my work/./a:b.cc:5 (discriminator 3)");
        assert_eq!(found, Some(("/my work/a:b.cc".into(), 5)));
    }
}
