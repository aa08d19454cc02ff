//! What `inspect` says of an xclbin and of control code.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::pdi::PdiReport;
use crate::arch::{Register, TileKind};
use crate::diagnostic::counted;
use crate::format::{KernelArgument, Transfer, Xclbin, simulator_only};
use crate::{ControlCode, Direction, Generation, Instruction, Result};

const SIMULATOR_ONLY: &str = "for the simulator only: `npu-build exec` wrote it";
/// Of all the PDIs of one xclbin, which may overlap.
const MAX_DECODED_BYTES: usize = 64 << 20;

#[derive(Serialize)]
#[serde(tag = "kind", rename = "xclbin")]
pub(crate) struct XclbinReport {
    uuid: String,
    /// `None` if it has no AIE partition.
    columns: Option<usize>,
    simulator_only: bool,
    kernels: Vec<String>,
    /// By the kernel's name.
    kernel_args: BTreeMap<String, Vec<KernelArgument>>,
    pdis: Vec<PdiEntry>,
    sections: Vec<SectionEntry>,
}

#[derive(Serialize)]
struct PdiEntry {
    uuid: String,
    bytes: usize,
    kernels: Vec<String>,
    configuration: Option<PdiReport>,
    /// Why there is no configuration.
    not_decoded: Option<String>,
}

#[derive(Serialize)]
struct SectionEntry {
    kind: u32,
    name: Option<&'static str>,
    bytes: usize,
}

impl XclbinReport {
    pub fn new(name: &str, bytes: &[u8]) -> Result<Self> {
        let xclbin = Xclbin::parse(name, bytes)?;
        let kernels = || xclbin.kernels.iter();
        let pdis = xclbin.partition.iter().flat_map(|it| &it.pdis);
        let mut budget = MAX_DECODED_BYTES;
        let pdis = pdis.enumerate().map(|(index, pdi)| {
            let decoded = match budget.checked_sub(pdi.image.len()) {
                _ if xclbin.is_simulator_only() => {
                    Err("it holds a design, for the simulator".into())
                }
                _ if xclbin.is_from_vitis() => {
                    Err("Vitis built it, and its licence may forbid that".into())
                }
                None => Err(format!(
                    "the PDIs are over the limit of {} MiB",
                    MAX_DECODED_BYTES >> 20
                )),
                Some(rest) => {
                    budget = rest;
                    PdiReport::new(&bytes[pdi.image.clone()])
                }
            };
            let users = kernels().filter(|it| xclbin.pdi_of(it) == Some(index));
            PdiEntry {
                uuid: pdi.uuid.to_string(),
                bytes: pdi.image.len(),
                kernels: users.map(|it| it.name.clone()).collect(),
                not_decoded: decoded.as_ref().err().cloned(),
                configuration: decoded.ok(),
            }
        });
        let sections = xclbin.sections.iter().map(|section| SectionEntry {
            kind: section.kind,
            name: section.name(),
            bytes: section.bytes.len(),
        });
        Ok(Self {
            uuid: xclbin.uuid.to_string(),
            columns: xclbin.partition.as_ref().map(|it| it.columns),
            simulator_only: xclbin.is_simulator_only(),
            kernels: kernels().map(|it| it.name.clone()).collect(),
            kernel_args: kernels()
                .map(|it| (it.name.clone(), it.arguments.clone()))
                .collect(),
            pdis: pdis.collect(),
            sections: sections.collect(),
        })
    }
}

impl fmt::Display for XclbinReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self
            .columns
            .map_or("with no AIE partition".into(), |it| counted(it, "column"));
        let width = if self.simulator_only {
            SIMULATOR_ONLY
        } else {
            &width
        };
        writeln!(f, "xclbin {}, {width}", self.uuid)?;
        for (name, arguments) in &self.kernel_args {
            let names: Vec<_> = arguments.iter().map(|it| &*it.name).collect();
            writeln!(f, "  kernel {name}({})", names.join(", "))?;
        }
        for pdi in &self.pdis {
            let users = match &pdi.kernels[..] {
                [] => "no kernel".into(),
                kernels => kernels.join(", "),
            };
            writeln!(f, "  PDI {}: {} bytes, for {users}", pdi.uuid, pdi.bytes)?;
            if let Some(why) = &pdi.not_decoded {
                writeln!(f, "    not decoded: {why}")?;
            }
        }
        for SectionEntry { kind, name, bytes } in &self.sections {
            let name = name.map_or(kind.to_string(), Into::into);
            writeln!(f, "  section {name}: {bytes} bytes")?;
        }
        for pdi in &self.pdis {
            if let Some(configuration) = &pdi.configuration {
                write!(f, "\nPDI {} configures {configuration}", pdi.uuid)?;
            }
        }
        Ok(())
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "control-code")]
pub(crate) struct ControlCodeReport {
    version: String,
    generation: Option<Generation>,
    columns: usize,
    bytes: usize,
    simulator_only: bool,
    args: Vec<BufferEntry>,
    /// Why it may touch more than `args` says.
    unbounded: Option<String>,
    transfers: Vec<TransferEntry>,
    ops: Vec<Operation>,
    #[serde(skip)]
    lists_all: bool,
}

#[derive(Serialize)]
struct BufferEntry {
    direction: Direction,
    extent: u64,
}

#[derive(Serialize)]
struct TransferEntry {
    /// An index into `ops`.
    op: usize,
    arg: Option<usize>,
    offset: u64,
    bytes: u64,
    column: u8,
    way: String,
    channel: u8,
    descriptor: u8,
    sizes: Vec<u64>,
    strides: Vec<u64>,
    token: bool,
    #[serde(skip)]
    text: String,
}

#[derive(Serialize)]
struct Operation {
    /// The index of its first word.
    word: usize,
    #[serde(flatten)]
    instruction: Instruction,
}

impl ControlCodeReport {
    pub fn new(name: &str, bytes: &[u8], lists_all: bool) -> Result<Self> {
        let code = ControlCode::parse_named(name, bytes)?;
        let mut transfers = Vec::new();
        let footprint = code.transfers(|transfer| transfers.push(TransferEntry::from(transfer)));
        let buffers = footprint.buffers.iter();
        Ok(Self {
            version: format!("{}.{}", code.version().0, code.version().1),
            generation: code.generation(),
            columns: code.columns(),
            bytes: size_of_val(code.words()),
            simulator_only: simulator_only::is_code(bytes),
            args: buffers
                .map(|it| BufferEntry {
                    direction: it.direction(),
                    extent: it.extent,
                })
                .collect(),
            unbounded: footprint.unbounded,
            transfers,
            ops: code
                .located()
                .map(|(word, instruction)| Operation { word, instruction })
                .collect(),
            lists_all,
        })
    }
}

impl From<Transfer> for TransferEntry {
    fn from(transfer: Transfer) -> Self {
        let (sizes, strides) = transfer.shape();
        Self {
            op: transfer.instruction,
            arg: transfer.buffer,
            offset: transfer.offset,
            bytes: transfer.bytes(),
            column: transfer.tile.column,
            way: transfer.way.to_string(),
            channel: transfer.channel,
            descriptor: transfer.descriptor,
            sizes,
            strides,
            token: transfer.issues_token,
            text: transfer.to_string(),
        }
    }
}

impl fmt::Display for ControlCodeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.simulator_only {
            return writeln!(f, "control code {SIMULATOR_ONLY}");
        }
        let npu = self.generation.map(|it| it.to_string());
        let npu = npu.as_deref().unwrap_or("an unknown NPU");
        let columns = counted(self.columns, "column");
        write!(f, "control code {} for {npu}, {columns}", self.version)?;
        let count = counted(self.ops.len(), "instruction");
        writeln!(f, ": {count}, {} bytes", self.bytes)?;
        for (index, BufferEntry { direction, extent }) in self.args.iter().enumerate() {
            writeln!(f, "  argument {index}: {direction}, {extent} bytes")?;
        }
        if let Some(why) = &self.unbounded {
            writeln!(f, "  it may touch other memory: {why}")?;
        }
        writeln!(f)?;
        let mut transfers = self.transfers.iter().peekable();
        for (index, Operation { word, instruction }) in self.ops.iter().enumerate() {
            if self.lists_all {
                writeln!(f, "{index:>6}  word {word:<6} {instruction}")?;
                continue;
            }
            let mut is_covered = prepares_a_transfer(instruction);
            while let Some(transfer) = transfers.next_if(|it| it.op == index) {
                writeln!(f, "{index:>6}  {}", transfer.text)?;
                is_covered = true;
            }
            if !is_covered {
                writeln!(f, "{index:>6}  {instruction}")?;
            }
        }
        Ok(())
    }
}

fn prepares_a_transfer(instruction: &Instruction) -> bool {
    let address = match *instruction {
        Instruction::Patch { address, .. } => Some(address),
        _ => instruction.writes().next().map(|(address, ..)| address),
    };
    address.map(Register::at).is_some_and(|(tile, register)| {
        tile.kind() == TileKind::Shim
            && matches!(
                register,
                Register::Descriptor { .. } | Register::ChannelControl { .. }
            )
    })
}
