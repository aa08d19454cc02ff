//! Why a step's product is not in the cache.

use std::path::Path;

use super::key::{Ingredient, Shown};
use super::last_run::LastRun;
use super::manifest::Manifest;
use super::observation::Observation;
use super::store::{Shelf, Store};
use super::{Digest, Key};

const MOST_REASONS: usize = 8;

pub(super) fn reasons(key: &Key) -> Vec<String> {
    let Some(store) = key.cache.store() else {
        return vec!["the cache is turned off".into()];
    };
    let last = LastRun::of(key);
    let mut reasons = match (broken(key, store, key.digest()), &last) {
        (Some(broken), _) => broken,
        (None, Some(last)) if last.key != key.digest() => since(last, key, store),
        (None, Some(_)) => Vec::new(),
        (None, None) => vec!["it has not been built here before".into()],
    };
    let veto = last.and_then(|last| last.veto);
    reasons.extend(veto.map(|why| format!("the last result was not kept: {why}")));
    if reasons.is_empty() {
        reasons.push("its entry was evicted or damaged".into());
    }
    if reasons.len() > MOST_REASONS {
        let more = reasons.drain(MOST_REASONS - 1..).count();
        reasons.push(format!("{more} more inputs changed"));
    }
    reasons
}

/// What has changed since a run that had another key.
fn since(last: &LastRun, key: &Key, store: &Store) -> Vec<String> {
    let mut reasons = differences(&last.ingredients, &key.ingredients);
    if reasons.is_empty() {
        reasons.push("the order of its inputs, their folders or npu-build itself changed".into());
    }
    // With other folders, the last run's paths would be misread.
    if last.ingredients.len() == key.ingredients.len() {
        let mut more = broken(key, store, last.key).unwrap_or_default();
        more.retain(|reason| !reasons.contains(reason));
        reasons.extend(more);
    }
    reasons
}

/// What no longer holds of the variant in this manifest that comes nearest.
fn broken(key: &Key, store: &Store, manifest: Digest) -> Option<Vec<String>> {
    let is_ingredient = |seen: &Observation| key.files.iter().any(|it| Some(&it.0) == seen.path());
    (Manifest::decode(store.get(Shelf::Manifests, manifest)).variants(&key.roots))
        .map(|(_, observations)| {
            (observations.iter())
                .filter(|it| !is_ingredient(it) && !it.holds(&key.cache))
                .map(describe)
                .collect()
        })
        .min_by_key(Vec::len)
}

fn differences(before: &[Ingredient], now: &[Ingredient]) -> Vec<String> {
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

fn difference(old: &Ingredient, new: &Ingredient) -> String {
    let name = &new.name;
    match (&old.shown, &new.shown) {
        (Shown::Text(old), Shown::Text(new)) | (Shown::File(old), Shown::File(new))
            if old != new =>
        {
            format!("{name} changed from `{old}` to `{new}`")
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

fn title(Ingredient { name, shown, .. }: &Ingredient) -> String {
    match shown {
        Shown::File(file) if !name.contains(file) => format!("{name} `{file}`"),
        _ => name.clone(),
    }
}

fn describe(broken: &Observation) -> String {
    match broken {
        Observation::File(path, _) if path.exists() => format!("`{}` changed", shown(path)),
        Observation::File(path, _) | Observation::Present(path) => {
            format!("`{}` is gone", shown(path))
        }
        Observation::NoFile(path) | Observation::NoFolder(path) => {
            format!("`{}` is new, where a file was looked for", shown(path))
        }
        Observation::Listing(path, _) => format!("the files in `{}` changed", shown(path)),
        Observation::Location(_, old) => format!("the path `{}` was built in", old.display()),
        Observation::Variable(name, _) => format!("the variable `{name}` changed"),
    }
}

/// From the working directory, if it is below that.
pub(super) fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path);
    path.display().to_string()
}
