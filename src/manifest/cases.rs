//! The test cases of npu.toml. Only `npu-build test` reads them, so a faulty one stops no build.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Entry;
use super::harness::Harness;
use super::schema::Reader;
use super::value::{self, Table, Value};
use crate::build::tidied;
use crate::compare::Tolerance;
use crate::diagnostic::{Result, Source};

const CASE_KEYS: &[&str] = &[
    "name",
    "in",
    "expect",
    "reference",
    "scalars",
    "seed",
    "range",
    "ulps",
    "atol",
    "rtol",
    "rel-l2",
    "cosine",
    "timeout",
    "defines",
    "script-args",
    "devices",
    "allow",
];

/// A case under its names. If it is faulty, the others can still run.
#[derive(Debug)]
pub(crate) struct NamedCase {
    /// The design's name, or the kernel's.
    pub subject: String,
    pub name: String,
    pub case: Result<Case>,
}

#[derive(Debug)]
pub(crate) struct Case {
    pub entry: Entry,
    /// These three are by the argument's name.
    pub inputs: Vec<(String, PathBuf)>,
    pub expectations: Vec<(String, PathBuf)>,
    pub scalars: Vec<(String, String)>,
    pub reference: Option<Reference>,
    pub seed: u64,
    pub ranges: Vec<ValueRange>,
    pub tolerance: Tolerance,
    pub timeout: Option<Duration>,
}

/// A Python function that computes the outputs from the inputs.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    pub file: PathBuf,
    pub function: String,
    /// Its keyword arguments: the scalars of a kernel that is tested alone.
    pub constants: serde_json::Map<String, serde_json::Value>,
}

impl Reference {
    /// Reads `FILE:FUNCTION`.
    pub fn parse(text: &str, folder: &Path) -> Option<Self> {
        let (file, function) = text.rsplit_once(':')?;
        (!file.is_empty() && !function.is_empty()).then(|| Self {
            file: folder.join(file),
            function: function.into(),
            constants: serde_json::Map::new(),
        })
    }
}

/// Where random values lie, both ends included.
#[derive(Clone, Debug)]
pub(crate) struct ValueRange {
    /// `None` for every input that has no range of its own.
    pub argument: Option<String>,
    pub ends: [f64; 2],
}

/// Every case of the npu.toml at `path`, in the file's order: the designs', then the kernels'.
pub(crate) fn read_cases(path: &Path) -> Result<Vec<NamedCase>> {
    let folder = path.parent().unwrap_or(Path::new(""));
    parse_cases(&tidied(Source::read(path)?), folder)
}

pub(crate) fn parse_cases(source: &Source, folder: &Path) -> Result<Vec<NamedCase>> {
    let document = value::parse(source)?;
    let reader = Reader::new(Value::root(source, &document), folder)?;
    let mut cases = Vec::new();
    for (key, is_kernel) in [("designs", false), ("kernels", true)] {
        for owner in reader.top.get(key).map_or(Ok(Vec::new()), Value::entries)? {
            let listed = owner.entries()?.into_iter().filter(|it| it.key == "tests");
            let listed: Vec<_> = listed.flat_map(Value::items).collect();
            // Its cases may be under a misspelt key.
            let fault = match is_kernel {
                _ if !listed.is_empty() => None,
                true => Some(owner.error(format!("`{}` has no `tests`", owner.key))),
                false => reader.entry(owner).err(),
            };
            cases.extend(fault.map(|it| NamedCase {
                subject: owner.key.into(),
                name: "tests".into(),
                case: Err(it),
            }));
            for (number, case) in (1..).zip(listed) {
                let mut keys = case.entries().into_iter().flatten();
                let name = keys
                    .find(|it| it.key == "name")
                    .and_then(|it| it.word().ok());
                cases.push(NamedCase {
                    subject: owner.key.into(),
                    name: name.unwrap_or_else(|| format!("{number}")),
                    case: reader.case(owner, case, is_kernel),
                });
            }
        }
    }
    Ok(cases)
}

impl Reader<'_> {
    fn case(&self, owner: Value<'_>, value: Value<'_>, is_kernel: bool) -> Result<Case> {
        let table = value.table(&[CASE_KEYS])?;
        let mut reference = table
            .get("reference")
            .map(|it| self.reference(it))
            .transpose()?;
        let expectations = by_name(table, "expect", |it| self.path(it))?;
        if expectations.is_empty() && reference.is_none() {
            return Err((value.error("this case does not say what is right")).help(
                "give `expect = { OUTPUT = \"FILE\" }`, or `reference = \"FILE.py:FUNCTION\"`",
            ));
        }
        let (mut entry, scalars) = if is_kernel {
            let harness = Harness::read(self, owner, table)?;
            (reference.iter_mut()).for_each(|it| it.constants = harness.constants());
            (harness.entry, Vec::new())
        } else {
            (self.entry(owner)?, by_name(table, "scalars", Value::word)?)
        };
        self.apply(table, &mut entry)?;
        entry.design = entry
            .design
            .script_args(table.list("script-args", Value::word)?);

        let margin = |key| table.get(key).map(non_negative).transpose();
        Ok(Case {
            entry,
            inputs: by_name(table, "in", |it| self.path(it))?,
            expectations,
            scalars,
            reference,
            seed: table.get("seed").map_or(Ok(0), Value::count)?,
            ranges: table.get("range").map_or(Ok(Vec::new()), ranges)?,
            tolerance: Tolerance {
                ulps: table.get("ulps").map(Value::count).transpose()?,
                atol: margin("atol")?,
                rtol: margin("rtol")?,
                relative_l2: margin("rel-l2")?,
                cosine: margin("cosine")?,
            },
            timeout: margin("timeout")?.and_then(|it| Duration::try_from_secs_f64(it).ok()),
        })
    }

    fn reference(&self, value: Value<'_>) -> Result<Reference> {
        let reference = Reference::parse(&value.string()?, self.folder);
        reference.ok_or_else(|| {
            value.mismatch("a Python file and a function, as in \"reference.py:layer\"")
        })
    }
}

fn by_name<'a, T>(
    table: Table<'a>,
    key: &'a str,
    read: impl Fn(Value<'a>) -> Result<T>,
) -> Result<Vec<(String, T)>> {
    let entries = table.get(key).map_or(Ok(Vec::new()), Value::entries)?;
    entries
        .into_iter()
        .map(|it| Ok((it.key.into(), read(it)?)))
        .collect()
}

fn number(value: Value<'_>) -> Result<f64> {
    let number = value.word().ok().and_then(|it| it.parse::<f64>().ok());
    number
        .filter(|it| it.is_finite())
        .ok_or_else(|| value.mismatch("a number"))
}

fn non_negative(value: Value<'_>) -> Result<f64> {
    Some(number(value)?)
        .filter(|&it| it >= 0.0)
        .ok_or_else(|| value.mismatch("a number that is not negative"))
}

/// Reads `[LOW, HIGH]`, or a table of those.
fn ranges(value: Value<'_>) -> Result<Vec<ValueRange>> {
    let range = |argument, value: Value<'_>| match value.items()[..] {
        [low, high] => Ok(ValueRange {
            argument,
            ends: [number(low)?, number(high)?],
        }),
        _ => Err(value.mismatch("the lowest and the highest value, as in [-1, 1]")),
    };
    match value.kind().is_table() {
        true => value
            .entries()?
            .into_iter()
            .map(|it| range(Some(it.key.into()), it))
            .collect(),
        false => Ok(vec![range(None, value)?]),
    }
}
