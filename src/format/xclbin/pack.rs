//! Writes an xclbin around a PDI, with the sections that aiecc has XRT's `xclbinutil` write.
//!
//! The UUIDs are digests and the times are zero, so the same inputs give the same bytes.

use std::fmt::Write;
use std::ops::Range;

use super::*;
use crate::diagnostic::{Error, ErrorKind};
use crate::format::identify::XCLBIN_MAGIC;
use crate::os::Digest;

const PARTITION_HEADER_BYTES: usize = 184;
const IP_BYTES: usize = 80;
/// The limit on an IP's `KERNEL:INSTANCE`, without its terminator.
const MAX_NAME_BYTES: usize = 63;
const MAX_KERNEL_ID: u64 = 0xfff;
/// Indices into [`memory_topology`].
const HOST_BANK: u32 = 0;
const SRAM_BANK: u32 = 1;
const KERNELS_END: &str = "      </core>\n";
const EMPTY_METADATA: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<project>
  <platform>
    <device>
      <core>
      </core>
    </device>
  </platform>
</project>
"#;

/// A kernel of an xclbin, and the PDI that configures the array for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewKernel<'a> {
    pub name: &'a str,
    pub instance: &'a str,
    pub id: u64,
    /// How many host buffers it takes.
    pub buffers: usize,
    pub pdi: &'a [u8],
    /// The width of its partition.
    pub columns: usize,
}

/// What aiecc gives a kernel unless it is told otherwise.
impl NewKernel<'_> {
    pub const DEFAULT_NAME: &'static str = "MLIR_AIE";
    pub const DEFAULT_INSTANCE: &'static str = "MLIRAIE";
    pub const FIRST_ID: u64 = 0x901;
}

/// An xclbin that kernels can be added to.
#[derive(Debug)]
pub(crate) struct Packer {
    /// Each with its kind, in the file's order.
    sections: Vec<(u32, Vec<u8>)>,
    kernels: Vec<(String, Option<u64>)>,
    columns: usize,
}

impl Packer {
    /// For a partition of `columns`, anywhere on an array of `array_columns`.
    pub fn new(columns: usize, array_columns: usize) -> Self {
        let sections = vec![
            (MEM_TOPOLOGY, memory_topology()),
            (AIE_PARTITION, empty_partition(columns, array_columns)),
            (EMBEDDED_METADATA, EMPTY_METADATA.into()),
            (IP_LAYOUT, vec![0; 8]),
            (CONNECTIVITY, vec![0; 4]),
        ];
        Self {
            sections,
            kernels: Vec::new(),
            columns,
        }
    }

    /// Starts from an xclbin that was built from a design. `subject` names it in messages.
    pub fn extending(subject: &str, bytes: &[u8]) -> Result<Self> {
        let xclbin = Xclbin::parse(subject, bytes)?;
        let sections = xclbin.sections.into_iter();
        let sections =
            sections.filter(|it| ![GROUP_TOPOLOGY, GROUP_CONNECTIVITY].contains(&it.kind));
        let kernels = xclbin.kernels.into_iter();
        let mut packer = Self {
            sections: sections
                .map(|it| (it.kind, bytes[it.bytes].into()))
                .collect(),
            kernels: kernels.map(|it| (it.name, it.id)).collect(),
            columns: xclbin.partition.map_or(0, |it| it.columns),
        };
        let is_table = |table: &[u8], start: usize, entry: usize| {
            table.len() >= start && table.len() == start + word(table, 0) * entry
        };
        let is_usual = packer.columns > 0
            && packer.section(AIE_PARTITION).len() >= PARTITION_HEADER_BYTES
            && *packer.section(MEM_TOPOLOGY) == memory_topology()
            && is_table(packer.section(IP_LAYOUT), 8, IP_BYTES)
            && is_table(packer.section(CONNECTIVITY), 4, 12)
            && String::from_utf8_lossy(packer.section(EMBEDDED_METADATA)).contains(KERNELS_END);
        if !is_usual {
            let message =
                format!("{subject} was not built from a design, so no kernel can be added to it");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(packer)
    }

    /// The file, with `kernel` after any that it had.
    pub fn pack(self, kernel: &NewKernel<'_>) -> Result<Vec<u8>> {
        self.pack_all(&[*kernel])
    }

    pub fn pack_all(mut self, kernels: &[NewKernel<'_>]) -> Result<Vec<u8>> {
        kernels.iter().try_for_each(|it| self.add(it))?;
        // Each argument is in a single bank, so its group is that bank, listed a second time.
        let mut groups = self.section(CONNECTIVITY).clone();
        for connection in self.section(CONNECTIVITY)[4..].chunks(12) {
            add_entry(&mut groups, connection);
        }
        self.sections.push((GROUP_CONNECTIVITY, groups));
        self.sections.push((GROUP_TOPOLOGY, memory_topology()));
        Ok(container(&self.sections))
    }

    fn add(&mut self, kernel: &NewKernel<'_>) -> Result<()> {
        self.check(kernel)?;
        self.kernels.push((kernel.name.to_owned(), Some(kernel.id)));
        add_pdi(self.section(AIE_PARTITION), kernel);
        let metadata = self.section(EMBEDDED_METADATA);
        let with_kernel = kernel.xml() + KERNELS_END;
        *metadata =
            (String::from_utf8_lossy(metadata).replacen(KERNELS_END, &with_kernel, 1)).into();

        let ip = word(self.section(IP_LAYOUT), 0) as u32;
        add_entry(self.section(IP_LAYOUT), &kernel.ip());
        for (index, argument) in (0..).zip(kernel.arguments()) {
            if let Some(bank) = argument.bank {
                add_entry(self.section(CONNECTIVITY), &words([index, ip, bank]));
            }
        }
        Ok(())
    }

    fn check(&self, kernel: &NewKernel<'_>) -> Result<()> {
        let NewKernel {
            name, instance, id, ..
        } = *kernel;
        let is_plain = |name: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.$".contains(c);
            !name.is_empty() && name.chars().all(is_allowed)
        };
        let (fault, help) = if let Some(odd) = [name, instance].iter().find(|it| !is_plain(it)) {
            let fault = format!("{odd:?} cannot name a kernel or an instance of an xclbin");
            (fault, "use letters, digits and `_`")
        } else if name.len() + 1 + instance.len() > MAX_NAME_BYTES {
            let fault = format!("`{name}:{instance}` is longer than {MAX_NAME_BYTES} bytes");
            (fault, "shorten the kernel's name or the instance's")
        } else if id > MAX_KERNEL_ID {
            let fault = format!("the kernel id {id:#x} is above {MAX_KERNEL_ID:#x}");
            (fault, "choose another with `--xclbin-kernel-id`")
        } else if self.kernels.iter().any(|it| it.0 == name) {
            let fault = format!("the xclbin already has a kernel named `{name}`");
            (fault, "choose another with `--xclbin-kernel-name`")
        } else if self.kernels.iter().any(|it| it.1 == Some(id)) {
            let fault = format!("the xclbin already has a kernel with the id {id:#x}");
            (fault, "choose another with `--xclbin-kernel-id`")
        } else if kernel.columns > self.columns {
            let (needed, columns) = (kernel.columns, self.columns);
            let fault = format!("the design needs {needed} columns, and the xclbin has {columns}");
            (fault, "build the widest design first")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Usage, fault).help(help))
    }

    /// The first section of this kind, which is added empty if there is none.
    fn section(&mut self, kind: u32) -> &mut Vec<u8> {
        let index = self.sections.iter().position(|it| it.0 == kind);
        let index = index.unwrap_or_else(|| {
            self.sections.push((kind, Vec::new()));
            self.sections.len() - 1
        });
        &mut self.sections[index].1
    }
}

struct Argument {
    name: String,
    c_type: &'static str,
    bytes: usize,
    /// `None` for a scalar.
    bank: Option<u32>,
}

impl NewKernel<'_> {
    fn arguments(&self) -> impl Iterator<Item = Argument> {
        let argument = |name: &str, c_type, bytes, bank| Argument {
            name: name.to_owned(),
            c_type,
            bytes,
            bank,
        };
        let fixed = [
            argument("opcode", "uint64_t", 8, None),
            argument("instr", "char *", 8, Some(SRAM_BANK)),
            argument("ninstr", "uint32_t", 4, None),
        ];
        let buffer = move |index| argument(&format!("bo{index}"), "void*", 8, Some(HOST_BANK));
        fixed.into_iter().chain((0..self.buffers).map(buffer))
    }

    fn xml(&self) -> String {
        let Self {
            name, instance, id, ..
        } = self;
        let mut xml = format!(
            r#"        <kernel name="{name}" language="c" type="dpu">
          <extended-data dpu_kernel_id="{id:#x}" functional="0" subtype="1"/>
"#
        );
        let mut offset = 0;
        for (index, argument) in self.arguments().enumerate() {
            let (name, c_type, bytes) = (argument.name, argument.c_type, argument.bytes);
            let qualifier = u8::from(argument.bank.is_some());
            let _ = writeln!(
                xml,
                r#"          <arg name="{name}" addressQualifier="{qualifier}" id="{index}" size="{bytes:#x}" offset="{offset:#04X}" hostOffset="0x0" hostSize="{bytes:#x}" type="{c_type}"/>"#
            );
            offset += bytes;
        }
        xml + &format!("          <instance name=\"{instance}\"/>\n        </kernel>\n")
    }

    /// Its entry in the IP layout.
    fn ip(&self) -> Vec<u8> {
        const PS_KERNEL: u32 = 7;
        const DPU: u32 = 1;
        let no_address = u32::MAX;
        let properties = (self.id as u32) << 16 | DPU;
        let mut entry = words([PS_KERNEL, properties, no_address, no_address]);
        entry.extend(format!("{}:{}", self.name, self.instance).bytes());
        entry.resize(IP_BYTES, 0);
        entry
    }
}

/// The banks that XRT allocates host buffers and control code from.
fn memory_topology() -> Vec<u8> {
    const USED_DRAM: u32 = 0x0102;
    const BASE_ADDRESS: u32 = 0x400_0000;
    let mut table = vec![0; 8];
    for (tag, kibibytes) in [(b"HOST", 0x1_0000), (b"SRAM", 0xc000)] {
        let mut bank = words([USED_DRAM, 0, kibibytes, 0, BASE_ADDRESS, 0]);
        bank.extend(tag);
        bank.resize(40, 0);
        add_entry(&mut table, &bank);
    }
    table
}

/// Offsets within a partition count from its start. An array is a count and an offset.
fn empty_partition(columns: usize, array_columns: usize) -> Vec<u8> {
    const OPERATIONS_PER_CYCLE: u32 = 2048;
    /// aiecc's arbitrary values.
    const FINGERPRINTS: [u32; 4] = [23423, 0, 12345, 0];
    let mut section = vec![0; PARTITION_HEADER_BYTES];
    let [name, commit] = [(); 2].map(|()| append(&mut section, b"\0"));
    let starts = 0..=array_columns.saturating_sub(columns) as u16;
    let start_bytes: Vec<_> = starts.clone().flat_map(u16::to_le_bytes).collect();
    let starts = [starts.len() as u32, append(&mut section, &start_bytes)];
    put(&mut section, 4, [name, OPERATIONS_PER_CYCLE]);
    put(&mut section, 16, FINGERPRINTS);
    put(&mut section, 32, [columns as u32]);
    put(&mut section, 40, starts);
    put(&mut section, 128, [commit]);
    section
}

fn add_pdi(section: &mut Vec<u8>, kernel: &NewKernel<'_>) {
    const PRIMARY: u32 = 1;
    const PDI_ID: u32 = 1;
    const PRECEDING_GROUP: u64 = 0xc1;
    let old = pdi_records(section);
    let mut records = section[old.clone()].to_vec();
    if old.end == section.len() {
        section.truncate(old.start);
    }
    let image = append(section, kernel.pdi);
    let name = append(section, b"DPU\0");
    let [id, preceding] = [kernel.id, PRECEDING_GROUP].map(|it| append(section, &it.to_le_bytes()));
    let mut group = words([name, PRIMARY, PDI_ID, 0, 1, id, 1, preceding]);
    group.resize(RECORD_BYTES, 0);
    let group = append(section, &group);

    records.extend(uuid_of(&[kernel.name.as_bytes(), kernel.pdi].concat()));
    records.extend(words([kernel.pdi.len() as u32, image, 1, group]));
    records.resize(old.len() + RECORD_BYTES, 0);
    let count = (records.len() / RECORD_BYTES) as u32;
    let records = append(section, &records);
    put(section, PARTITION_PDIS, [count, records]);
}

fn pdi_records(section: &[u8]) -> Range<usize> {
    match [0, 4].map(|field| word(section, PARTITION_PDIS + field)) {
        [0, _] => 0..0,
        [count, start] => start..start + count * RECORD_BYTES,
    }
}

fn container(sections: &[(u32, Vec<u8>)]) -> Vec<u8> {
    /// The version of the `xclbinutil` whose output this is compared with: patch, major, minor.
    const VERSION: u32 = u32::from_le_bytes([0, 0, 2, 25]);
    let mut file = vec![0; SECTION_TABLE + sections.len() * SECTION_ENTRY_BYTES];
    file[..XCLBIN_MAGIC.len()].copy_from_slice(XCLBIN_MAGIC);
    // No signature, and no key.
    file[XCLBIN_MAGIC.len()..296].fill(0xff);
    for (index, (kind, bytes)) in sections.iter().enumerate() {
        let (entry, start) = (
            SECTION_TABLE + index * SECTION_ENTRY_BYTES,
            append(&mut file, bytes),
        );
        put(&mut file, entry, [*kind]);
        put(&mut file, entry + 24, [start, 0, bytes.len() as u32]);
    }
    let length = file.len() as u32;
    put(&mut file, FILE_LENGTH, [length]);
    put(&mut file, 328, [VERSION]);
    put(&mut file, SECTION_COUNT, [sections.len() as u32]);
    let uuid = uuid_of(&file);
    file[FILE_UUID..][..uuid.len()].copy_from_slice(&uuid);
    file
}

fn uuid_of(bytes: &[u8]) -> [u8; 16] {
    let digest = Digest::of(bytes).0;
    std::array::from_fn(|index| digest[index])
}

/// Appends `bytes`, padded to a multiple of 8, and gives their offset.
fn append(to: &mut Vec<u8>, bytes: &[u8]) -> u32 {
    let start = to.len().next_multiple_of(8);
    to.resize(start, 0);
    to.extend(bytes);
    to.resize(to.len().next_multiple_of(8), 0);
    start as u32
}

/// Appends to a table that starts with its count.
fn add_entry(table: &mut Vec<u8>, entry: &[u8]) {
    let count = word(table, 0) as u32;
    put(table, 0, [count + 1]);
    table.extend(entry);
}

fn words<const N: usize>(values: [u32; N]) -> Vec<u8> {
    values.map(u32::to_le_bytes).concat()
}

fn put<const N: usize>(bytes: &mut [u8], offset: usize, values: [u32; N]) {
    bytes[offset..][..4 * N].copy_from_slice(&words(values));
}

fn word(bytes: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(std::array::from_fn(|index| bytes[offset + index])) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(name: &str) -> Vec<u8> {
        std::fs::read(format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    fn kernel_of(file: &[u8]) -> NewKernel<'_> {
        let partition = Xclbin::parse("", file).unwrap().partition.unwrap();
        NewKernel {
            name: "MLIR_AIE",
            instance: "MLIRAIE",
            id: 0x901,
            buffers: 5,
            pdi: &file[partition.pdis[0].image.clone()],
            columns: partition.columns,
        }
    }

    /// With the PDIs' UUIDs cleared.
    fn sections(file: &[u8]) -> Vec<(u32, Vec<u8>)> {
        let sections = Xclbin::parse("", file).unwrap().sections.into_iter();
        let mut sections: Vec<_> = sections
            .map(|it| (it.kind, file[it.bytes].to_vec()))
            .collect();
        for (_, bytes) in sections.iter_mut().filter(|it| it.0 == AIE_PARTITION) {
            let records = pdi_records(bytes);
            bytes[records]
                .chunks_mut(RECORD_BYTES)
                .for_each(|it| it[..16].fill(0));
        }
        sections
    }

    #[test]
    fn the_sections_are_those_that_xclbinutil_wrote() {
        for sample in ["passthrough_npu1", "passthrough_npu2"] {
            let theirs = stored(&format!("samples/{sample}/final.xclbin"));
            let kernel = kernel_of(&theirs);
            let ours = Packer::new(kernel.columns, kernel.columns).pack(&kernel);
            assert_eq!(sections(&ours.unwrap()), sections(&theirs), "{sample}");
        }
    }

    #[test]
    fn a_second_kernel_gets_its_own_pdi_unless_it_clashes() {
        let base = stored("samples/passthrough_npu2/final.xclbin");
        let extend = |kernel| Packer::extending("it", &base).unwrap().pack(&kernel);
        let second = NewKernel {
            name: "SECOND",
            id: 0x902,
            pdi: b"another",
            ..kernel_of(&base)
        };
        let file = extend(second).unwrap();
        let xclbin = Xclbin::parse("", &file).unwrap();
        let images = xclbin.kernels.iter().map(|kernel| {
            let pdis = &xclbin.partition.as_ref().unwrap().pdis;
            &file[pdis[xclbin.pdi_of(kernel).unwrap()].image.clone()]
        });
        assert!(images.eq([kernel_of(&base).pdi, b"another"]));

        #[rustfmt::skip]
        let clashes = [
            (NewKernel { name: "MLIR_AIE", ..second }, "already has a kernel named"),
            (NewKernel { id: 0x901, ..second }, "with the id 0x901"),
            (NewKernel { id: 0x1000, ..second }, "above 0xfff"),
            (NewKernel { name: "a\"/><b", ..second }, "cannot name a kernel"),
            (NewKernel { columns: 9, ..second }, "needs 9 columns"),
        ];
        for (kernel, cause) in clashes {
            assert!(extend(kernel).unwrap_err().message().contains(cause));
        }
    }
}
