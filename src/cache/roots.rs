//! Paths relative to a key's folders, so that entries apply to every checkout.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::diagnostic::from_here;

/// The folders that a key names, in order. Their locations are not hashed.
#[derive(Clone, Debug, Default)]
pub(super) struct Roots(Vec<(RootKind, PathBuf)>);

/// Installations sort first, so that one inside a project is treated like one outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RootKind {
    Installation,
    Project,
}

/// A path relative to the root with this index, or else an absolute path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct PortablePath(Option<usize>, PathBuf);

impl Roots {
    pub fn add(&mut self, kind: RootKind, folder: PathBuf) {
        self.0.push((kind, folder));
    }

    pub fn iter(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().map(|(_, folder)| folder)
    }

    pub fn installations(&self) -> impl Iterator<Item = &PathBuf> {
        let own = self.0.iter().filter(|it| it.0 == RootKind::Installation);
        own.map(|(_, folder)| folder)
    }

    /// The outermost root that contains `path`. The key covers how roots nest, so the choice is
    /// safe.
    pub fn root_of(&self, path: &Path) -> Option<usize> {
        (self.0.iter().enumerate())
            .filter(|(_, (_, root))| root.parent().is_some() && path.starts_with(root))
            .min_by_key(|(_, (kind, root))| (kind, root.as_os_str().len()))
            .map(|(index, _)| index)
    }

    pub fn portable(&self, path: &Path) -> PortablePath {
        let root_of = self.root_of(path);
        let rest = root_of.and_then(|index| path.strip_prefix(&self.0[index].1).ok());
        PortablePath(root_of, rest.unwrap_or(path).to_owned())
    }

    pub fn resolve(&self, PortablePath(root_of, rest): &PortablePath) -> Option<PathBuf> {
        Some(match root_of {
            Some(index) if rest.as_os_str().is_empty() => self.0.get(*index)?.1.clone(),
            Some(index) => self.0.get(*index)?.1.join(rest),
            None => rest.clone(),
        })
    }

    /// Each root as a portable path, which shows how the roots nest.
    pub fn nesting(&self) -> impl Iterator<Item = Vec<u8>> {
        self.iter().map(|root| {
            let PortablePath(root_of, rest) = self.portable(root);
            let root_of = root_of.unwrap_or(usize::MAX).to_le_bytes();
            [&root_of, rest.as_os_str().as_encoded_bytes()].concat()
        })
    }
}

/// Whether `path` belongs to the operating system, a compiler or an installed Python package.
pub(crate) fn is_system_path(path: &Path) -> bool {
    const STARTS: &str = "/bin/ /dev/ /etc/ /lib/ /nix/store/ /opt/xilinx/ /proc/ /sys/ /usr/bin/ \
        /usr/include/ /usr/lib/ /usr/lib64/ /usr/local/include/ /usr/local/lib/ /usr/share/";
    const PARTS: &str = "/dist-packages/ /include/c++/ /lib/clang/ /lib/gcc/ /site-packages/ \
        /sysroot/usr/include/";
    let path = path.to_string_lossy();
    STARTS.split(' ').any(|it| path.starts_with(it)) && !path.starts_with("/dev/shm/")
        || PARTS.split(' ').any(|it| path.contains(it))
}

/// The absolute path, with `..` and symbolic links left alone, as compilers do.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let path = std::path::absolute(&path).unwrap_or(path);
    path.components().collect()
}

/// As [`from_here`], with `.` for the working directory itself.
pub(crate) fn shown(path: &Path) -> String {
    let below = from_here(path);
    match below.as_os_str().is_empty() {
        true => ".".into(),
        false => below.display().to_string(),
    }
}
