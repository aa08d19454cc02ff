//! What is known of a step before it runs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::Hashed;
use super::observation::Observation;
use super::roots::{Roots, absolute};
use super::{Cache, Digest};
use crate::diagnostic::Error;

/// A longer value is only said to have changed.
const LONGEST_SHOWN: usize = 48;

/// The ingredients of a step, in order. [`Key::run`] gives its product.
///
/// An ingredient's name is a phrase that can begin a sentence, such as `the design`: a miss is
/// explained as "the design changed".
#[derive(Debug)]
pub(crate) struct Key {
    pub(super) cache: Cache,
    pub(super) kind: &'static str,
    pub(super) subject: String,
    pub(super) ingredients: Vec<Ingredient>,
    pub(super) roots: Roots,
    pub(super) files: Vec<(PathBuf, Hashed)>,
    pub(super) variables: Vec<Observation>,
    pub(super) local: bool,
    /// About the first file that could not be read.
    pub(super) error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ingredient {
    pub name: String,
    pub digest: Digest,
    pub shown: Shown,
}

/// What an explanation can say of an ingredient.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shown {
    Nothing,
    Text(String),
    List(Vec<String>),
    File(String),
}

impl Key {
    pub(super) fn new(cache: Cache, kind: &'static str, subject: &str) -> Self {
        Self {
            cache,
            kind,
            subject: subject.to_owned(),
            ingredients: Vec::new(),
            roots: Roots::default(),
            files: Vec::new(),
            variables: Vec::new(),
            local: false,
            error: None,
        }
    }

    /// Text, bytes or a [`Digest`].
    pub fn value(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        let text = str::from_utf8(value.as_ref()).ok();
        let shown = text
            .filter(|text| text.len() <= LONGEST_SHOWN && !text.contains(char::is_control))
            .map_or(Shown::Nothing, |text| Shown::Text(text.to_owned()));
        self.add(name, Digest::of(value), shown)
    }

    /// Flags and the like, in order. A miss names those that came and went.
    pub fn list(&mut self, name: &str, items: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        let items: Vec<_> = items.into_iter().collect();
        let items = items.iter().map(AsRef::as_ref);
        let digest = Digest::of_parts(items.clone().map(OsStr::as_encoded_bytes));
        let shown = items.map(|item| item.display().to_string()).collect();
        self.add(name, digest, Shown::List(shown))
    }

    /// An environment variable's value, or its absence.
    pub fn variable(&mut self, name: &str) -> &mut Self {
        self.variables.push(Observation::variable(name));
        let value = std::env::var_os(name);
        let digest = Digest::of_parts(value.iter().map(|it| it.as_encoded_bytes()));
        self.add(&format!("the variable `{name}`"), digest, Shown::Nothing)
    }

    /// A file's content and its own name. Its folder counts as if given to [`Self::folder`].
    pub fn file(&mut self, name: &str, path: &Path) -> &mut Self {
        let full = absolute(path);
        let hashed = match self.cache.hash(&full) {
            Ok(hashed) => hashed,
            Err(cause) => {
                self.error.get_or_insert(Error::io("read", path, cause));
                return self;
            }
        };
        let file_name = full.file_name().unwrap_or_default();
        let digest = Digest::of_parts([file_name.as_encoded_bytes(), hashed.digest.as_ref()]);
        self.add(name, digest, Shown::File(file_name.display().to_string()));
        self.roots.add(full.parent().unwrap_or(&full));
        self.files.push((full, hashed));
        self
    }

    /// A folder that the step may read from, such as an include folder or a tool's installation.
    ///
    /// Its path stays out of the key. What the step reads there is recorded relative to it, so a
    /// copy elsewhere hits; what it reads outside every folder is recorded by its full path.
    pub fn folder(&mut self, name: &str, path: &Path) -> &mut Self {
        self.roots.add(path);
        self.add(name, Digest::of("a folder"), Shown::Nothing)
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

    pub(super) fn digest(&self) -> Digest {
        let step = Digest::of_parts([env!("CARGO_PKG_VERSION"), self.kind]);
        let ingredients = (self.ingredients.iter())
            .flat_map(|ingredient| [Digest::of(&ingredient.name), ingredient.digest]);
        let head = [step, Digest::of_parts(self.roots.nesting())];
        Digest::of_parts(head.into_iter().chain(ingredients))
    }

    /// Names this step of this project, whatever its ingredients are today.
    pub(super) fn identity(&self) -> Digest {
        let parent = self.cache.parent.as_ref().map(|parent| parent.identity);
        let home = self.roots.all().first();
        Digest::of_parts([
            parent.as_ref().map_or(&[][..], AsRef::as_ref),
            home.map_or(&[], |home| home.as_os_str().as_encoded_bytes()),
            self.kind.as_bytes(),
            self.subject.as_bytes(),
        ])
    }

    /// The files and variables among the ingredients.
    pub(super) fn observations(&self) -> impl Iterator<Item = Observation> {
        (self.files.iter())
            .map(|(path, hashed)| Observation::File(path.clone(), hashed.digest))
            .chain(self.variables.iter().cloned())
    }
}
