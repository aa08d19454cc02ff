//! From addresses in a kernel library to lines of the user's source.

use std::path::{Path, PathBuf};

use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};

use crate::diagnostic::{Place, from_here};
use crate::tools::host::is_foreign;

/// The user's lines among `frames`, innermost first, with inlined calls unfolded.
pub(super) fn resolve(library: &[u8], frames: &[usize]) -> Vec<Place> {
    let mut lines = lines(library, frames).unwrap_or_default();
    lines.retain(|(file, line)| *line > 0 && !is_foreign(file));
    lines.dedup();
    let place = |(file, line): (PathBuf, u32)| Place::in_file(from_here(&file), line as usize, 0);
    lines.into_iter().map(place).collect()
}

fn lines(library: &[u8], frames: &[usize]) -> Option<Vec<(PathBuf, u32)>> {
    let file = object::File::parse(library).ok()?;
    let section = |id: SectionId| {
        let data = file.section_by_name(id.name()).map(|it| it.data());
        (data.unwrap_or(Ok(&[]))).map(|data| EndianSlice::new(data, LittleEndian))
    };
    let context = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    let mut lines = Vec::new();
    for &offset in frames {
        let mut inlined = context.find_frames(offset as u64).skip_all_loads().ok()?;
        while let Some(frame) = inlined.next().ok()? {
            if let Some((file, line)) = frame.location.and_then(|it| it.file.zip(it.line)) {
                lines.push((Path::new(file).components().collect(), line));
            }
        }
    }
    Some(lines)
}
