//! What `inspect` says of a full ELF, and of instructions that are wrapped in an ELF.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::binary::ControlCodeReport;
use crate::Result;
use crate::diagnostic::counted;
use crate::format::elf::{Elf, Instance};

#[derive(Serialize)]
#[serde(tag = "kind", rename = "elf")]
pub(crate) struct ElfReport {
    /// `None` if it needs an xclbin.
    columns: Option<usize>,
    /// The bytes of each, by its number.
    pdis: BTreeMap<u16, usize>,
    kernels: Vec<KernelEntry>,
}

#[derive(Serialize)]
struct KernelEntry {
    /// `DEVICE:SEQUENCE`, in a full ELF.
    name: Option<String>,
    control_packet_bytes: usize,
    scratchpad_words: usize,
    /// Why it cannot be loaded.
    unsupported: Option<String>,
    insts: ControlCodeReport,
}

impl ElfReport {
    pub fn new(elf: &Elf, lists_all: bool) -> Result<Self> {
        let describe = |instance: &Instance| {
            let code = elf.control_code(instance)?;
            Ok(KernelEntry {
                name: elf.columns.map(|_| instance.to_string()),
                control_packet_bytes: elf.packets(instance).len(),
                scratchpad_words: code.scratchpad_words(),
                unsupported: elf.contents(instance).err().map(|it| it.message().into()),
                insts: ControlCodeReport::new("its control code", &code.to_bytes(), lists_all)?,
            })
        };
        Ok(Self {
            columns: elf.columns,
            pdis: elf
                .pdis
                .iter()
                .map(|(&id, it)| (id, it.bytes.len()))
                .collect(),
            kernels: elf.instances.iter().map(describe).collect::<Result<_>>()?,
        })
    }
}

impl fmt::Display for ElfReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.columns {
            Some(columns) => writeln!(f, "full ELF, {}", counted(columns, "column"))?,
            None => writeln!(f, "instructions in an ELF, for use with an xclbin")?,
        }
        for (id, bytes) in &self.pdis {
            writeln!(f, "  PDI {id}: {bytes} bytes")?;
        }
        self.kernels.iter().try_for_each(|it| write!(f, "\n{it}"))
    }
}

impl fmt::Display for KernelEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            writeln!(f, "kernel {name}")?;
        }
        if let bytes @ 1.. = self.control_packet_bytes {
            writeln!(
                f,
                "  {bytes} bytes of control packets, which are its last argument"
            )?;
        }
        if let words @ 1.. = self.scratchpad_words {
            writeln!(f, "  a scratchpad of {}", counted(words, "word"))?;
        }
        if let Some(why) = &self.unsupported {
            writeln!(f, "  it cannot be loaded: {why}")?;
        }
        self.insts.fmt(f)
    }
}
