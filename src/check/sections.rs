//! Which sections of an object refer to which. Each function and each static has its own.

use std::collections::{BTreeSet, HashMap};

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

#[derive(Debug, Default)]
pub(super) struct Sections {
    /// Of the global symbols.
    defined: HashMap<String, SectionIndex>,
    targets: HashMap<SectionIndex, Vec<SectionIndex>>,
    /// The symbols that another object must define.
    imports: HashMap<SectionIndex, BTreeSet<String>>,
}

/// The frames that a call can reach.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Depth {
    pub largest_frame: u64,
    /// Of the deepest chain of calls.
    pub sum: u64,
}

impl Sections {
    pub fn of(file: &object::File<'_>) -> Self {
        let mut sections = Self::default();
        for section in file.sections() {
            if section.name().is_ok_and(|it| it.starts_with(".debug")) {
                continue;
            }
            let symbols = section.relocations().filter_map(|it| match it.1.target() {
                RelocationTarget::Symbol(symbol) => file.symbol_by_index(symbol).ok(),
                _ => None,
            });
            let from = section.index();
            for symbol in symbols {
                match (symbol.section_index(), symbol.name()) {
                    (Some(to), _) => sections.targets.entry(from).or_default().push(to),
                    (None, Ok(name)) => {
                        sections
                            .imports
                            .entry(from)
                            .or_default()
                            .insert(name.into());
                    }
                    (None, Err(_)) => {}
                }
            }
        }
        let globals = file.symbols().filter(ObjectSymbol::is_global);
        (sections.defined)
            .extend(globals.filter_map(|it| Some((it.name().ok()?.into(), it.section_index()?))));
        sections
    }

    pub fn defining(&self, symbol: &str) -> Option<SectionIndex> {
        self.defined.get(symbol).copied()
    }

    pub fn targets(&self, section: SectionIndex) -> &[SectionIndex] {
        self.targets.get(&section).map_or(&[], Vec::as_slice)
    }

    pub fn imports(&self, section: SectionIndex) -> impl Iterator<Item = &str> {
        let names = self.imports.get(&section).into_iter().flatten();
        names.map(String::as_str)
    }

    /// `frames` has an entry for each section that is a function.
    pub fn depth(&self, function: SectionIndex, frames: &HashMap<SectionIndex, u64>) -> Depth {
        self.depth_from(function, frames, &mut HashMap::new())
    }

    fn depth_from(
        &self,
        function: SectionIndex,
        frames: &HashMap<SectionIndex, u64>,
        known: &mut HashMap<SectionIndex, Depth>,
    ) -> Depth {
        let Some(&own) = frames.get(&function) else {
            return Depth::default();
        };
        if let Some(&depth) = known.get(&function) {
            return depth;
        }
        // Recursion counts once.
        known.insert(function, Depth::default());
        let (mut largest_frame, mut below) = (own, 0);
        for &callee in self.targets(function) {
            let depth = self.depth_from(callee, frames, known);
            largest_frame = largest_frame.max(depth.largest_frame);
            below = below.max(depth.sum);
        }
        let depth = Depth {
            largest_frame,
            sum: own.saturating_add(below),
        };
        known.insert(function, depth);
        depth
    }
}
