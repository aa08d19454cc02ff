//! Has the linker leave a gap on either side of each static, for the simulator to forbid.
//!
//! The compilers pad a static only behind, and not at all if it is in a template or an inline
//! function, or is aligned to more than 64 bytes.

use std::collections::BTreeSet;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

/// A library's sections with this in their names hold only statics and gaps.
pub(crate) const SECTIONS_WITH_GAPS: &str = ".npu_sim_statics";
const GAP_BYTES: usize = 1024;
const KINDS: [&str; 3] = [".rodata", ".data", ".bss"];

/// A linker script that adds to the usual one. `is_ours` tells the simulator's own symbols.
pub(super) fn script<'a>(
    objects: impl Iterator<Item = &'a [u8]>,
    is_ours: fn(&str) -> bool,
) -> String {
    let files = objects.filter_map(|it| object::File::parse(it).ok());
    let mut sections = BTreeSet::new();
    for file in files {
        let statics = file.symbols().filter(|it| it.kind() == SymbolKind::Data);
        sections.extend(statics.filter_map(|symbol| {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let (section, name) = (section.name().ok()?, symbol.name().ok()?);
            let kind = section.strip_suffix(name)?.strip_suffix('.')?;
            let is_plain = name
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"_.".contains(&it));
            (is_plain && !is_ours(name))
                .then_some((KINDS.into_iter().find(|&it| it == kind)?, section))
        }));
    }
    let gap = format!(". += {GAP_BYTES};");
    let output = |kind| {
        let inputs = sections.iter().filter(|it| it.0 == kind);
        let inputs: String = inputs.map(|it| format!(" *({}) {gap}", it.1)).collect();
        (!inputs.is_empty()).then(|| {
            format!("SECTIONS {{ {SECTIONS_WITH_GAPS}{kind} : {{ {gap}{inputs} }} }} INSERT AFTER {kind};\n")
        })
    };
    KINDS.into_iter().filter_map(output).collect()
}
