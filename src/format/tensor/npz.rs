//! NumPy's `.npz`: a zip archive with an `.npy` file for each array.

use std::io::{self, Read, Seek, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Array, npy};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";
const SUFFIX: &str = ".npy";

/// An archive that is open for reading.
#[derive(Debug)]
pub(crate) struct Archive<R>(ZipArchive<R>);

impl<R: Read + Seek> Archive<R> {
    pub fn open(file: R) -> io::Result<Self> {
        Ok(Self(ZipArchive::new(file)?))
    }

    /// The names of its arrays.
    pub fn names(&self) -> Vec<String> {
        let files = self.0.file_names();
        (files.filter_map(|file| Some(file.strip_suffix(SUFFIX)?.to_owned()))).collect()
    }

    /// An array's `.npy` file.
    pub fn array(&mut self, name: &str) -> io::Result<impl Read + use<'_, R>> {
        Ok(self.0.by_name(&format!("{name}{SUFFIX}"))?)
    }
}

/// Writes `arrays`, and the files of `earlier` that they do not replace.
pub(super) fn write(
    out: &mut dyn Write,
    arrays: &[Array<'_>],
    earlier: Option<impl Read + Seek>,
) -> io::Result<()> {
    let files: Vec<_> = (arrays.iter().map(|it| format!("{}{SUFFIX}", it.name))).collect();
    let mut writer = ZipWriter::new_stream(out);
    if let Some(Archive(mut earlier)) = earlier.map(Archive::open).transpose()? {
        for index in 0..earlier.len() {
            let file = earlier.by_index_raw(index)?;
            if files.iter().all(|it| it != file.name()) {
                writer.raw_copy_file(file)?;
            }
        }
    }
    for (file, array) in files.iter().zip(arrays) {
        // A gibibyte leaves room for the header, and for widening bf16.
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(array.data.len() > 1 << 30);
        writer.start_file(file, options)?;
        npy::write(&mut writer, array)?;
    }
    Ok(writer.finish().map(drop)?)
}
