//! Keeps a command's outputs off the files that it reads, and writes each whole or not at all.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use nix::unistd::{AccessFlags, access};

use crate::artifact::read_file;
use crate::build::Event;
use crate::os::locked;
use crate::os::process::check_interrupt;
use crate::{Error, ErrorKind, Result, Toolchain};

const STDOUT: &str = "/dev/stdout";
/// As in Linux.
const MAX_LINKS: usize = 40;

/// The files that a command reads, and those that it is going to write. Clones share them.
#[derive(Clone, Debug, Default)]
pub(super) struct FileGuard(Arc<Mutex<Files>>);

#[derive(Debug, Default)]
struct Files {
    /// Not as paths, which are slow to compare.
    read: BTreeSet<OsString>,
    claimed: Vec<Destination>,
}

impl FileGuard {
    /// A toolchain like this one, whose builds protect every file that they read.
    pub fn watch(&self, toolchain: &Toolchain) -> Toolchain {
        let (guard, observer) = (self.clone(), toolchain.observer.clone());
        toolchain.clone().observe(move |event| match event {
            Event::ReadFile(path) => guard.protect(path),
            _ => observer.send(event),
        })
    }

    /// Records that the command reads `path`. All such files must be known before the first claim.
    pub fn protect(&self, path: &Path) {
        self.files().read.insert(path.into());
    }

    /// Reserves `path` for an output. Fails if the file is read, is another output, or may not be
    /// written. `-` is stdout.
    pub fn claim(&self, path: &Path) -> Result<Destination> {
        self.check(path)?;
        let destination = Destination::new(path);
        self.files().claimed.push(destination.clone());
        Ok(destination)
    }

    /// Fails if [`Self::claim`] would.
    pub fn check(&self, path: &Path) -> Result<()> {
        let (destination, files) = (Destination::new(path), self.files());
        let refuse = |what: String| {
            let message = format!("the output `{}` would overwrite {what}", path.display());
            Err(Error::new(ErrorKind::Usage, message).help("save it elsewhere"))
        };
        if let Some(read) = files
            .read
            .iter()
            .find(|it| destination.overwrites(it.as_ref()))
        {
            return refuse(format!("`{}`, which this command reads", read.display()));
        }
        if let Some(other) = files.claimed.iter().find(|it| it.is_at(path)) {
            return refuse(format!("another output, `{}`", other.path.display()));
        }
        (destination.check_writable()).map_err(|cause| Error::io("write", path, cause))
    }

    /// As [`Self::claim`], for a writer that leaves a file alone if it has these contents already.
    pub fn claim_unless_equal(&self, path: &Path, contents: &[u8]) -> Result<()> {
        if path.is_file() && read_file(path).is_ok_and(|present| *present == *contents) {
            self.files().claimed.push(Destination::new(path));
            return Ok(());
        }
        // A build chooses its files' names itself, so this is no mistake in its usage.
        let refusal = |it: Error| it.with_kind(ErrorKind::Io);
        self.claim(path).map(drop).map_err(refusal)
    }

    pub fn files_read(&self) -> BTreeSet<PathBuf> {
        self.files().read.iter().map(PathBuf::from).collect()
    }

    pub fn drop_claims(&self) {
        self.files().claimed.clear();
    }

    pub fn has_claimed_stdout(&self) -> bool {
        (self.files().claimed.iter()).any(|it| it.target == Target::Stdout)
    }

    fn files(&self) -> MutexGuard<'_, Files> {
        locked(&self.0)
    }
}

/// Where an output goes.
#[derive(Clone, Debug)]
pub(super) struct Destination {
    /// As the user gave it.
    path: PathBuf,
    target: Target,
    /// The device and inode of what is there now.
    identity: Option<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Target {
    Stdout,
    /// `/dev/null`, which any number of outputs may share.
    Null,
    /// A pipe or a device.
    Stream,
    /// The path has no links in it.
    File(PathBuf),
}

impl Destination {
    fn new(path: &Path) -> Self {
        let is_dash = path == Path::new("-");
        let named = if is_dash { Path::new(STDOUT) } else { path };
        // A pipe's entry in /proc resolves to no path.
        let resolved = resolve(named, MAX_LINKS);
        let found = identity(named).or_else(|| identity(&resolved));
        let is = |other: &str| found.is_some() && found == identity(other.as_ref());
        let target = match fs::metadata(named) {
            _ if is("/dev/null") => Target::Null,
            _ if is_dash || is(STDOUT) => Target::Stdout,
            Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => Target::Stream,
            _ => Target::File(resolved),
        };
        Self {
            path: path.to_owned(),
            target,
            identity: found,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether an output to `path` would go to the same place.
    pub fn is_at(&self, path: &Path) -> bool {
        let other = Self::new(path);
        match (&self.target, self.identity) {
            (Target::Null, _) => false,
            (_, Some(_)) => self.identity == other.identity,
            (target, None) => *target == other.target,
        }
    }

    /// A terminal or a socket can be both read and written.
    fn overwrites(&self, read: &Path) -> bool {
        self.identity.is_some() && self.identity == identity(read) && read.is_file()
    }

    /// The file that is there now, unless it is empty.
    pub fn open_earlier(&self) -> io::Result<Option<File>> {
        match &self.target {
            Target::File(path) if path.metadata().is_ok_and(|it| it.len() > 0) => {
                File::open(path).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Makes other processes that update files in this folder wait, where folders can be locked.
    pub fn lock_folder(&self) -> Option<File> {
        let Target::File(path) = &self.target else {
            return None;
        };
        let folder = File::open(nearest_folder(path)).ok();
        folder.filter(|folder| folder.lock().is_ok())
    }

    fn check_writable(&self) -> io::Result<()> {
        let Target::File(path) = &self.target else {
            return Ok(());
        };
        match fs::metadata(path) {
            Ok(present) if present.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            // Renaming over a file asks only for the folder's permission, and root needs neither.
            Ok(present)
                if present.permissions().readonly() || access(path, AccessFlags::W_OK).is_err() =>
            {
                let kind = io::ErrorKind::PermissionDenied;
                Err(io::Error::new(kind, "it is write-protected"))
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => Ok(access(nearest_folder(path), AccessFlags::W_OK)?),
        }
    }

    /// What a file holds now stays until the new content is whole.
    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |out: &mut dyn Write| {
            let mut writer = BufWriter::new(Interruptible(out));
            content(&mut writer).and_then(|()| writer.flush())
        };
        let written = match &self.target {
            Target::Null => Ok(()),
            Target::Stdout => fill(&mut io::stdout().lock()),
            Target::Stream => (File::options().append(true).open(&self.path))
                .and_then(|mut stream| fill(&mut stream)),
            Target::File(path) => replace(path, fill),
        };
        check_interrupt()?;
        written.map_err(|cause| Error::io("write", &self.path, cause))
    }
}

/// Keeps the permissions of the file that it replaces.
fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let staged = crate::os::stage(nearest_folder(path), ".tmp", fill)?;
    if let Ok(present) = fs::metadata(path) {
        fs::set_permissions(&staged, present.permissions())?;
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(staged.persist(path)?)
}

/// Writes in small pieces, and fails once the user has interrupted.
struct Interruptible<'a>(&'a mut dyn Write);

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_interrupt().map_err(io::Error::other)?;
        self.0.write(&bytes[..bytes.len().min(1 << 20)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|it| (it.dev(), it.ino()))
}

/// The nearest folder above the absolute `path` that exists.
fn nearest_folder(path: &Path) -> &Path {
    let found = path.ancestors().skip(1).find(|it| it.exists());
    found.unwrap_or(path)
}

/// As `fs::canonicalize`, but also for what does not exist yet, and for links to that.
fn resolve(path: &Path, links_left: usize) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)
        .iter()
        .flat_map(|it| it.components())
    {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        if let (Ok(target), 1..) = (fs::read_link(&resolved), links_left) {
            resolved = resolve(&resolved.with_file_name("").join(target), links_left - 1);
            if resolved.is_symlink() {
                break;
            }
        }
    }
    resolved
}
