//! The releases of mlir-aie that are known, with the Peano that goes with each.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::find::Installation;
use super::toolset::Tools;
use crate::diagnostic::{Code, Diagnostic};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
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

impl Tools {
    /// Whether aiecc is known to make a task wait for room in its queue. With no aiecc, the answer is
    /// for the release that `setup` installs.
    pub fn guards_queues(&self) -> bool {
        match self.installation() {
            Ok(found) if found.aiecc.is_some() => {
                let release = found.mlir_aie.as_ref().and_then(|it| it.release());
                release.is_some_and(|it| is_at_least(it, [1, 4, 4]))
            }
            _ => true,
        }
    }
}

/// A version such as `1.4.4.dev7` comes before its release.
fn is_at_least(version: &str, release: [u32; 3]) -> bool {
    let numbers: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
    numbers[..] > release[..] || numbers == release && !version.contains("dev")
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
