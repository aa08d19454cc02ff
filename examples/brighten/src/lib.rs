//! Brightens grey images on an NPU.

#![deny(missing_docs)]

use npu_build::{Buffer, Result, Session};

npu_build::include_design!(pub gain);

/// The kernel on a device, with its buffers.
#[derive(Debug)]
pub struct Brightener {
    program: gain::Program,
    dark: Buffer<u8>,
    bright: Buffer<u8>,
}

impl Brightener {
    /// Loads the build that fits the session's device.
    pub fn new(session: &Session) -> Result<Self> {
        Ok(Self {
            program: gain::load(session)?,
            dark: session.alloc(gain::DARK_LEN)?,
            bright: session.alloc(gain::BRIGHT_LEN)?,
        })
    }

    /// Makes each pixel half as bright again, up to white.
    pub fn brighten(&mut self, pixels: &mut [u8]) -> Result<()> {
        for part in pixels.chunks_mut(gain::DARK_LEN) {
            self.dark.upload(0, part)?;
            self.program.run(gain::Args {
                dark: &self.dark,
                bright: &mut self.bright,
            })?;
            self.bright.download(0, part)?;
        }
        Ok(())
    }
}
