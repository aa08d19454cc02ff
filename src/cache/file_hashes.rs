//! Hashes of files, remembered by their stat data.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use nix::sys::stat::FileStat;
use nix::time::ClockId;

use super::store::{Bucket, Store};
use super::{Digest, locked};

/// Below this size, hashing a file costs less than looking its hash up on disk.
const MIN_STORED_SIZE: u64 = 64 << 10;

/// Nanoseconds since 1970, as file systems count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileTime(i64);

impl FileTime {
    const SECOND: i64 = 1_000_000_000;

    fn new(seconds: i64, nanoseconds: i64) -> Self {
        Self((seconds.saturating_mul(Self::SECOND)).saturating_add(nanoseconds))
    }

    fn read(clock: ClockId) -> Self {
        (clock.now()).map_or(Self(0), |now| Self::new(now.tv_sec(), now.tv_nsec()))
    }

    /// The kernel's clock for file times. It lags the real time by up to a tick.
    pub fn coarse_now() -> Self {
        Self::read(ClockId::CLOCK_REALTIME_COARSE)
    }

    /// Waits for the next tick, and returns a time between all earlier file changes and all later
    /// ones.
    pub fn next_tick() -> Self {
        let now = Self::read(ClockId::CLOCK_REALTIME);
        // Bounded, since the clock may be set back meanwhile.
        for _ in 0..100 {
            if Self::coarse_now() > now {
                break;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        Self::coarse_now().min(Self(now.0 + 1))
    }
}

/// Stat data that change whenever the content does. Users can set `modified`, but not `changed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stat {
    device: u64,
    inode: u64,
    size: u64,
    modified: FileTime,
    changed: FileTime,
}

impl From<FileStat> for Stat {
    fn from(stat: FileStat) -> Self {
        Self {
            device: stat.st_dev,
            inode: stat.st_ino,
            size: stat.st_size.cast_unsigned(),
            modified: FileTime::new(stat.st_mtime, stat.st_mtime_nsec),
            changed: FileTime::new(stat.st_ctime, stat.st_ctime_nsec),
        }
    }
}

impl Stat {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            modified: FileTime::new(metadata.mtime(), metadata.mtime_nsec()),
            changed: FileTime::new(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether the last change certainly came before `time`.
    pub fn predates(&self, time: FileTime) -> bool {
        // Some file systems round down to one or two seconds.
        let rounded = self.changed.0 % FileTime::SECOND == 0;
        let slack = if rounded { 2 * FileTime::SECOND } else { 0 };
        self.changed.0.saturating_add(slack) < time.0
    }

    /// Whether the last change was to the content, as opposed to the name or the mode.
    pub fn was_last_written(&self) -> bool {
        self.modified == self.changed
    }

    pub fn to_bytes(self) -> [u8; 40] {
        let [modified, changed] = [self.modified, self.changed].map(|it| it.0.cast_unsigned());
        let fields = [self.device, self.inode, self.size, modified, changed];
        std::array::from_fn(|index| fields[index / 8].to_le_bytes()[index % 8])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hashed {
    pub digest: Digest,
    pub stat: Stat,
}

#[derive(Debug, Default)]
pub(super) struct FileHashes(Mutex<HashMap<Digest, Digest>>);

impl FileHashes {
    pub fn hash(&self, path: &Path, store: Option<&Store>) -> io::Result<Hashed> {
        let start = FileTime::coarse_now();
        let metadata = fs::metadata(path)?;
        // Reading a pipe or a device might never end.
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let stat = Stat::of(&metadata);
        let name = Digest::of_parts([path.as_os_str().as_encoded_bytes(), &stat.to_bytes()]);
        if let Some(&digest) = locked(&self.0).get(&name) {
            return Ok(Hashed { digest, stat });
        }

        let store = store.filter(|_| stat.size >= MIN_STORED_SIZE);
        let stored = store.and_then(|store| store.get(Bucket::Hashes, name)?.try_into().ok());
        let digest = match stored {
            Some(bytes) => Digest(bytes),
            None => {
                tracing::trace!(target: "npu_build::cache::files", ?path, "hashing");
                let file = File::open(path)?;
                let digest = Digest::of_stream(&file)?;
                // A file written in this tick could be written again with the same stat data.
                if !stat.predates(start) || Stat::of(&file.metadata()?) != stat {
                    return Ok(Hashed { digest, stat });
                }
                if let Some(store) = store {
                    store.put(Bucket::Hashes, name, digest.as_ref());
                }
                digest
            }
        };
        locked(&self.0).insert(name, digest);
        Ok(Hashed { digest, stat })
    }
}
