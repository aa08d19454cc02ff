//! Designs that a project fuses, so that they share a context.

use super::Entry;
use super::value::Value;
use crate::artifact::Artifact;
use crate::diagnostic::{Result, suggestion};

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub name: String,
    /// The names of its designs.
    pub members: Vec<String>,
}

impl Group {
    /// Reads the table `[fuse]`.
    pub(super) fn read_all(table: Value<'_>, entries: &[Entry]) -> Result<Vec<Self>> {
        let mut taken = Vec::new();
        let groups = table.entries()?.into_iter();
        groups
            .map(|it| Self::read(it, entries, &mut taken))
            .collect()
    }

    /// `taken` has the members of all groups so far.
    fn read(list: Value<'_>, entries: &[Entry], taken: &mut Vec<String>) -> Result<Self> {
        let find = |name: &str| entries.iter().find(|it| it.design.name == name);
        if find(list.key).is_some() {
            let error = list.error(format!("`{}` is already the name of a design", list.key));
            return Err(error.help("give the fused designs a name of their own"));
        }
        let (start, mut first) = (taken.len(), None);
        for item in list.items() {
            let name = item.string()?;
            let Some(entry) = find(&name) else {
                let help = suggestion(&name, entries.iter().map(|it| &*it.design.name))
                    .unwrap_or_else(|| format!("declare it as `[designs.{name}]`"));
                return Err(item
                    .error(format!("there is no design `{name}`"))
                    .help(help));
            };
            if taken.contains(&name) {
                let error = item.error(format!("`{name}` is fused twice"));
                return Err(error.help("list a design once: a chain may still run it many times"));
            }
            let first: &Entry = first.get_or_insert(entry);
            if entry.devices != first.devices {
                let message = format!("`{name}` has other devices than `{}`", first.design.name);
                return Err(item.error(message).help("give them the same `devices`"));
            }
            taken.push(name);
        }
        first.ok_or_else(|| list.mismatch("the names of some designs"))?;
        Ok(Self {
            name: list.key.to_owned(),
            members: taken[start..].to_vec(),
        })
    }

    /// Fuses the first of each member's `builds`, then the second, and so on while all have one.
    pub fn fuse<'a>(&self, builds: impl IntoIterator<Item = &'a mut Artifact>) -> Result<()> {
        let mut by_member: Vec<_> = self.members.iter().map(|_| Vec::new()).collect();
        for build in builds {
            if let Some(index) = self.members.iter().position(|it| *it == build.name) {
                by_member[index].push(build);
            }
        }
        for round in 0..by_member.iter().map(Vec::len).min().unwrap_or(0) {
            let members: Vec<_> = by_member.iter().map(|it| it[round].clone()).collect();
            for (builds, fused) in by_member
                .iter_mut()
                .zip(Artifact::fuse(&self.name, &members)?)
            {
                *builds[round] = fused;
            }
        }
        Ok(())
    }
}
