//! aiecc's command lines. No release prints its number, so each flag is chosen from `--help`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Product;

/// The file in which aiecc leaves the design as it has placed it.
pub(crate) const PLACED_DESIGN: &str = "input_with_addresses.mlir";

/// The flags that an aiecc lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommandLine {
    flags: BTreeSet<String>,
    /// Whether `--unified` compiles all cores as one object, which is slower than without it.
    unifies_objects: bool,
}

impl CommandLine {
    pub fn from_help(help: &str) -> Self {
        let words = help.split(|c: char| !(c.is_ascii_alphanumeric() || c == '-'));
        let flags = words.filter(|word| word.starts_with("--"));
        Self {
            flags: flags.map(str::to_owned).collect(),
            unifies_objects: help.contains("one shared object"),
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(flag)
    }

    /// Whether outputs are asked for with `--get-*`, which not every `--help` lists.
    fn has_get_flags(&self) -> bool {
        !self.has("--aie-generate-xclbin")
    }

    /// The flags that choose Peano, and turn off what is not wanted.
    pub fn switches(&self, products: &[Product]) -> Vec<&'static str> {
        let mut wanted = vec!["--no-progress", "--no-compile-host"];
        if self.has("--no-xchesscc") {
            wanted.extend(["--no-xchesscc", "--no-xbridge"]);
        }
        if !self.has_get_flags() && !products.iter().any(|product| product.holds_cores()) {
            wanted.push("--no-compile");
        }
        if self.has_get_flags() && !self.unifies_objects {
            // Lowers the design once, and not once for each core.
            wanted.push("--unified");
        }
        wanted.retain(|flag| self.has(flag));
        wanted
    }

    /// The flag that asks for a product, if this aiecc has one.
    pub fn selector(&self, product: Product) -> Option<&'static str> {
        let (old, new) = match product {
            Product::Instructions => ("--aie-generate-npu-insts", "--get-npu-insts"),
            Product::Pdi => ("--aie-generate-pdi", "--get-pdi"),
            Product::InstructionsElf => ("--aie-generate-elf", "--get-elf"),
            Product::FullElf => ("--generate-full-elf", "--get-full-elf"),
            Product::PlacedDesign => ("", "--get-input-with-addresses"),
            Product::LoweredDesign => {
                return Some("--get-input-with-symbols").filter(|it| self.has(it));
            }
        };
        if self.has_get_flags() {
            Some(new)
        } else {
            Some(old).filter(|old| self.has(old))
        }
    }
}

impl Product {
    pub(super) fn holds_cores(self) -> bool {
        matches!(self, Self::Pdi | Self::FullElf)
    }

    /// Whether it is MLIR, which not every aiecc gives.
    pub fn is_design(self) -> bool {
        matches!(self, Self::PlacedDesign | Self::LoweredDesign)
    }

    pub fn description(self) -> &'static str {
        self.naming().2
    }

    /// The flag that names its file, the name that we give it, and what people call it.
    pub(super) fn naming(self) -> (Option<&'static str>, &'static str, &'static str) {
        match self {
            Self::Instructions => (Some("--npu-insts-name="), "insts.bin", "instructions"),
            Self::Pdi => (Some("--pdi-name="), "final.pdi", "PDI"),
            Self::InstructionsElf => (Some("--elf-name="), "insts.elf", "instruction ELF"),
            Self::FullElf => (Some("--full-elf-name="), "full.elf", "full ELF"),
            Self::PlacedDesign => (None, PLACED_DESIGN, "placed design"),
            Self::LoweredDesign => (None, "input_with_symbols.mlir", "lowered design"),
        }
    }
}
