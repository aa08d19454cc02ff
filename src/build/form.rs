//! Tells a kernel that is already compiled from a source.

use std::path::Path;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::Kind;
use crate::os::has_extension;

/// What a compiled kernel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// An ELF file, or an archive of them.
    Machine,
    /// LLVM IR as text, which can only be merged.
    Ir,
    /// Can be merged or linked.
    Bitcode,
}

impl Form {
    /// `None` for a source. It goes by the content, since a name may mislead.
    pub fn of(path: &Path, bytes: &[u8]) -> Result<Option<Self>> {
        let name = format!("`{}`", path.display());
        let refuse = |what: &str, help: &str| {
            Err(Error::new(ErrorKind::Invalid, format!("{name} is {what}")).help(help))
        };
        let is_named_object = has_extension(path, "o") || has_extension(path, "a");
        match Kind::of(bytes) {
            Kind::LfsPointer => Err(Kind::LfsPointer.refusal(&name, "a kernel")),
            Kind::Elf => Ok(Some(Self::Machine)),
            _ if bytes.starts_with(b"!<arch>\n") => Ok(Some(Self::Machine)),
            _ if bytes.starts_with(b"BC\xc0\xde") => Ok(Some(Self::Bitcode)),
            _ if bytes.starts_with(b"; ModuleID") || has_extension(path, "ll") => {
                Ok(Some(Self::Ir))
            }
            _ if bytes.starts_with(b"!<thin>\n") => refuse(
                "a thin archive",
                "give its source or its objects, or make the archive without `T`",
            ),
            _ if is_named_object && (bytes.is_empty() || bytes.contains(&0)) => refuse(
                "neither an object nor an archive",
                "make it again, or give its source",
            ),
            _ => Ok(None),
        }
    }
}
