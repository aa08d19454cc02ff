//! Files the source of an object in the cache, and finds it again when a design links that object.

use std::collections::BTreeMap;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use serde::{Deserialize, Serialize};

use crate::artifact::{FiledKernel, Headers};
use crate::build::Toolchain;
use crate::os::Digest;

#[derive(Debug, Serialize, Deserialize)]
struct FiledObject {
    kernel: FiledKernel,
    headers: Headers,
    /// As they were compiled.
    symbols: Symbols,
}

/// The section and the address of each global symbol that an object defines.
type Symbols = BTreeMap<String, (String, u64)>;

impl Toolchain {
    pub(super) fn file_object(&self, object: &[u8], kernel: FiledKernel, headers: Headers) {
        if let Some((question, symbols)) = identify(object) {
            let filed = FiledObject {
                kernel,
                headers,
                symbols,
            };
            let json = serde_json::to_vec(&filed).expect("it has only string keys");
            self.cache.remember(&question, &json);
        }
    }

    /// The sources of an object or an archive, unless some part of it was compiled elsewhere.
    pub(super) fn sources_of(&self, bytes: &[u8]) -> Option<Vec<(FiledKernel, Headers)>> {
        let sources = |object: &[u8]| {
            let (question, now) = identify(object)?;
            let mut filed: FiledObject =
                serde_json::from_slice(&self.cache.recall(&question)?).ok()?;
            for (old, place) in filed.symbols.iter().filter(|it| !now.contains_key(it.0)) {
                let mut new = now.iter().filter(|it| !filed.symbols.contains_key(it.0));
                let new = new.find(|it| it.1 == place).map(|it| it.0.clone());
                filed.kernel.renames.extend(new.map(|it| (old.clone(), it)));
            }
            Some((filed.kernel, filed.headers))
        };
        match ArchiveFile::parse(bytes) {
            Ok(archive) => (archive
                .members()
                .map(|it| sources(it.ok()?.data(bytes).ok()?)))
            .collect(),
            Err(_) => Some(vec![sources(bytes)?]),
        }
    }
}

/// The question that an object is filed under, and its symbols. The question goes by the code and
/// the data, so it stays the same when `objcopy` renames what the object defines.
fn identify(bytes: &[u8]) -> Option<(String, Symbols)> {
    let file = object::File::parse(bytes).ok()?;
    let place = |symbol: &object::Symbol<'_, '_>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        Some((section.name().ok()?.to_owned(), symbol.address()))
    };
    let mut sections = Vec::new();
    for section in file.sections() {
        use SectionKind::*;
        let (Text | Data | ReadOnlyData | ReadOnlyDataWithRel | ReadOnlyString | OtherString) =
            section.kind()
        else {
            continue;
        };
        let mut references = String::new();
        for (offset, relocation) in section.relocations() {
            if let RelocationTarget::Symbol(index) = relocation.target() {
                let symbol = file.symbol_by_index(index).ok()?;
                let target = place(&symbol).ok_or(symbol.name().ok());
                references += &format!("{offset} {target:?} {}\n", relocation.addend());
            }
        }
        let (name, data) = (section.name_bytes().ok()?, section.data().ok()?);
        sections.push(Digest::of_parts([name, data, references.as_bytes()]));
    }
    sections.sort();
    let globals = file.symbols().filter(ObjectSymbol::is_global);
    let symbols = globals.filter_map(|it| Some((it.name().ok()?.to_owned(), place(&it)?)));
    let question = format!("the source of the object {}", Digest::of_parts(sections));
    Some((question, symbols.collect()))
}
