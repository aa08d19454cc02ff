//! Why a step's product is not in the cache.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::key::{Ingredient, Shown};
use super::manifest::Manifest;
use super::observation::Observation;
use super::store::Shelf;
use super::{Digest, Key};

const MOST_REASONS: usize = 8;

/// What a step of a project was last made from.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LastRun {
    key: Digest,
    ingredients: Vec<Ingredient>,
    product: Option<Digest>,
    veto: Option<String>,
}

impl LastRun {
    pub fn record(key: &Key, product: Option<Digest>, veto: Option<String>) {
        let run = Self {
            key: key.digest(),
            ingredients: key.ingredients.clone(),
            product,
            veto,
        };
        let (store, name) = (key.cache.store(), key.identity());
        let bytes = serde_json::to_vec(&run).expect("it has no maps and no paths");
        if store.get(Shelf::Runs, name).as_ref() != Some(&bytes) {
            store.put(Shelf::Runs, name, &bytes);
        }
    }

    fn of(key: &Key) -> Option<Self> {
        serde_json::from_slice(&key.cache.store().get(Shelf::Runs, key.identity())?).ok()
    }
}

pub(super) fn reasons(key: &Key) -> Vec<String> {
    let store = key.cache.store();
    if store.folder().is_none() {
        return vec!["the cache is turned off".into()];
    }
    let Some(last) = LastRun::of(key) else {
        return vec!["it has not been built here before".into()];
    };
    let mut reasons = differences(&last.ingredients, &key.ingredients);
    if reasons.is_empty() && last.key != key.digest() {
        reasons.push("the order of its inputs, their folders or npu-build itself changed".into());
    }
    // With other folders, the last run's paths would be misread.
    if last.ingredients.len() == key.ingredients.len() {
        let manifest = Manifest::decode(store.get(Shelf::Manifests, last.key));
        let variant = (manifest.0.iter()).find(|it| Some(it.product) == last.product);
        let observations = variant.and_then(|it| it.observations(&key.roots));
        let is_ingredient = |seen: &Observation| matches!(seen, Observation::File(path, _) if key.files.iter().any(|(it, _)| it == path));
        let broken = (observations.iter().flatten())
            .filter(|it| !is_ingredient(it) && !it.holds(&key.cache));
        for reason in broken.map(describe) {
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
    }
    reasons.extend((last.veto).map(|why| format!("the last result was not kept: {why}")));
    if reasons.is_empty() {
        reasons.push("its entry was evicted or damaged".into());
    }
    if reasons.len() > MOST_REASONS {
        let more = reasons.drain(MOST_REASONS - 1..).count();
        reasons.push(format!("{more} more inputs changed"));
    }
    reasons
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
