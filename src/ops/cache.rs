//! `npu-build cache`.

use std::fmt;
use std::process::ExitCode;

use clap::Subcommand;
use serde::Serialize;

use super::output::Output;
use crate::cache::{Cache, Counters, Removed, Size, Usage, Verified};
use crate::diagnostic::counted;
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Subcommand)]
pub(super) enum Upkeep {
    /// Show where the cache is, what it holds and how often it has answered
    Stats,
    /// Evict the least recently used entries until the cache fits its limit
    Gc {
        /// The size to fit, such as 500M [default: NPU_BUILD_CACHE_SIZE, or 5G]
        #[arg(long, value_name = "SIZE")]
        max_size: Option<Size>,
    },
    /// Check every stored file, and delete the damaged; fails if there were any
    Verify,
    /// Delete every entry, and nothing else that the folder holds
    Clear,
}

#[derive(Serialize)]
struct Stats<'a> {
    folder: String,
    #[serde(flatten)]
    usage: Usage,
    max_bytes: Size,
    #[serde(flatten)]
    counters: Counters,
    remote: Option<Shared<'a>>,
}

#[derive(Serialize)]
struct Shared<'a> {
    address: &'a str,
    writable: bool,
}

impl Upkeep {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let cache = Cache::from_env();
        (cache.take_warnings().iter()).for_each(|warning| output.diagnostic(warning));
        let store = cache.store().ok_or_else(|| {
            Error::new(
                ErrorKind::Usage,
                "there is no home folder to keep a cache in",
            )
            .help("set NPU_BUILD_CACHE to a folder")
        })?;
        match self {
            Self::Stats => output.result(&Stats {
                folder: store.folder().display().to_string(),
                usage: store.usage()?,
                max_bytes: store.limit(),
                counters: store.counters(),
                remote: cache.remote().map(|remote| Shared {
                    address: remote.address(),
                    writable: remote.is_writable(),
                }),
            })?,
            Self::Gc { max_size } => {
                output.result(&store.collect(max_size.unwrap_or(store.limit()))?)?;
            }
            Self::Clear => output.result(&store.clear()?)?,
            Self::Verify => {
                let verified = store.verify()?;
                output.result(&verified)?;
                if !verified.damaged.is_empty() {
                    return Ok(ExitCode::FAILURE);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl fmt::Display for Stats<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "folder   {}", self.folder)?;
        writeln!(f, "entries  {}", self.usage.entries)?;
        writeln!(f, "size     {} of {}", self.usage.bytes, self.max_bytes)?;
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
        let noun = if self.entries == 1 {
            "entry"
        } else {
            "entries"
        };
        write!(f, "{} {noun} ({})", self.entries, self.bytes)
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
