//! The user's flags for aiecc, some of which name files that it reads.

use std::path::Path;

use crate::cache::Key;
use crate::diagnostic::{Error, Result};
use crate::os::{self, WorkFolder};

/// What comes before the path, in each flag that names a file to be read.
const INPUT_FLAGS: [&str; 3] = ["--xclbin-input=", "--check-against-image=", "@"];

/// With each input's path joined to its flag.
pub(crate) struct AieccFlags(Vec<String>);

impl AieccFlags {
    pub fn new(words: &[String]) -> Self {
        let mut flags: Vec<String> = Vec::new();
        for word in words {
            match flags.last_mut() {
                Some(last) if INPUT_FLAGS.contains(&&*format!("{last}=")) => {
                    *last = format!("{last}={word}");
                }
                _ => flags.push(word.clone()),
            }
        }
        Self(flags)
    }

    /// The inputs count by their content, and not by where they are.
    pub fn add_to(&self, key: &mut Key) {
        key.list("aiecc's flags", self.without_paths());
        for (flag, path) in self.0.iter().filter_map(|it| input(it)) {
            key.file(&format!("the file of `{flag}`"), path);
        }
    }

    pub fn without_paths(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .map(|it| input(it).map_or(&**it, |(flag, _)| flag))
    }

    /// The flags, with the words of each `@FILE` in its place.
    pub fn expanded(&self) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for word in &self.0 {
            match word.strip_prefix('@').map(Path::new) {
                Some(path) => {
                    let text = std::fs::read_to_string(path);
                    let text = text.map_err(|cause| Error::io("read", path, cause))?;
                    words.extend(shlex::Shlex::new(&text));
                }
                None => words.push(word.clone()),
            }
        }
        Ok(words)
    }

    /// The flags, naming copies of their inputs in `folder`, where aiecc is sure to see them.
    pub fn stage(&self, folder: &WorkFolder) -> Result<Vec<String>> {
        let stage = |(index, word): (usize, &String)| {
            let Some((flag, path)) = input(word) else {
                return Ok(word.clone());
            };
            let copy = folder.write(format!("inputs/{index}"), os::read(path)?)?;
            Ok(format!("{flag}{}", copy.display()))
        };
        self.0.iter().enumerate().map(stage).collect()
    }
}

/// The flags, with the paths of their inputs taken to start from `base`.
pub(crate) fn rebase_aiecc_flags(words: &[String], base: &Path) -> Vec<String> {
    let rebase = |word: String| match input(&word) {
        Some((flag, path)) => format!("{flag}{}", base.join(path).display()),
        None => word,
    };
    AieccFlags::new(words).0.into_iter().map(rebase).collect()
}

fn input(word: &str) -> Option<(&'static str, &Path)> {
    let split = |flag| Some((flag, Path::new(word.strip_prefix(flag)?)));
    INPUT_FLAGS.into_iter().find_map(split)
}
