//! `npu-build cache`.

use std::fmt;

use bytesize::ByteSize;
use serde::Serialize;

use crate::cache::{Cache, Counters, Removed, Store, Usage, Verified};
use crate::diagnostic::counted;
use crate::{Error, ErrorKind, Result};

#[derive(Serialize)]
pub(crate) struct Stats<'a> {
    folder: String,
    #[serde(flatten)]
    usage: Usage,
    max_bytes: u64,
    #[serde(flatten)]
    counters: Counters,
    remote: Option<Shared<'a>>,
}

#[derive(Serialize)]
struct Shared<'a> {
    address: &'a str,
    writable: bool,
}

/// The local store, which can be cleared and verified.
pub(crate) fn store(cache: &Cache) -> Result<&Store> {
    let message = "there is no home folder to keep a cache in";
    let missing = || Error::new(ErrorKind::Usage, message).help("set NPU_BUILD_CACHE to a folder");
    cache.store().ok_or_else(missing)
}

pub(crate) fn stats(cache: &Cache) -> Result<Stats<'_>> {
    let store = store(cache)?;
    Ok(Stats {
        folder: store.folder().display().to_string(),
        usage: store.usage()?,
        max_bytes: store.limit(),
        counters: store.counters(),
        remote: cache.remote().map(|remote| Shared {
            address: remote.address(),
            writable: remote.is_writable(),
        }),
    })
}

/// Evicts entries until the rest fit `max_size`, or else the cache's own limit.
pub(crate) fn gc(cache: &Cache, max_size: Option<u64>) -> Result<Removed> {
    let store = store(cache)?;
    store.collect(max_size.unwrap_or(store.limit()))
}

impl fmt::Display for Stats<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "folder   {}", self.folder)?;
        writeln!(f, "entries  {}", self.usage.entries)?;
        let [size, limit] = [self.usage.bytes, self.max_bytes].map(ByteSize);
        writeln!(f, "size     {size} of {limit}")?;
        let (local, shared) = (self.counters.hits, self.counters.remote_hits);
        writeln!(f, "hits     {local} local, {shared} shared")?;
        writeln!(f, "misses   {}", self.counters.misses)?;
        match &self.remote {
            Some(it) if it.writable => writeln!(f, "shared   {} (read and write)", it.address),
            Some(it) => writeln!(f, "shared   {} (read-only)", it.address),
            None => writeln!(f, "shared   none"),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { entries, bytes } = self;
        let noun = if *entries == 1 { "entry" } else { "entries" };
        write!(f, "{entries} {noun} ({})", ByteSize(*bytes))
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "removed {}, kept {}", self.removed, self.kept)
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for path in &self.damaged {
            writeln!(f, "removed the damaged file {path}")?;
        }
        let checked = counted(self.checked, "file");
        writeln!(f, "checked {checked}, {} damaged", self.damaged.len())
    }
}
