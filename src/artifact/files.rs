//! Saves artifacts, and opens them from files or from embedded bytes.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::{Part, Record, is_file_name, is_record, sha256};
use super::{Artifact, Extra, NpuImage};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::Kind;
use crate::os::stage;

/// The largest public xclbins have a few MiB.
const MAX_FILE_BYTES: u64 = 256 << 20;

impl Artifact {
    /// Writes the artifact's files into `folder`, and returns the path of its build record.
    ///
    /// Each file appears whole or not at all, and one that is already right is left alone.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<PathBuf> {
        let mut paths = self.save_files(folder.as_ref())?;
        Ok(paths.pop().expect("the record comes last"))
    }

    /// Reads the artifact with this build record. Its xclbin, its ELF, or the folder of a single
    /// artifact may be named instead.
    ///
    /// A file that is not the one recorded, such as another build's instructions, is an error.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut path = path.as_ref().to_owned();
        if path.is_dir() {
            path = only_record_in(&path)?;
        } else if let Some(record) = record_beside(&path).filter(|record| record.is_file()) {
            path = record;
        }
        let shown = path.display().to_string();
        let fetch = |part: &Part| read(&path.with_file_name(&part.file));
        Record::parse(&shown, &read(&path)?)?.assemble(&shown, fetch)
    }

    /// An artifact from the contents of its build record and of its other files, in any order.
    ///
    /// ```ignore
    /// let artifact = Artifact::from_bytes(
    ///     include_bytes!("mul.json"),
    ///     &[include_bytes!("mul.xclbin"), include_bytes!("mul.insts.bin")],
    /// )?;
    /// ```
    pub fn from_bytes(record: &[u8], files: &[&[u8]]) -> Result<Self> {
        const SHOWN: &str = "(in memory)";
        let digests: Vec<_> = files.iter().map(|bytes| sha256(bytes)).collect();
        Record::parse(SHOWN, record)?.assemble(SHOWN, |part| {
            let index = digests.iter().position(|digest| *digest == part.sha256);
            index.map(|index| files[index].into()).ok_or_else(|| {
                let message = format!("none of the files given is the record's `{}`", part.file);
                Error::new(ErrorKind::Invalid, message).help("take them all from one build")
            })
        })
    }

    /// The reverse of [`Self::to_files`], for an artifact called `name`.
    pub(crate) fn unpack(name: &str, files: &BTreeMap<String, Arc<[u8]>>) -> Result<Self> {
        let file = |name: &str| Ok(files.get(name).cloned().unwrap_or_default());
        let record = format!("{name}.json");
        Record::parse(&record, &file(&record)?)?.assemble(&record, |part| file(&part.file))
    }

    /// An xclbin and its instructions, with all that a record beside either says of them.
    pub(crate) fn for_files(xclbin: &Path, insts: &Path) -> Result<Self> {
        let image = NpuImage {
            xclbin: read(xclbin)?,
            insts: read(insts)?,
        };
        let digests = LazyCell::new(|| [&image.xclbin, &image.insts].map(|bytes| sha256(bytes)));
        let mut mismatch = None;
        let records = [xclbin, insts].into_iter().filter_map(record_beside);
        for path in records.filter(|path| path.is_file()) {
            let shown = path.display().to_string();
            let Ok(record) = read(&path).and_then(|bytes| Record::parse(&shown, &bytes)) else {
                continue;
            };
            let has = |part: Option<&Part>, digest| part.map(|it| &it.sha256) == digest;
            let [first, second] = digests.each_ref().map(Some);
            let is_wrapped = has(record.extras.get(&Extra::Elf), second);
            match (
                has(record.xclbin.as_ref(), first),
                is_wrapped || has(record.insts.as_ref(), second),
            ) {
                (true, true) => {
                    let recorded = record.assemble(&shown, |part| match Some(&part.sha256) {
                        digest if digest == first => Ok(Arc::clone(&image.xclbin)),
                        digest if digest == second => Ok(Arc::clone(&image.insts)),
                        _ => read(&path.with_file_name(&part.file)),
                    })?;
                    let npu = Some(image.clone());
                    return Ok(Self { npu, ..recorded });
                }
                // A build need not have made the ELF, which any assembler can wrap its code in.
                (true, false)
                    if Kind::of(&image.insts) == Kind::Elf
                        && !record.extras.contains_key(&Extra::Elf) => {}
                (false, false) => {}
                _ => mismatch = Some(shown),
            }
        }
        if let Some(record) = mismatch {
            let (xclbin, insts) = (xclbin.display(), insts.display());
            let message = format!("`{xclbin}` and `{insts}` come from different builds");
            return Err(Error::new(ErrorKind::Invalid, message)
                .note(format!("`{record}` records one of them, but not the other"))
                .help("use the two files of one build; a copy with no record is not checked"));
        }
        Ok(Self {
            name: (xclbin.file_stem().unwrap_or_default().to_string_lossy()).into_owned(),
            npu: Some(image),
            ..Self::empty()
        })
    }

    /// What a record beside a full ELF says of it, if that is the ELF's own.
    pub(super) fn recorded_with(path: &Path, elf: &[u8]) -> Result<Option<Self>> {
        let records = record_beside(path).filter(|it| it.is_file());
        let record = records.and_then(|it| Some((Record::parse("", &read(&it).ok()?).ok()?, it)));
        let is_own = |record: &Record| {
            (record.extras.get(&Extra::FullElf)).is_some_and(|it| it.sha256 == sha256(elf))
        };
        let own = record.filter(|it| is_own(&it.0));
        own.map(|(_, path)| Self::open(path)).transpose()
    }

    /// As [`Self::save`], but returns every file's path.
    fn save_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        if !is_file_name(&self.name) {
            let message = format!("{:?} cannot name an artifact's files", self.name);
            return Err(Error::new(ErrorKind::Usage, message).help("choose a name with no `/`"));
        }
        fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
        // Two saves at once would mix their files. Without folder locks, `open` detects such a mix.
        let _lock = File::open(folder).inspect(|folder| drop(folder.lock()));

        let files = self.to_files();
        let paths: Vec<_> = files.iter().map(|(name, _)| folder.join(name)).collect();
        let mut changed = Vec::new();
        for (path, (_, bytes)) in paths.iter().zip(&files) {
            if !read(path).is_ok_and(|present| present == *bytes) {
                let staged = stage(folder, ".tmp", |file| file.write_all(bytes))
                    .map_err(|it| Error::io("write", path, it))?;
                changed.push((staged, path));
            }
        }
        if !changed.is_empty() {
            self.refuse_to_overwrite_design(&paths)?;
            remove_superseded(&paths)?;
        }
        for (staged, path) in changed {
            (staged.persist(path)).map_err(|failure| Error::io("write", path, failure.error))?;
        }
        Ok(paths)
    }

    fn refuse_to_overwrite_design(&self, paths: &[PathBuf]) -> Result<()> {
        let design = self.design.as_ref();
        let design = design.and_then(|it| fs::canonicalize(it.name()).ok());
        let is_design = |path: &&PathBuf| design.is_some() && path.canonicalize().ok() == design;
        paths
            .iter()
            .find(is_design)
            .map_or(Ok(()), |path| Err(in_the_way(path)))
    }
}

/// Removes the files that the old record lists and `paths`, which ends with the record, does not.
fn remove_superseded(paths: &[PathBuf]) -> Result<()> {
    let Some((path, Ok(bytes))) = paths.last().map(|path| (path, read(path))) else {
        return Ok(());
    };
    if !is_record(&bytes) && serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok() {
        return Err(in_the_way(path));
    }
    for part in Record::parse("", &bytes).iter().flat_map(Record::parts) {
        let old = path.with_file_name(&part.file);
        if !paths.contains(&old) && read(&old).is_ok_and(|bytes| sha256(&bytes) == part.sha256) {
            fs::remove_file(&old).map_err(|cause| Error::io("remove", &old, cause))?;
        }
    }
    Ok(())
}

fn in_the_way(path: &Path) -> Error {
    let message = format!("the build would overwrite `{}`", path.display());
    Error::new(ErrorKind::Io, message).help("build into another folder")
}

pub(crate) fn read(path: &Path) -> Result<Arc<[u8]>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            let length = file.metadata()?.len();
            if length <= MAX_FILE_BYTES {
                bytes.reserve(length as usize);
                file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            }
            if length.max(bytes.len() as u64) > MAX_FILE_BYTES {
                let limit = MAX_FILE_BYTES >> 20;
                return Err(io::Error::other(format!(
                    "it is over the limit of {limit} MiB"
                )));
            }
            Ok(())
        })
        .map_err(|cause| Error::io("read", path, cause))?;
    Ok(bytes.into())
}

/// Where the record of a file such as `NAME.xclbin` would be.
fn record_beside(path: &Path) -> Option<PathBuf> {
    let file = path.file_name()?.to_str()?;
    let endings = [".xclbin", ".insts.bin", ".insts.elf", ".elf"];
    let name = endings.into_iter().find_map(|it| file.strip_suffix(it))?;
    Some(path.with_file_name(format!("{name}.json")))
}

fn only_record_in(folder: &Path) -> Result<PathBuf> {
    let entries = fs::read_dir(folder).map_err(|cause| Error::io("read", folder, cause))?;
    let mut records: Vec<_> = (entries.flatten().map(|entry| entry.path()))
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .filter(|path| read(path).is_ok_and(|bytes| is_record(&bytes)))
        .collect();
    records.sort();
    let refuse = |how_many| {
        let message = format!("`{}` holds {how_many}", folder.display());
        Error::new(ErrorKind::Invalid, message)
    };
    match &records[..] {
        [only] => Ok(only.clone()),
        [] => Err(refuse("no build record")),
        [first, ..] => Err(refuse("several build records")
            .help(format!("name one, such as `{}`", first.display()))),
    }
}
