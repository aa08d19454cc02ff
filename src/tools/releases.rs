//! The releases of mlir-aie that are known, with the Peano that goes with each.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::find::Installation;
use crate::diagnostic::{Code, Diagnostic};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Pins {
    pub default: String,
    /// Followed by a release's number.
    pub mlir_aie_page: String,
    pub peano_page: String,
    /// Peano's version, by mlir-aie's.
    pub peano: BTreeMap<String, String>,
    /// What is wrong, by mlir-aie's version.
    pub faulty: BTreeMap<String, String>,
}

impl Pins {
    pub fn load() -> Self {
        toml::from_str(include_str!("../../toolchain/pins.toml")).expect("the tests read this file")
    }
}

/// Warns of a faulty release, or of a Peano from another major version of LLVM than the pinned one.
pub(super) fn warnings(installation: &Installation) -> Vec<Diagnostic> {
    let packages = [&installation.mlir_aie, &installation.peano];
    let [mlir_aie, peano] = packages.map(|it| it.as_ref()?.release());
    let Some(release) = mlir_aie else {
        return Vec::new();
    };
    let pins = Pins::load();
    let remedy = format!(
        "`npu-build setup` installs {}, with its Peano",
        pins.default
    );
    let faulty = pins.faulty.get(release).map(|fault| {
        Diagnostic::warning(format!("mlir-aie {release} is reported to {fault}"))
            .coded(Code::FaultyRelease)
    });
    let mismatched = peano
        .zip(pins.peano.get(release))
        .and_then(|(found, pinned)| {
            (found.split('.').next() != pinned.split('.').next()).then(|| {
                let message = format!("mlir-aie {release} goes with Peano {pinned}, not {found}");
                Diagnostic::warning(message).coded(Code::PeanoMismatch)
            })
        });
    let warnings = faulty.into_iter().chain(mismatched);
    warnings.map(|warning| warning.help(&remedy)).collect()
}
