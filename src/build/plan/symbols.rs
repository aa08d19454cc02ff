//! The global symbols of a compiled kernel, whichever compiler made it.

use std::collections::BTreeSet;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Symbols {
    pub defined: BTreeSet<String>,
    pub undefined: BTreeSet<String>,
    /// Some could not be read, as in bitcode, so the file may define anything.
    pub incomplete: bool,
}

impl Symbols {
    /// Reads an ELF object, an archive of them, or LLVM IR as text.
    pub fn of(bytes: &[u8]) -> Self {
        let mut symbols = Self::default();
        let read = if let Ok(archive) = ArchiveFile::parse(bytes) {
            let mut members = archive.members();
            members.try_for_each(|member| symbols.add_object(member.ok()?.data(bytes).ok()?))
        } else {
            symbols.add_object(bytes).or_else(|| symbols.add_ir(bytes))
        };
        symbols.incomplete = read.is_none();
        symbols.undefined = &symbols.undefined - &symbols.defined;
        symbols
    }

    fn add_object(&mut self, bytes: &[u8]) -> Option<()> {
        let file = object::File::parse(bytes).ok()?;
        for symbol in file.symbols().filter(ObjectSymbol::is_global) {
            self.add(symbol.name().ok()?, !symbol.is_undefined());
        }
        Some(())
    }

    fn add_ir(&mut self, bytes: &[u8]) -> Option<()> {
        for line in str::from_utf8(bytes).ok()?.lines() {
            let Some((head, rest)) = line.split_once('@') else {
                continue;
            };
            let mut words = head.split_whitespace();
            let keyword = words.next();
            if matches!(keyword, Some("define" | "declare"))
                && !matches!(words.next(), Some("internal" | "private"))
            {
                let name = rest.split('(').next()?.trim_matches('"');
                self.add(name, keyword == Some("define"));
            }
        }
        (!self.defined.is_empty()).then_some(())
    }

    fn add(&mut self, name: &str, defined: bool) {
        let set = if defined {
            &mut self.defined
        } else {
            &mut self.undefined
        };
        set.insert(name.to_owned());
    }
}
