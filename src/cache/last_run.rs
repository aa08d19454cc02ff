//! The last run of each step of a project. It explains a miss, and makes a hit faster.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AtFlags, OFlag, open};
use nix::sys::stat::{Mode, fstatat, stat};
use serde::{Deserialize, Serialize};

use super::file_hashes::{FileTime, Stat};
use super::hashed_key::HashedKey;
use super::key::Ingredient;
use super::observation::Observation;
use super::roots::is_system_path;
use super::store::Bucket;
use super::{Dependencies, Digest, Key};

/// If this many files must be absent from a folder, one stat of the folder is cheaper.
const MANY_ABSENT: usize = 4;
/// For this many files in a folder, it pays to open the folder.
const MANY_NEIGHBOURS: usize = 4;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LastRun {
    pub key: Digest,
    pub ingredients: Vec<Ingredient>,
    #[serde(rename = "veto")]
    pub why_not_kept: Option<String>,
    pub stat_stamp: Option<StatStamp>,
}

/// Proves from stat data alone that a product's observations still hold, with no file opened.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct StatStamp {
    pub product: Digest,
    /// The files and variables that were read.
    read: Vec<Observation>,
    /// The files that were looked for outside the system's folders, for the build record.
    looked_for: Vec<Observation>,
    /// Further paths whose stat data must not change.
    watched: Vec<PathBuf>,
    /// A digest of all those paths' stat data, the key and its folders.
    state: Digest,
}

impl LastRun {
    pub fn of(key: &Key) -> Option<Self> {
        serde_json::from_slice(&key.cache.store()?.get(Bucket::Runs, key.identity())?).ok()
    }

    pub fn record(
        step: &HashedKey<'_>,
        why_not_kept: Option<String>,
        stat_stamp: Option<StatStamp>,
    ) {
        let key = step.key;
        let run = Self {
            key: step.digest,
            ingredients: step.ingredients.clone(),
            why_not_kept,
            stat_stamp,
        };
        let name = key.identity();
        if let (Some(store), Ok(bytes)) = (key.cache.store(), serde_json::to_vec(&run))
            && store.get(Bucket::Runs, name).as_ref() != Some(&bytes)
        {
            store.put(Bucket::Runs, name, &bytes);
        }
    }
}

impl StatStamp {
    /// `None` if an observation no longer holds, or a file is too new for its stat data to tell.
    pub fn new(key: &Key, product: Digest, observations: &[Observation]) -> Option<Self> {
        let mut read = Vec::new();
        let mut watched = Vec::new();
        let mut missing = BTreeMap::<&Path, Vec<_>>::new();
        for observation in observations {
            match observation {
                Observation::File(..)
                | Observation::Tool(..)
                | Observation::Variable(..)
                | Observation::Here(_) => read.push(observation.clone()),
                Observation::Location(..) => {}
                Observation::NoFile(path) | Observation::NoFolder(path) if !path.is_symlink() => {
                    let folder = path.parent().unwrap_or(path);
                    missing.entry(folder).or_default().push(path.clone());
                }
                other => watched.extend(other.path().cloned()),
            }
        }
        for (folder, paths) in missing {
            match paths.len() {
                ..MANY_ABSENT => watched.extend(paths),
                MANY_ABSENT.. => watched.push(folder.to_owned()),
            }
        }

        // Take the stat data first, so that they show any change that the check below misses.
        let now = FileTime::coarse_now();
        let stats = stats(&read, &watched);
        let is_settled = stats.iter().flatten().all(|stat| stat.predates(now))
            && observations.iter().all(|it| it.holds(&key.cache))
            && stats == self::stats(&read, &watched);
        let is_search = |it: &&Observation| {
            it.file().is_none() && it.path().is_some_and(|path| !is_system_path(path))
        };
        is_settled.then(|| Self {
            product,
            state: state(key, &stats),
            read,
            looked_for: (observations.iter().filter(is_search).cloned()).collect(),
            watched,
        })
    }

    pub fn into_dependencies(self) -> Dependencies {
        Dependencies::new(self.read.into_iter().chain(self.looked_for))
    }

    pub fn is_valid(&self, key: &Key) -> bool {
        let mut environment = self.read.iter().filter(|it| it.file().is_none());
        environment.all(|it| it.holds(&key.cache))
            && state(key, &stats(&self.read, &self.watched)) == self.state
    }
}

fn stats(read: &[Observation], watched: &[PathBuf]) -> Vec<Option<Stat>> {
    let paths: Vec<_> = (read.iter().filter_map(Observation::file).chain(watched)).collect();
    let mut stats = Vec::with_capacity(paths.len());
    // Walking down the folders is most of the cost, so neighbours do it once.
    let are_neighbours = |a: &&PathBuf, b: &&PathBuf| split(a).0 == split(b).0;
    for neighbours in paths.chunk_by(are_neighbours) {
        let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let folder = (neighbours.len() >= MANY_NEIGHBOURS)
            .then(|| open(split(neighbours[0]).0, flags, Mode::empty()).ok())
            .flatten();
        stats.extend(neighbours.iter().map(|&path| {
            let found = match &folder {
                Some(folder) => fstatat(folder, split(path).1, AtFlags::empty()),
                None => stat(path),
            };
            found.ok().map(Stat::from)
        }));
    }
    stats
}

/// The folder and the name, without the parsing that [`Path::parent`] does.
fn split(path: &Path) -> (&[u8], &[u8]) {
    let bytes = path.as_os_str().as_bytes();
    bytes.split_at(
        bytes
            .iter()
            .rposition(|&it| it == b'/')
            .map_or(0, |at| at + 1),
    )
}

fn state(key: &Key, stats: &[Option<Stat>]) -> Digest {
    let paths = key.roots.iter().map(PathBuf::as_path).chain(key.files());
    Digest::of_parts([
        key.digest_without_files(),
        Digest::of_parts(paths.map(|path| path.as_os_str().as_encoded_bytes())),
        Digest::of_parts(&key.local_values),
        Digest::of_parts(stats.iter().map(|it| it.map_or([0; 40], Stat::to_bytes))),
    ])
}
