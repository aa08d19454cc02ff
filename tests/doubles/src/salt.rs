//! Digests, which the doubles write in place of code.

use std::fmt::Debug;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use sha2::{Digest as _, Sha256};

use crate::failure::Result;

pub type Digest = [u8; 32];

/// What a test has appended to a tool's file. It changes what the tool makes, as a new build would.
pub struct Salt(Vec<u8>);

impl Salt {
    pub fn of(tool: &Path) -> Result<Self> {
        // A benchmark pads the file to the size of the real tool.
        let mut head = Vec::new();
        File::open(tool)?.take(4096).read_to_end(&mut head)?;
        // The script's own two lines hold paths, which must reach no output.
        let appended = head.splitn(3, |&byte| byte == b'\n').nth(2);
        Ok(Self(appended.unwrap_or_default().into()))
    }

    pub fn digest(&self, inputs: impl Debug) -> Digest {
        let inputs = Sha256::new_with_prefix(format!("{inputs:?}"));
        inputs.chain_update(&self.0).finalize().into()
    }
}
