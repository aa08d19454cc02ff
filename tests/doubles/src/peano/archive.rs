//! Archives of objects.

use object::archive::MAGIC;
use object::read::archive::ArchiveFile;

use crate::failure::Result;

pub fn is_archive(file: &[u8]) -> bool {
    file.starts_with(&MAGIC)
}

/// The objects of an archive, or the one object.
pub fn members(file: &[u8]) -> Result<Vec<Vec<u8>>> {
    if !is_archive(file) {
        return Ok(vec![file.into()]);
    }
    let members = ArchiveFile::parse(file)?.members();
    members.map(|it| Ok(it?.data(file)?.into())).collect()
}

pub fn pack(members: &[Vec<u8>]) -> Vec<u8> {
    let mut file = MAGIC.to_vec();
    for (index, member) in members.iter().enumerate() {
        let (name, size) = (format!("{index}.o/"), member.len());
        let (time, owner, group, mode) = (0, 0, 0, 644);
        file.extend(
            format!("{name:16}{time:<12}{owner:<6}{group:<6}{mode:<8}{size:<10}`\n").bytes(),
        );
        file.extend(member);
        file.resize(file.len().next_multiple_of(2), b'\n');
    }
    file
}
