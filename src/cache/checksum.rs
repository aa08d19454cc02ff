//! The checksum at the end of every stored file. It covers the name too, to catch a misplaced file.

use super::Digest;

pub(super) fn checksum(name: Digest, content: &[u8]) -> Digest {
    Digest::of_parts([name.as_ref(), content])
}

/// The content, unless the file is damaged.
pub(super) fn verified(name: Digest, mut file: Vec<u8>) -> Option<Vec<u8>> {
    let (content, found) = file.split_last_chunk()?;
    let length = (checksum(name, content) == Digest(*found)).then_some(content.len())?;
    file.truncate(length);
    Some(file)
}
