//! Writes files so that no reader sees a part of one.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::unistd::linkat;
use tempfile::TempPath;

use crate::diagnostic::{Error, Result};

/// Creates the file's folder too, and writes through what is not ours to replace, such as /dev/null.
pub(crate) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        return fs::write(path, bytes).map_err(|cause| Error::io("write", path, cause));
    }
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder).map_err(|cause| Error::io("create", &folder, cause))?;
    write_atomically(path, bytes)
}

/// As [`write_file`], but a file that has these bytes already keeps its times.
pub(crate) fn update_file(path: &Path, bytes: &[u8]) -> Result<()> {
    match fs::read(path).is_ok_and(|it| it == bytes) {
        true => Ok(()),
        false => write_file(path, bytes),
    }
}

fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    stage(&path.with_file_name(""), ".tmp", |file| {
        file.write_all(bytes)
    })
    .and_then(|staged| Ok(staged.persist(path)?))
    .map_err(|cause| Error::io("write", path, cause))
}

/// Writes a temporary file in `folder`, to be renamed into place with [`TempPath::persist`].
///
/// It gets its name, which starts with `prefix`, only when it is whole, so that not even SIGKILL
/// leaves a part of it.
pub(crate) fn stage(
    folder: &Path,
    prefix: &str,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<TempPath> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix);
    let mut options = File::options();
    options.write(true).custom_flags(OFlag::O_TMPFILE.bits());
    let unnamed = options.open(Path::new(".").join(folder)).ok();
    let unnamed = unnamed.map(|file| (format!("/proc/self/fd/{}", file.as_raw_fd()), file));
    let Some((path, mut file)) = unnamed.filter(|it| fs::metadata(&it.0).is_ok()) else {
        // Some file systems, such as NFS, have no unnamed files, and some sandboxes no /proc.
        let mut file = (builder.permissions(Permissions::from_mode(0o666))).tempfile_in(folder)?;
        fill(file.as_file_mut())?;
        return Ok(file.into_temp_path());
    };
    fill(&mut file)?;
    let link = |name: &Path| {
        Ok(linkat(
            AT_FDCWD,
            &*path,
            AT_FDCWD,
            name,
            AtFlags::AT_SYMLINK_FOLLOW,
        )?)
    };
    Ok(builder.make_in(folder, link)?.into_temp_path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_created_and_a_device_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (file, device) = (folder.path().join("a/b"), folder.path().join("null"));
        std::os::unix::fs::symlink("/dev/null", &device).unwrap();
        write_file(&file, b"x").unwrap();
        write_file(&device, b"x").unwrap();
        assert_eq!(fs::read(file).unwrap(), b"x");
        assert!(device.is_symlink());
    }
}
