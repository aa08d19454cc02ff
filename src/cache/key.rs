//! Cache keys: the inputs of a step that are known before it runs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::remote::Remote;
use super::roots::{RootKind, Roots, absolute};
use super::{Cache, Digest};

/// Part of every key. Changing it discards all that any release has stored.
const VERSION: &str = "0.1.0";

/// A miss does not quote a longer value.
const MAX_SHOWN_LENGTH: usize = 48;

/// The ingredients of a step, in order. [`Key::run`] gives its product.
///
/// An ingredient's name is a phrase that can begin a sentence, such as `the design`: a miss is
/// explained as "the design changed".
#[derive(Debug, Default)]
pub(crate) struct Key {
    pub(super) cache: Cache,
    pub(super) kind: &'static str,
    pub(super) subject: String,
    pub(super) ingredients: Vec<Ingredient>,
    pub(super) roots: Roots,
    /// The files to hash, each with the index of its ingredient.
    pub(super) files: Vec<(usize, PathBuf)>,
    pub(super) local: bool,
    /// See [`Self::local_value`].
    pub(super) local_values: Vec<Digest>,
    /// See [`Self::distrust_old_entries`].
    pub(super) distrusted: Option<fn(&Path) -> bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ingredient {
    pub name: String,
    pub digest: Digest,
    pub shown: Shown,
}

/// What the explanation of a miss can show of an ingredient.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shown {
    Nothing,
    Text(String),
    /// See [`Key::choice`].
    #[serde(rename = "premise")]
    Choice(String),
    List(Vec<String>),
    File(String),
    /// Its path, and whether it exists.
    Folder(String, bool),
}

impl Key {
    /// Text, bytes or a [`Digest`].
    pub fn value(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        let text = str::from_utf8(value.as_ref()).ok();
        let shown = text
            .filter(|text| text.len() <= MAX_SHOWN_LENGTH && !text.contains(char::is_control))
            .map_or(Shown::Nothing, |text| Shown::Text(text.to_owned()));
        self.add(name, Digest::of(value), shown)
    }

    /// A value that counts only in this machine's cache, and not in the shared one.
    pub fn local_value(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.local_values.push(Digest::of(value));
        self
    }

    /// Ignores an entry of release 0.1.0 if `test` is true of a file that it read.
    pub fn distrust_old_entries(&mut self, test: fn(&Path) -> bool) -> &mut Self {
        self.distrusted = Some(test);
        self
    }

    /// A value that other ingredients depend on. If it changes, a miss is explained by that alone.
    pub fn choice(&mut self, name: &str, choice: &str) -> &mut Self {
        self.add(name, Digest::of(choice), Shown::Choice(choice.to_owned()))
    }

    /// An ordered list, such as flags. A miss names the items that were added or removed.
    pub fn list(&mut self, name: &str, items: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        let items: Vec<_> = items.into_iter().collect();
        let items = items.iter().map(AsRef::as_ref);
        let digest = Digest::of_parts(items.clone().map(OsStr::as_encoded_bytes));
        let shown = items.map(|item| item.display().to_string()).collect();
        self.add(name, digest, Shown::List(shown))
    }

    /// A file's content and its own name. Its folder counts as if given to [`Self::folder`].
    pub fn file(&mut self, name: &str, path: &Path) -> &mut Self {
        let path = absolute(path);
        let file_name = path.file_name().unwrap_or_default();
        let shown = Shown::File(file_name.display().to_string());
        let digest = Digest::of(file_name.as_encoded_bytes());
        (self.roots).add(RootKind::Project, path.parent().unwrap_or(&path).to_owned());
        self.files.push((self.ingredients.len(), path));
        self.add(name, digest, shown)
    }

    /// The content of a program, or of a file that it needs, wherever that is.
    pub fn tool(&mut self, name: &str, path: &Path) -> &mut Self {
        self.files.push((self.ingredients.len(), absolute(path)));
        self.add(name, Digest::of([]), Shown::Nothing)
    }

    /// A folder that the step may read from, such as an include folder.
    ///
    /// Its path stays out of the key. What the step reads there is recorded relative to it, so a
    /// copy elsewhere hits; what it reads outside every folder is recorded by its full path.
    pub fn folder(&mut self, name: &str, path: &Path) -> &mut Self {
        self.root(RootKind::Project, name, path)
    }

    /// As [`Self::folder`], for a tool's installation, which may be inside or outside the project.
    pub fn installation(&mut self, name: &str, path: &Path) -> &mut Self {
        self.root(RootKind::Installation, name, path)
    }

    /// The paths of its files and tools.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(_, path)| &**path)
    }

    /// Whether the file that is this ingredient was given to [`Self::tool`].
    pub(super) fn is_tool(&self, ingredient: usize) -> bool {
        self.ingredients[ingredient].shown == Shown::Nothing
    }

    /// The files that were given to [`Self::tool`].
    pub fn tools(&self) -> impl Iterator<Item = &Path> {
        let tools = self.files.iter().filter(|it| self.is_tool(it.0));
        tools.map(|(_, path)| &**path)
    }

    /// The folders that were given to [`Self::installation`].
    pub fn installations(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.installations()
    }

    fn root(&mut self, kind: RootKind, name: &str, path: &Path) -> &mut Self {
        let path = absolute(path);
        // If the folder is missing, its absence is stored by absolute path, and would still hold in
        // a checkout that has the folder. So existence is part of the key.
        let exists = path.is_dir();
        let shown = Shown::Folder(path.display().to_string(), exists);
        self.roots.add(kind, path);
        self.add(name, Digest::of([u8::from(exists)]), shown)
    }

    /// Keeps the product, and that of any step around this one, out of the shared cache.
    pub fn local(&mut self) -> &mut Self {
        self.local = true;
        self
    }

    fn add(&mut self, name: &str, digest: Digest, shown: Shown) -> &mut Self {
        self.ingredients.push(Ingredient {
            name: name.to_owned(),
            digest,
            shown,
        });
        self
    }

    pub(super) fn digest_without_files(&self) -> Digest {
        let head = [VERSION, self.kind].map(str::as_bytes);
        let ingredients = self.ingredients.iter();
        let ingredients = ingredients.flat_map(|it| [it.name.as_bytes(), it.digest.as_ref()]);
        Digest::of_parts(head.into_iter().chain(ingredients))
    }

    /// Hashes how the folders nest, and the paths of those that a flag spells out, since that flag
    /// would still name this checkout's folder from another.
    pub(super) fn layout(&self) -> Digest {
        let is_spelt_out = |root: &&str| {
            self.ingredients.iter().any(|it| {
                matches!(&it.shown, Shown::List(items) if items.iter().any(|it| it.contains(root)))
            })
        };
        let roots = self.roots.iter();
        let fixed = roots.map(|root| root.to_str().filter(is_spelt_out).unwrap_or("").into());
        Digest::of_parts(self.roots.nesting().chain(fixed))
    }

    /// Identifies this step of this project across changes to its inputs.
    pub(super) fn identity(&self) -> Digest {
        let parent = self.cache.parent.as_ref().map(|parent| parent.identity);
        let home = self.roots.iter().next();
        Digest::of_parts([
            parent.as_ref().map_or(&[][..], AsRef::as_ref),
            home.map_or(&[], |home| home.as_os_str().as_encoded_bytes()),
            self.kind.as_bytes(),
            self.subject.as_bytes(),
        ])
    }

    pub(super) fn remote(&self) -> Option<&Remote> {
        self.cache.remote().filter(|_| !self.local)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::hashed_key::HashedKey;

    #[test]
    fn a_key_has_the_digest_that_the_first_release_gave_it() {
        let mut key = Cache::disabled().key("kernel", "");
        key.value("a value", "1").list("a list", ["a", "b"]);
        assert_eq!(
            HashedKey::new(&key).unwrap().digest.to_string(),
            "f27fb1a9a58b3c5708e0f55c94db86ee87461715545f913f6e7a64202c0c4d30"
        );
    }
}
