//! The files that aiecc can be asked for.

use std::fmt::Debug;
use std::{fs, path};

use super::Aiecc;
use super::design::{Design, regex};
use crate::failure::{Result, fail};
use crate::peano::elf::Architecture;
use crate::release::Driver;
use crate::salt::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Xclbin,
    Insts,
    Pdi,
    Elf,
    FullElf,
}

impl Product {
    pub const ALL: [Self; 5] = [
        Self::Xclbin,
        Self::Insts,
        Self::Pdi,
        Self::Elf,
        Self::FullElf,
    ];

    /// The flag that asks for it.
    pub fn selector(self, driver: Driver) -> &'static str {
        let (old, new) = match self {
            Self::Xclbin => ("--aie-generate-xclbin", "--get-xclbin"),
            Self::Insts => ("--aie-generate-npu-insts", "--get-npu-insts"),
            Self::Pdi => ("--aie-generate-pdi", "--get-pdi"),
            Self::Elf => ("--aie-generate-elf", "--get-elf"),
            Self::FullElf => ("--generate-full-elf", "--get-full-elf"),
        };
        if driver == Driver::Graph { new } else { old }
    }

    pub fn naming_flag(self) -> &'static str {
        match self {
            Self::Xclbin => "--xclbin-name",
            Self::Insts => "--npu-insts-name",
            Self::Pdi => "--pdi-name",
            Self::Elf => "--elf-name",
            Self::FullElf => "--full-elf-name",
        }
    }
}

impl Aiecc<'_> {
    pub(super) fn write(&self, product: Product, design: &Design, linked: &[Vec<u8>]) -> Result {
        match product {
            Product::Insts if !design.has_sequence() => return Ok(()),
            // There is no `xclbinutil`. This driver leaves the xclbin out, and reports success.
            Product::Xclbin if self.driver == Driver::Native => return Ok(()),
            Product::Xclbin => return Err(self.missing("xclbinutil")),
            _ => {}
        }
        if matches!(product, Product::Pdi | Product::FullElf) {
            self.need_a_path_that_bootgen_can_parse()?;
        }
        let Some(path) = self.flags.value(product.naming_flag()) else {
            fail!("doubles: expected {}", product.naming_flag());
        };
        let path = match (product, self.driver) {
            (Product::Pdi, Driver::Native) => {
                format!("{}/{path}", self.flags.work_folder().display())
            }
            _ => path.to_owned(),
        };
        Ok(fs::write(path, self.contents(product, design, linked))?)
    }

    fn need_a_path_that_bootgen_can_parse(&self) -> Result {
        let folder = path::absolute(self.flags.work_folder())?;
        if !regex(r"^[\w/+.-]+$").is_match(&folder.to_string_lossy()) {
            return Err(self.failure_at("{0}.pdi", "input.mlir", "ERROR:BootGen - syntax error"));
        }
        Ok(())
    }

    fn contents(&self, product: Product, design: &Design, linked: &[Vec<u8>]) -> Vec<u8> {
        let configuration = || self.digest((design.without_sequence_bodies(), linked));
        match product {
            Product::Xclbin | Product::Pdi => configuration().into(),
            Product::Insts => {
                let sequence = self.digest((&design.text, self.flags.value("--sequence-name")));
                control_code(design.architecture(), sequence)
            }
            Product::Elf | Product::FullElf => {
                let whole = self.digest((product, &design.text, linked));
                [&object::elf::ELFMAG[..], &whole].concat()
            }
        }
    }

    fn digest(&self, inputs: impl Debug) -> Digest {
        self.salt
            .digest((inputs, self.flags.shaping(), self.release))
    }
}

/// A transaction that writes the start of the digest to the memory of tile (0, 2).
fn control_code(architecture: Architecture, digest: Digest) -> Vec<u8> {
    const WRITES: u32 = 4;
    const HEADER_BYTES: u32 = 16;
    const WRITE_BYTES: u32 = 24;
    const ADDRESS: u64 = 0x20_0400;

    let (generation, columns) = match architecture {
        Architecture::Aie2 => (3, 4),
        Architecture::Aie2p => (4, 8),
    };
    let (major, minor, rows, memory_rows) = (0, 1, 6, 1);
    let mut code = vec![major, minor, generation, rows, columns, memory_rows, 0, 0];
    code.extend(WRITES.to_le_bytes());
    code.extend((HEADER_BYTES + WRITES * WRITE_BYTES).to_le_bytes());
    for value in digest.chunks(4).take(WRITES as usize) {
        let opcode_and_padding = [0; 8];
        code.extend(opcode_and_padding);
        code.extend(ADDRESS.to_le_bytes());
        code.extend(value);
        code.extend(WRITE_BYTES.to_le_bytes());
    }
    code
}
