//! Why a step's product is not in the cache.

use std::path::Path;

use super::Digest;
use super::hashed_key::HashedKey;
use super::index::Index;
use super::key::{Ingredient, Shown};
use super::last_run::LastRun;
use super::observation::Observation;
use super::roots::shown;
use super::store::{Bucket, Store};

const MAX_REASONS: usize = 8;

pub(super) fn reasons(step: &HashedKey<'_>) -> Vec<String> {
    let Some(store) = step.key.cache.store() else {
        return vec!["the cache is turned off".into()];
    };
    let last = LastRun::of(step.key);
    let mut reasons = match (&last, invalidated(step, store, step.digest)) {
        // With the same key, only a folder's path can differ, which may be why other files are
        // found.
        (Some(last), Some(invalidated)) if last.key == step.digest && !invalidated.is_empty() => [
            differences(&last.ingredients, &step.ingredients),
            invalidated,
        ]
        .concat(),
        (_, Some(invalidated)) => invalidated,
        (Some(last), None) if last.key != step.digest => since(last, step, store),
        (Some(_), None) => Vec::new(),
        (None, None) => vec!["it has not been built here before".into()],
    };
    let why_not_kept = last.and_then(|last| last.why_not_kept);
    reasons.extend(why_not_kept.map(|why| format!("the last result was not kept: {why}")));
    if reasons.is_empty() {
        reasons.push("its entry was evicted or damaged".into());
    }
    if reasons.len() > MAX_REASONS {
        let more = reasons.drain(MAX_REASONS - 1..).count();
        reasons.push(format!("{more} more inputs changed"));
    }
    reasons
}

/// What has changed since a run that had another key.
fn since(last: &LastRun, step: &HashedKey<'_>, store: &Store) -> Vec<String> {
    let mut reasons = differences(&last.ingredients, &step.ingredients);
    if reasons.is_empty() {
        reasons.push("the order of its inputs, or npu-build itself, changed".into());
    }
    // Stored paths refer to folders by position, so they are usable only if none came or went.
    if last.ingredients.len() == step.ingredients.len() {
        let mut more = invalidated(step, store, last.key).unwrap_or_default();
        more.retain(|reason| !reasons.contains(reason));
        reasons.extend(more);
    }
    reasons
}

/// The changes that invalidate the index's closest entry, or `None` if it has no entries.
fn invalidated(step: &HashedKey<'_>, store: &Store, index: Digest) -> Option<Vec<String>> {
    let index = Index::decode(store.get(Bucket::Indexes, index));
    let describe_invalidated = |(_, observations): (_, Vec<Observation>)| {
        let invalidated = observations.iter().filter(|it| !it.holds(&step.key.cache));
        invalidated.map(Observation::describe_change).collect()
    };
    (index.entries(&step.key.roots).map(describe_invalidated)).min_by_key(Vec::len)
}

fn differences(before: &[Ingredient], now: &[Ingredient]) -> Vec<String> {
    if let Some(reason) = now.iter().find_map(|new| changed_choice(before, new)) {
        return vec![reason];
    }
    let mut gone: Vec<_> = before.iter().collect();
    let mut take = |matches: &dyn Fn(&Ingredient) -> bool| {
        let index = gone.iter().position(|old| matches(old))?;
        Some(gone.remove(index))
    };
    let changed: Vec<_> = (now.iter())
        .filter(|&new| take(&|old| old == new).is_none())
        .collect();
    let mut reasons: Vec<_> = (changed.into_iter())
        .map(|new| match take(&|old| old.name == new.name) {
            Some(old) => difference(old, new),
            None => format!("{} was added", title(new)),
        })
        .collect();
    reasons.extend(gone.iter().map(|old| format!("{} was removed", title(old))));
    reasons
}

fn changed_choice(before: &[Ingredient], new: &Ingredient) -> Option<String> {
    let old = before.iter().find(|old| old.name == new.name)?;
    match (&old.shown, &new.shown) {
        (Shown::Choice(was), Shown::Choice(is)) if was != is => {
            Some(format!("{} changed from {was} to {is}", new.name))
        }
        _ => None,
    }
}

fn difference(old: &Ingredient, new: &Ingredient) -> String {
    let name = &new.name;
    match (&old.shown, &new.shown) {
        (Shown::Text(old), Shown::Text(new)) | (Shown::File(old), Shown::File(new))
            if old != new =>
        {
            format!("{name} changed from `{old}` to `{new}`")
        }
        (Shown::Folder(old, _), Shown::Folder(new, exists)) => {
            let (before, now) = (shown(Path::new(old)), shown(Path::new(new)));
            match (before == now, exists) {
                (false, _) => format!("{name} changed from `{before}` to `{now}`"),
                (true, true) => format!("{name}, `{now}`, is new"),
                (true, false) => format!("{name}, `{now}`, is gone"),
            }
        }
        (Shown::List(old), Shown::List(new)) => match (only_in(old, new), only_in(new, old)) {
            (Some(old), Some(new)) => format!("{name} changed from {old} to {new}"),
            (Some(old), None) => format!("{name} lost {old}"),
            (None, Some(new)) => format!("{name} gained {new}"),
            (None, None) => format!("{name} changed in order"),
        },
        _ => format!("{} changed", title(new)),
    }
}

fn only_in(these: &[String], those: &[String]) -> Option<String> {
    let items = these.iter().filter(|item| !those.contains(item));
    let items: Vec<_> = items.map(|item| format!("`{item}`")).collect();
    (!items.is_empty()).then(|| items.join(", "))
}

fn title(ingredient: &Ingredient) -> String {
    let name = &ingredient.name;
    match &ingredient.shown {
        Shown::File(file) if !name.contains(file) => format!("{name} `{file}`"),
        Shown::Folder(path, _) => format!("{name}, `{}`,", shown(Path::new(path))),
        _ => name.clone(),
    }
}
