//! The NPU as a back end, through the ioctls of Linux's amdxdna driver.

#![allow(unsafe_code)]

mod mapping;

pub(super) use mapping::HostView;

use super::Session;
use crate::diagnostic::{Error, ErrorKind, Result};

impl Session {
    /// Opens an NPU. The first, and usually the only one, is 0.
    pub fn open(index: usize) -> Result<Self> {
        Err(Error::new(
            ErrorKind::Unavailable,
            format!("there is no NPU {index}"),
        ))
    }
}
