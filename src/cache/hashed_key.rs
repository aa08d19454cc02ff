//! A key whose files have been hashed.

use std::path::PathBuf;

use super::file_hashes::Hashed;
use super::key::Ingredient;
use super::observation::Observation;
use super::roots::shown;
use super::{Digest, Key};
use crate::diagnostic::{Error, Result};

#[derive(Debug)]
pub(super) struct HashedKey<'a> {
    pub key: &'a Key,
    /// The name of the step's index in the local cache. It is the same in every checkout.
    pub digest: Digest,
    /// Its name in the shared cache, which leaves out the local values.
    pub shared_digest: Digest,
    /// The key's ingredients, with each file's content hashed in.
    pub ingredients: Vec<Ingredient>,
    pub files: Vec<(&'a PathBuf, Hashed)>,
}

impl<'a> HashedKey<'a> {
    pub fn new(key: &'a Key) -> Result<Self> {
        let mut ingredients = key.ingredients.clone();
        let mut files = Vec::new();
        for (index, path) in &key.files {
            let hashed = key.cache.hash(path);
            let hashed = hashed.map_err(|it| Error::io("read", shown(path).as_ref(), it))?;
            let digest = &mut ingredients[*index].digest;
            *digest = Digest::of_parts([*digest, hashed.digest]);
            files.push((path, hashed));
        }
        let contents = files.iter().map(|(_, hashed)| hashed.digest);
        let shared_digest = Digest::of_parts(
            [key.digest_without_files(), key.layout()]
                .into_iter()
                .chain(contents),
        );
        Ok(Self {
            key,
            digest: (key.local_values.iter())
                .fold(shared_digest, |digest, &it| Digest::of_parts([digest, it])),
            shared_digest,
            ingredients,
            files,
        })
    }

    /// An observation for each file of the key.
    pub fn observations(&self) -> impl Iterator<Item = Observation> {
        let files = self.key.files.iter().zip(&self.files);
        files.map(
            |((index, path), (_, hashed))| match self.key.is_tool(*index) {
                true => Observation::Tool(path.clone(), hashed.digest),
                false => Observation::File(path.clone(), hashed.digest),
            },
        )
    }

    /// Whether the key already covers this observation.
    pub fn covers(&self, observation: &Observation) -> bool {
        (observation.file()).is_some_and(|path| self.files.iter().any(|it| it.0 == path))
    }
}
