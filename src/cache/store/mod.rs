//! The local cache: checksummed files that are written atomically.
//!
//! A file is verified whole, so deleting or damaging any file at any time costs at most a rebuild.

mod counters;
mod lock;
mod maintenance;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::stat::futimens;
use nix::sys::time::TimeSpec;

pub(crate) use counters::Counters;
#[cfg(feature = "cli")]
pub(crate) use maintenance::{Removed, Usage, Verified};

use super::Digest;
use super::checksum::{checksum, verified};
use crate::diagnostic::Error;

/// The subfolder that holds everything. Raise its number when a stored format breaks.
pub(super) const LAYOUT: &str = "npu-build-v1";

/// A larger file is neither stored nor read.
pub(super) const MAX_FILE_BYTES: u64 = 512 << 20;

/// Marking a shortcut as used changes its stat data, and so has it hashed again.
const SHORTCUT_MARK_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// The prefix of files that are still being written.
const PARTIAL: &str = "partial-";
const PREAMBLES: &str = "preambles";

/// Tells backup programs to skip the folder: <https://bford.info/cachedir/>.
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# This is npu-build's cache.\n";

/// A kind of stored file. Each kind has its own folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bucket {
    /// Named by the key's digest.
    Indexes,
    /// Named by their own digest.
    Products,
    /// Digests of large files, named by path and stat data.
    Hashes,
    /// The last run of each step of each project.
    Runs,
    /// The results of probing tools, named by the question.
    Answers,
    /// Files that tools read where they lie. Each is named by its digest, and so needs no checksum.
    Shortcuts,
}

impl Bucket {
    const ALL: [Self; 6] = [
        Self::Indexes,
        Self::Products,
        Self::Hashes,
        Self::Runs,
        Self::Answers,
        Self::Shortcuts,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Indexes => "manifests",
            Self::Products => "products",
            Self::Hashes => "hashes",
            Self::Runs => "runs",
            Self::Answers => "answers",
            Self::Shortcuts => "shortcuts",
        }
    }
}

#[derive(Debug)]
pub(crate) struct Store {
    folder: PathBuf,
    limit: u64,
    /// The first failure to write.
    error: OnceLock<Error>,
    reported: AtomicBool,
}

impl Store {
    pub(super) fn new(folder: &Path, limit: u64) -> Self {
        Self {
            folder: super::roots::absolute(folder).join(LAYOUT),
            limit,
            error: OnceLock::new(),
            reported: AtomicBool::new(false),
        }
    }

    /// The folder that the user named.
    pub fn folder(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// Where the source of a precompiled header stays, since that is valid only while it is in place.
    pub fn preamble(&self, text: &str) -> PathBuf {
        (self.folder.join(PREAMBLES)).join(format!("{}.h", Digest::of(text)))
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    fn path(&self, bucket: Bucket, name: Digest) -> PathBuf {
        self.folder.join(format!("{}/{name}", bucket.name()))
    }

    /// A file's content, unless it is missing or damaged. The file counts as used.
    pub(super) fn get(&self, bucket: Bucket, name: Digest) -> Option<Vec<u8>> {
        let file = open(&self.path(bucket, name)).ok()?;
        touch(&file);
        verified(name, read(&file).ok()?)
    }

    /// Stores a shortcut, and returns its name.
    pub(super) fn put_shortcut(&self, content: &[u8]) -> Digest {
        let name = Digest::of(content);
        self.put(Bucket::Shortcuts, name, content);
        // Its digest will be remembered by its stat data, which a power cut would not change.
        _ = open(&self.path(Bucket::Shortcuts, name)).and_then(|file| file.sync_data());
        name
    }

    /// Where a shortcut lies, unless it is missing. It counts as used, and is yet to be verified.
    pub(super) fn shortcut(&self, name: Digest) -> Option<PathBuf> {
        let path = self.path(Bucket::Shortcuts, name);
        let file = open(&path).ok()?;
        let metadata = file.metadata().ok()?;
        let unmarked = metadata.modified().ok()?.elapsed().unwrap_or(Duration::MAX);
        if unmarked > SHORTCUT_MARK_INTERVAL {
            touch(&file);
        }
        (metadata.len() <= MAX_FILE_BYTES).then_some(path)
    }

    /// Marks a file as used, which delays its eviction.
    pub(super) fn touch(&self, bucket: Bucket, name: Digest) {
        if let Ok(file) = open(&self.path(bucket, name)) {
            touch(&file);
        }
    }

    /// Stores a file if it can.
    pub(super) fn put(&self, bucket: Bucket, name: Digest, content: &[u8]) {
        let checksum = (bucket != Bucket::Shortcuts).then(|| checksum(name, content));
        let checksum = checksum.as_ref().map_or(&[][..], AsRef::as_ref);
        let length = (content.len() + checksum.len()) as u64;
        if length > MAX_FILE_BYTES {
            return;
        }
        match self.write(&self.path(bucket, name), [content, checksum]) {
            Ok(()) => self.count(|counters| counters.bytes += disk_usage(length)),
            // The other buckets only save time, and a hit in a read-only cache should not warn.
            Err(_) if !matches!(bucket, Bucket::Products | Bucket::Indexes) => {}
            Err(cause) => {
                _ = (self.error).set(Error::io("write to the cache in", self.folder(), cause));
            }
        }
    }

    /// Does not sync to disk: a file that a power cut damages fails its checksum.
    fn write(&self, path: &Path, parts: [&[u8]; 2]) -> io::Result<()> {
        self.prepare(path)?;
        let fill = |file: &mut dyn Write| parts.iter().try_for_each(|it| file.write_all(it));
        Ok(crate::os::stage(&self.folder, PARTIAL, fill)?.persist(path)?)
    }

    /// Creates the parent folder of `path`.
    fn prepare(&self, path: &Path) -> io::Result<()> {
        match path.parent() {
            Some(folder) if !folder.is_dir() => {
                fs::create_dir_all(folder)?;
                fs::write(self.folder.join("CACHEDIR.TAG"), TAG)
            }
            _ => Ok(()),
        }
    }

    /// The first failure to write. It is returned only once.
    pub(super) fn take_error(&self) -> Option<&Error> {
        (self.error.get()).filter(|_| !self.reported.swap(true, Ordering::Relaxed))
    }
}

/// Neither follows a link nor waits for a pipe.
fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true);
    options.custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK);
    options
}

fn open(path: &Path) -> io::Result<File> {
    options().open(path)
}

fn read(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len().min(MAX_FILE_BYTES) as usize];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// A file's modification time is that of its last use. In a read-only cache it stays as it is.
fn touch(file: &File) {
    _ = futimens(file, &TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW);
}

/// The space that a file takes with 4 KiB blocks.
fn disk_usage(length: u64) -> u64 {
    length.next_multiple_of(4096)
}
