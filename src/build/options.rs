//! A kernel's compile options.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, ErrorKind, Result, Source};
use crate::tools::preprocessor::{self, Flag, Role};

/// Stops a file of flags that includes itself.
const MAX_FLAG_FILES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CompileOptions {
    /// Each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub includes: Vec<PathBuf>,
    /// For Peano alone. They come before the defines.
    pub flags: Vec<String>,
    /// `flags` with their paths as the user wrote them, which is the same in every checkout.
    pub flags_as_written: Vec<String>,
    /// Each given as `@FILE`, which [`Self::with_flag_files_read`] expands.
    pub flag_files: Vec<FlagFile>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FlagFile {
    pub path: PathBuf,
    /// Where the paths within it start.
    base: PathBuf,
}

impl CompileOptions {
    /// Adds the words of a compiler's command line, whose paths are relative to `base`.
    pub fn extend(&mut self, words: impl IntoIterator<Item: Into<String>>, base: &Path) {
        let words: Vec<String> = words.into_iter().map(Into::into).collect();
        for flag in preprocessor::flags(&words) {
            let value = flag.value.to_string_lossy();
            match flag.name {
                "-D" => self.defines.push(value.into()),
                "-I" => self.includes.push(base.join(&*value)),
                "-U" => {
                    self.defines.retain(|define| macro_name(define) != value);
                    self.flags.push(format!("-U{value}"));
                    self.flags_as_written.push(format!("-U{value}"));
                }
                "" if let Some(file) = value.strip_prefix('@') => self.flag_files.push(FlagFile {
                    path: base.join(file),
                    base: base.to_owned(),
                }),
                _ => self.push_flag(flag, base),
            }
        }
    }

    fn push_flag(&mut self, flag: Flag<'_>, base: &Path) {
        let words = || flag.words().map(|it| it.to_string_lossy().into_owned());
        self.flags_as_written.extend(words());
        self.flags.extend(words());
        let path = base.join(flag.value);
        let is_path = match flag.role {
            Role::Folder | Role::SystemFolder | Role::OtherFolder => !flag.value.is_empty(),
            // One that is not at that path is looked for as `#include` would.
            Role::Header => path.is_file(),
            _ => false,
        };
        if let Some(last) = self.flags.last_mut().filter(|_| is_path) {
            last.replace_range(last.len() - flag.value.len().., &path.to_string_lossy());
        }
    }

    /// These options on top of `shared`: their macros win, and their folders are searched first.
    pub fn over(&self, shared: &Self) -> Self {
        let kept = shared.defines.iter().filter(|it| !self.replaces(it));
        Self {
            defines: kept.chain(&self.defines).cloned().collect(),
            includes: [&self.includes[..], &shared.includes].concat(),
            flags: [&shared.flags[..], &self.flags].concat(),
            flags_as_written: [&shared.flags_as_written[..], &self.flags_as_written].concat(),
            flag_files: [&shared.flag_files[..], &self.flag_files].concat(),
        }
    }

    /// Expands each `@FILE`, so that the cache and the simulator see its flags. Flags given
    /// directly take precedence. `flag_files` then lists all the files that were read.
    pub fn with_flag_files_read(mut self) -> Result<Self> {
        let mut read = Vec::new();
        while let Some(file) = self.flag_files.pop() {
            let path = &file.path;
            let refuse = |why: &str| {
                let message = format!("the flags in `{}` cannot be read: {why}", path.display());
                Error::new(ErrorKind::Invalid, message)
            };
            if read.len() == MAX_FLAG_FILES {
                return Err(refuse("it is named in a circle, or by too many files"));
            }
            let words = shlex::split(Source::read(path)?.text());
            let mut filed = Self::default();
            filed.extend(
                words.ok_or_else(|| refuse("a quote is not closed"))?,
                &file.base,
            );
            self = self.over(&filed);
            read.push(file);
        }
        self.flag_files = read;
        Ok(self)
    }

    /// Whether these options define or undefine the same macro as `define`.
    pub fn replaces(&self, define: &str) -> bool {
        let name = macro_name(define);
        let undefined = self.flags.iter().filter_map(|flag| flag.strip_prefix("-U"));
        let defined = self.defines.iter().map(|own| macro_name(own));
        defined.chain(undefined).any(|own| own == name)
    }

    /// Refuses a malformed macro definition, and several flags in one word.
    pub fn validate(&self) -> Result<()> {
        let plain = preprocessor::flags(&self.flags).filter(|it| it.role == Role::Other);
        let mut words = plain.map(|it| it.value.to_string_lossy());
        if let Some(word) = words.find(|it| it.starts_with('-') && it.contains(" -")) {
            let message = format!("`{word}` has several flags in one word");
            return Err(Error::new(ErrorKind::Usage, message).help("give each flag by itself"));
        }
        let is_malformed = |define: &&String| {
            let name = macro_name(define);
            !name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                || !name.chars().all(|c| c.is_alphanumeric() || c == '_')
                || define.contains(['\n', '\r', '\0'])
        };
        let Some(define) = self.defines.iter().find(is_malformed) else {
            return Ok(());
        };
        let message = format!("`{}` does not define a macro", define.escape_debug());
        Err(Error::new(ErrorKind::Usage, message).help("write NAME or NAME=VALUE, on one line"))
    }
}

fn macro_name(define: &str) -> &str {
    define.split(['=', '(']).next().unwrap_or(define)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(words: &str) -> CompileOptions {
        let mut options = CompileOptions::default();
        options.extend(words.split(' '), Path::new("base"));
        options
    }

    #[test]
    fn flags_are_sorted_by_kind_whether_joined_or_apart() {
        let options = options("-DA=1 -D B -Iinc -I /abs -O3 -UA");
        assert_eq!(options.defines, ["B"]);
        assert_eq!(options.includes, [Path::new("base/inc"), Path::new("/abs")]);
        assert_eq!(options.flags, ["-O3", "-UA"]);
    }

    #[test]
    fn paths_within_flags_start_from_the_base() {
        let options = options("-isystem a -iquoteb -idirafter /c -include cstdint -mllvm d");
        assert_eq!(
            options.flags.join(" "),
            "-isystem base/a -iquotebase/b -idirafter /c -include cstdint -mllvm d"
        );
    }

    #[test]
    fn a_flags_value_is_not_taken_for_a_flag() {
        let options = options("-Xpreprocessor -Ia --include-directory b");
        assert_eq!(
            options.flags.join(" "),
            "-Xpreprocessor -Ia --include-directory base/b"
        );
    }

    #[test]
    fn several_flags_in_one_word_are_refused() {
        let is_valid = |words: &[&str]| {
            let mut options = CompileOptions::default();
            options.extend(words.iter().copied(), Path::new(""));
            options.validate().is_ok()
        };
        assert!(!is_valid(&["-O2 -DADD=5"]) && !is_valid(&["-std=c++20 -O2"]));
        assert!(is_valid(&[
            "-DA=B -1",
            "-isystem/my - folder",
            "-include",
            "a -b.h"
        ]));
    }

    #[test]
    fn a_kernels_own_options_win() {
        let merged = options("-DM=2 -Iown -O3").over(&options("-DM=1 -DN=1 -Iall -O1"));
        assert_eq!(merged, options("-DN=1 -DM=2 -Iown -Iall -O1 -O3"));
    }
}
