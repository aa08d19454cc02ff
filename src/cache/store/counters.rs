//! Hit counts and the cache's size, kept so that no build has to scan the cache.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;

use serde::Serialize;

use super::{Store, open, options};

const FILE: &str = "counters";

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Counters {
    /// Steps that the local cache answered.
    pub hits: u64,
    /// Steps that the shared cache answered.
    pub remote_hits: u64,
    /// Steps that ran.
    pub misses: u64,
    /// The size at the last collection, plus all that was written since.
    #[serde(skip)]
    pub(super) bytes: u64,
}

impl Counters {
    fn read(file: &File) -> Self {
        let mut words = [0_u64; 4];
        _ = file.read_at(bytemuck::cast_slice_mut(&mut words), 0);
        // The file has no checksum, so clamp what it holds to keep additions from overflowing.
        let [hits, remote_hits, misses, bytes] = words.map(|word| word.min(1 << 62));
        Self {
            hits,
            remote_hits,
            misses,
            bytes,
        }
    }

    fn write(self, file: &File) {
        let words = [self.hits, self.remote_hits, self.misses, self.bytes];
        _ = file.write_all_at(bytemuck::cast_slice(&words), 0);
    }
}

impl Store {
    pub fn counters(&self) -> Counters {
        open(&self.folder.join(FILE)).map_or_else(|_| Counters::default(), |it| Counters::read(&it))
    }

    pub(in crate::cache) fn count(&self, change: impl FnOnce(&mut Counters)) {
        let Ok(file) = (options().write(true).create(true)).open(self.folder.join(FILE)) else {
            return;
        };
        // A lost count is better than a long wait.
        for _ in 0..100 {
            if file.try_lock().is_ok() {
                break;
            }
            thread::sleep(Duration::from_micros(200));
        }
        let mut counters = Counters::read(&file);
        change(&mut counters);
        counters.write(&file);
        _ = file.unlock();
    }
}
