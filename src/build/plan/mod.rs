//! Decides which kernels, under which symbol names, make each file that a design links.
//!
//! Every kernel is compiled first, by Peano or by the host's compiler. The plan follows from the
//! files' names and symbols alone, so it is the same for both.

mod errors;
mod symbols;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Kernel;
use crate::design::{Link, Outline};
use crate::diagnostic::{Diagnostic, Result, Source};

pub(crate) use symbols::Symbols;

#[derive(Debug)]
pub(crate) struct Plan {
    /// What each of [`Outline::links`] is made of. Nothing, if no core needs it.
    pub links: Vec<Vec<Member>>,
}

/// A kernel's part in one link. A kernel may be a member of several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    /// An index into the kernels.
    pub kernel: usize,
    /// From a symbol's name in the source to its name in the design, where they differ.
    pub renames: BTreeMap<String, String>,
}

impl Member {
    /// The source's name for what the design calls `symbol`.
    pub fn source_name<'a>(&'a self, symbol: &'a str) -> &'a str {
        let renamed = self.renames.iter().find(|&(_, new)| new == symbol);
        renamed.map_or(symbol, |(old, _)| old)
    }
}

/// Makes a [`Plan`].
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub source: &'a Source,
    pub outline: &'a Outline,
    pub kernels: &'a [Kernel],
    /// The symbols of each compiled kernel.
    pub symbols: &'a [Symbols],
}

impl Planner<'_> {
    pub fn plan(self) -> Result<Plan> {
        let plan = self.draft()?;
        let mut links = self.outline.links.iter().zip(&plan.links);
        match links.find(|(link, members)| members.is_empty() && !link.symbols.is_empty()) {
            Some((link, _)) => Err(self.missing_kernel(link)),
            None => Ok(plan),
        }
    }

    /// A plan in which a link that is needed may still have no member.
    pub fn draft(self) -> Result<Plan> {
        let links = self.outline.links.iter().map(|link| self.members(link));
        let mut plan = Plan {
            links: links.collect::<Result<_>>()?,
        };
        self.refuse_one_source_twice(&plan)?;
        for members in &mut plan.links {
            self.add_helpers(members);
        }
        self.assign_leftovers(&mut plan);
        Ok(plan)
    }

    /// Errors for functions that are certainly undefined, and warnings for unused kernels.
    pub fn findings(self, plan: &Plan) -> Vec<Diagnostic> {
        let members = || plan.links.iter().flatten();
        let is_defined = |symbol: &str| {
            members().any(|it| self.symbols[it.kernel].incomplete || self.defines(it, symbol))
        };
        let cores = self.outline.cores.iter();
        let called: BTreeSet<usize> = cores.flat_map(|core| core.calls.clone()).collect();
        // A function with no `link_with` of its own may come from the C library.
        let undefined = called
            .into_iter()
            .map(|index| &self.outline.functions[index])
            .filter(|function| function.link_with.is_some() && !is_defined(&function.symbol))
            .map(|function| self.undefined(function));
        let unused_kernels = self
            .unused_kernels(plan)
            .into_iter()
            .map(|it| self.unused(it));
        undefined.chain(unused_kernels).collect()
    }

    /// The member of `plan` that defines what the design calls `symbol`, among `links`.
    pub fn definer<'p>(self, plan: &'p Plan, links: &[usize], symbol: &str) -> Option<&'p Member> {
        let mut members = links.iter().flat_map(|&link| &plan.links[link]);
        members.find(|member| self.defines(member, symbol))
    }

    fn members(self, link: &Link) -> Result<Vec<Member>> {
        let all = 0..self.kernels.len();
        let assigned = |&kernel: &usize| self.kernels[kernel].object.is_some();
        let (assigned, unassigned): (Vec<_>, Vec<_>) = all.partition(assigned);
        let named = |kernels: &[usize]| -> Vec<usize> {
            let named = |&kernel: &usize| is_named_for(&self.kernels[kernel], link);
            kernels.iter().copied().filter(named).collect()
        };
        let same_stem = named(&unassigned);
        let mut chosen = named(&assigned);
        if chosen.is_empty() && same_stem.len() == 1 {
            chosen.clone_from(&same_stem);
        }
        let mut members: Vec<_> = chosen.iter().map(|&it| self.member(it, link)).collect();

        let candidates: Vec<_> = unassigned.iter().map(|&it| self.member(it, link)).collect();
        for symbol in &link.symbols {
            if members.iter().any(|member| self.defines(member, symbol)) {
                continue;
            }
            let definers = candidates.iter().filter(|it| self.defines(it, symbol));
            let mut definers: Vec<_> = definers.collect();
            if definers.iter().any(|it| same_stem.contains(&it.kernel)) {
                definers.retain(|it| same_stem.contains(&it.kernel));
            }
            match definers[..] {
                [] => {}
                [only] => members.push(only.clone()),
                _ => return Err(self.several_definers(link, symbol, &definers)),
            }
        }
        Ok(members)
    }

    /// `kernel` as a member of `link`, with the user's renames or else IRON's generated prefix.
    fn member(self, kernel: usize, link: &Link) -> Member {
        let (given, defined) = (&self.kernels[kernel], &self.symbols[kernel].defined);
        let mut renames = given.renames.clone();
        let mut wanted = link.symbols.iter().filter(|it| !defined.contains(*it));
        let inferred = || wanted.find_map(|symbol| generated_prefix(symbol, defined));
        if let Some(prefix) = given.prefix.as_deref().or_else(inferred) {
            for name in defined.iter().filter(|it| !link.symbols.contains(it)) {
                let prefixed = || format!("{prefix}{name}");
                renames.entry(name.clone()).or_insert_with(prefixed);
            }
        }
        Member { kernel, renames }
    }

    fn defines(self, member: &Member, symbol: &str) -> bool {
        let name = member.source_name(symbol);
        self.symbols[member.kernel].defined.contains(name)
            && member.renames.get(name).is_none_or(|new| new == symbol)
    }

    /// Two files that take one function from one source must have been compiled with different
    /// macros. Using one object for both would silently give wrong numbers.
    fn refuse_one_source_twice(self, plan: &Plan) -> Result<()> {
        let mut first_use: BTreeMap<(usize, &str), &Link> = BTreeMap::new();
        for (link, members) in self.outline.links.iter().zip(&plan.links) {
            for (member, symbol) in members
                .iter()
                .flat_map(|member| link.symbols.iter().map(move |symbol| (member, symbol)))
                .filter(|(member, symbol)| self.defines(member, symbol))
            {
                let (kernel, name) = (member.kernel, member.source_name(symbol));
                let first = *first_use.entry((kernel, name)).or_insert(link);
                if first.file != link.file && self.kernels[kernel].object.is_none() {
                    return Err(self.one_source_twice(kernel, name, [first, link]));
                }
            }
        }
        Ok(())
    }

    /// Adds the kernels that define what the members use, such as a file of look-up tables.
    fn add_helpers(self, members: &mut Vec<Member>) {
        let mut next = 0;
        while let Some(user) = members.get(next).map(|member| member.kernel) {
            next += 1;
            for symbol in &self.symbols[user].undefined {
                let helps = |&kernel: &usize| {
                    let plain = &self.kernels[kernel];
                    plain.object.is_none()
                        && plain.prefix.is_none()
                        && !plain.renames.contains_key(symbol)
                        && self.symbols[kernel].defined.contains(symbol)
                };
                let helpers: Vec<_> = (0..self.kernels.len()).filter(helps).collect();
                if let [kernel] = helpers[..]
                    && !members.iter().any(|member| member.kernel == kernel)
                {
                    let renames = self.kernels[kernel].renames.clone();
                    members.push(Member { kernel, renames });
                }
            }
        }
    }

    /// If exactly one linked file has no kernel and symbols cannot decide, gives it the unused
    /// kernels.
    fn assign_leftovers(self, plan: &mut Plan) {
        let cores = self.outline.cores.iter();
        let wanted = cores.flat_map(|core| core.links.clone());
        let empty: BTreeSet<usize> = wanted.filter(|&it| plan.links[it].is_empty()).collect();
        let (Some(&index), 1) = (empty.first(), empty.len()) else {
            return;
        };
        let link = &self.outline.links[index];
        let may_serve = |&kernel: &usize| {
            self.kernels[kernel].object.is_none()
                && (link.symbols.is_empty() || self.symbols[kernel].incomplete)
        };
        let unused_kernels = self.unused_kernels(plan).into_iter().filter(may_serve);
        plan.links[index] = unused_kernels
            .map(|kernel| self.member(kernel, link))
            .collect();
    }

    fn unused_kernels(self, plan: &Plan) -> Vec<usize> {
        let used: BTreeSet<_> = plan.links.iter().flatten().map(|it| it.kernel).collect();
        let all = 0..self.kernels.len();
        all.filter(|kernel| !used.contains(kernel)).collect()
    }
}

/// Whether `kernel` was given `link`'s name, or else shares its stem: `k.cc` for `k.o` or `k.cc.o`.
pub(crate) fn is_named_for(kernel: &Kernel, link: &Link) -> bool {
    let file = Path::new(&link.file);
    match &kernel.object {
        Some(object) => *object == link.file || file.file_name() == Some(object.as_ref()),
        None => [kernel.path.file_stem(), kernel.path.file_name()].contains(&file.file_stem()),
    }
}

/// The prefix of `symbol`, if the rest is in `defined` and IRON could have generated it from
/// digests and operator numbers, as in `op1_35ea8e55_`.
fn generated_prefix<'s>(symbol: &'s str, defined: &BTreeSet<String>) -> Option<&'s str> {
    let is_generated = |part: &&str| {
        let part = part.trim_end_matches('_');
        let number = part.strip_prefix("op").filter(|number| !number.is_empty());
        number.is_some_and(|number| number.bytes().all(|it| it.is_ascii_digit()))
            || part.len() >= 8 && part.bytes().all(|it| it.is_ascii_hexdigit())
    };
    let mut length = 0;
    for part in symbol.split_inclusive('_').take_while(is_generated) {
        length += part.len();
        if defined.contains(&symbol[length..]) {
            return Some(&symbol[..length]);
        }
    }
    None
}
