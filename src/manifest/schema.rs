//! What each key of npu.toml means.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use toml::de::DeValue;

use super::value::{self, Table, Value};
use super::{Entry, Group};
use crate::arch::Device;
use crate::artifact::{Extra, is_file_name};
use crate::build::{CompileOptions, Design, Kernel, rebase_aiecc_flags};
use crate::diagnostic::{Code, Error, ErrorKind, Result, Source};

const VERSION: u64 = 1;

const TOP_KEYS: &[&str] = &["version", "designs", "kernels", "fuse"];
const DESIGN_KEYS: &[&str] = &[
    "file",
    "kernels",
    "args",
    "values",
    "script-args",
    "device-symbol",
    "sequence",
    "tests",
];
/// Keys that apply to all designs at the top level, or to one in its table.
const SHARED_KEYS: &[&str] = &[
    "devices",
    "defines",
    "include",
    "kernel-flags",
    "aiecc-flags",
    "emit",
    "check",
    "allow",
];
pub(super) const KERNEL_KEYS: &[&str] = &[
    "file", "object", "defines", "include", "flags", "prefix", "rename",
];

/// Reads the designs of an npu.toml, whose paths are relative to `folder`.
pub(super) fn read(source: &Source, folder: &Path) -> Result<(Vec<Entry>, Vec<Group>)> {
    let document = value::parse(source)?;
    let reader = Reader::new(Value::root(source, &document), folder)?;
    let designs = reader.top.get("designs").map(Value::entries).transpose()?;
    let Some(designs) = designs.filter(|designs| !designs.is_empty()) else {
        let message = format!("`{}` declares no design", source.name());
        return Err(Error::new(ErrorKind::Invalid, message)
            .help("add a table `[designs.NAME]` with `file = \"design.mlir\"`"));
    };
    let entries = designs.into_iter().map(|it| reader.entry(it));
    let entries: Vec<_> = entries.collect::<Result<_>>()?;
    let groups =
        (reader.top.get("fuse")).map_or(Ok(Vec::new()), |it| Group::read_all(it, &entries))?;
    Ok((entries, groups))
}

fn accept_version(value: Value<'_>) -> Result<()> {
    match value.word().map(|word| word.parse::<u64>()) {
        Ok(Ok(1..=VERSION)) => Ok(()),
        Ok(Ok(version @ 2..)) => {
            Err(value
                .error("this file needs a newer npu-build")
                .note(format!(
                    "its version is {version}; this one reads up to {VERSION}"
                )))
        }
        _ => Err(value.mismatch(&format!("the version of the file's format, {VERSION}"))),
    }
}

pub(super) struct Reader<'a> {
    pub top: Table<'a>,
    pub folder: &'a Path,
}

impl<'a> Reader<'a> {
    pub fn new(root: Value<'a>, folder: &'a Path) -> Result<Self> {
        // A newer file may have keys that are unknown here, so its version is read before them.
        let mut versions = root.entries()?.into_iter().filter(|it| it.key == "version");
        versions.try_for_each(accept_version)?;
        let top = root.table(&[TOP_KEYS, SHARED_KEYS])?;
        if let Some(list) = top.get("kernels").filter(|it| !it.kind().is_table()) {
            return Err(list.error("a list of kernels belongs in a design's table"));
        }
        Ok(Self { top, folder })
    }

    pub fn entry(&self, value: Value<'_>) -> Result<Entry> {
        if !is_file_name(value.key) {
            return Err(value.error(format!("{:?} cannot name a design's folder", value.key)));
        }
        let table = value.table(&[DESIGN_KEYS, SHARED_KEYS])?;
        let mut design = Design::from_file(self.file(value, table)?)
            .named(value.key)
            .script_args(table.list("script-args", Value::word)?)
            .parameter_names(table.list("args", Value::string)?);
        design.kernels = table.list("kernels", |kernel| self.kernel(kernel))?;
        design.selection.device_symbol = table.string("device-symbol")?;
        design.selection.sequence = table.string("sequence")?;
        for value in table.get("values").map_or(Ok(Vec::new()), Value::entries)? {
            design = match value.kind() {
                DeValue::Boolean(flag) => design.arg(value.key, flag),
                _ => design.arg(value.key, value.word()?),
            };
        }

        let mut entry = Entry {
            design,
            devices: Vec::new(),
        };
        self.apply(self.top, &mut entry)?;
        self.apply(table, &mut entry)?;
        Ok(entry)
    }

    /// Applies those of the shared keys that `level` has.
    pub fn apply(&self, level: Table<'_>, Entry { design, devices }: &mut Entry) -> Result<()> {
        design.shared = self.options(level, "kernel-flags")?.over(&design.shared);
        let flags = level.list("aiecc-flags", Value::word)?;
        design
            .aiecc_flags
            .extend(rebase_aiecc_flags(&flags, self.folder));
        design.extras.extend(level.list("emit", parsed::<Extra>)?);
        design.allowed.extend(level.list("allow", code)?);
        if let Some(check) = level.get("check") {
            design.check = check.boolean()?;
        }
        if level.get("devices").is_some() {
            *devices = level.list("devices", parsed::<Device>)?;
        }
        Ok(())
    }

    fn kernel(&self, value: Value<'_>) -> Result<Kernel> {
        if !value.kind().is_table() {
            return self.path(value).map(Kernel::new);
        }
        self.kernel_in(value, value.table(&[KERNEL_KEYS])?)
    }

    pub fn kernel_in(&self, value: Value<'_>, table: Table<'_>) -> Result<Kernel> {
        let mut kernel = Kernel::new(self.file(value, table)?);
        kernel.options = self.options(table, "flags")?;
        kernel.object = table.string("object")?;
        kernel.prefix = table.string("prefix")?;
        let renames = table.get("rename").map(Value::entries).transpose()?;
        for new in renames.into_iter().flatten() {
            kernel = kernel.rename(new.key, new.string()?);
        }
        Ok(kernel)
    }

    fn options(&self, table: Table<'_>, flags_key: &str) -> Result<CompileOptions> {
        let mut options = CompileOptions {
            includes: table.list("include", |folder| self.path(folder))?,
            ..CompileOptions::default()
        };
        options.extend(table.list(flags_key, Value::word)?, self.folder);
        let Some(defines) = table.get("defines") else {
            return Ok(options);
        };
        let is_table = defines.kind().is_table();
        let items = match is_table {
            true => defines.entries()?,
            false => defines.items(),
        };
        for item in items {
            let words = match item.kind() {
                _ if !is_table => ["-D".to_owned(), item.string()?],
                DeValue::Boolean(true) => ["-D".to_owned(), item.key.to_owned()],
                DeValue::Boolean(false) => ["-U".to_owned(), item.key.to_owned()],
                _ => ["-D".to_owned(), format!("{}={}", item.key, item.word()?)],
            };
            options.extend(words, self.folder);
            options.validate().map_err(|error| item.blame(&error))?;
        }
        Ok(options)
    }

    fn file(&self, owner: Value<'_>, table: Table<'_>) -> Result<PathBuf> {
        let missing = || {
            let error = owner.error(format!("`{}` lacks the key `file`", owner.key));
            error.help("give the file's path from this folder, as `file = \"...\"`")
        };
        self.path(table.get("file").ok_or_else(missing)?)
    }

    pub fn path(&self, value: Value<'_>) -> Result<PathBuf> {
        match value.string()? {
            path if path.is_empty() => Err(value.error("a path cannot be empty")),
            path => Ok(self.folder.join(path)),
        }
    }
}

fn parsed<T: FromStr<Err = Error>>(value: Value<'_>) -> Result<T> {
    value.string()?.parse().map_err(|error| value.blame(&error))
}

fn code(value: Value<'_>) -> Result<String> {
    parsed::<Code>(value).map(|code| code.name().to_owned())
}
