//! The xclbin container, as far as it describes an NPU design.

mod pack;

use std::ops::Range;

use super::identify::{Kind, damaged, truncated};
use super::parse_integer;
use crate::diagnostic::Result;
use crate::os::hex;

pub(crate) use pack::{NewKernel, Packer};

/// The driver's limit on the kernels of a context.
pub(crate) const MAX_KERNELS: usize = 32;

/// Offsets in the file's header.
const FILE_LENGTH: usize = 304;
const FILE_UUID: usize = 416;
const SECTION_COUNT: usize = 448;
const SECTION_TABLE: usize = 456;
const SECTION_ENTRY_BYTES: usize = 40;
/// Kinds of section.
const EMBEDDED_METADATA: u32 = 2;
const MEM_TOPOLOGY: u32 = 6;
const CONNECTIVITY: u32 = 7;
const IP_LAYOUT: u32 = 8;
const BUILD_METADATA: u32 = 14;
const SYSTEM_METADATA: u32 = 22;
const GROUP_TOPOLOGY: u32 = 26;
const GROUP_CONNECTIVITY: u32 = 27;
const AIE_PARTITION: u32 = 32;
/// The offset, in the partition, of its array of PDIs.
const PARTITION_PDIS: usize = 120;
/// The partition's records for a PDI and for a group of its configuration have the same size.
const RECORD_BYTES: usize = 96;
/// The most sections, PDIs, their groups or kernel ids, and kernels. Vendors' overlays have a few dozen.
const MAX_ENTRIES: usize = 256;
const MAX_METADATA_BYTES: usize = 1 << 20;
const MAX_METADATA_NODES: u32 = 20_000;

#[derive(Debug)]
pub(crate) struct Xclbin {
    pub uuid: Uuid,
    pub sections: Vec<Section>,
    pub kernels: Vec<XclbinKernel>,
    /// `None` if the file is for an FPGA.
    pub partition: Option<Partition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Uuid([u8; 16]);

#[derive(Debug)]
pub(crate) struct Section {
    pub kind: u32,
    /// Within the file.
    pub bytes: Range<usize>,
}

#[derive(Debug)]
pub(crate) struct XclbinKernel {
    pub name: String,
    /// A PDI lists the ids of the kernels that it configures the array for.
    pub id: Option<u64>,
    pub function: u8,
    pub instances: usize,
    pub arguments: Vec<KernelArgument>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct KernelArgument {
    pub name: String,
    pub is_buffer: bool,
    /// Where it lies in a command's payload.
    pub offset: usize,
    pub bytes: usize,
}

#[derive(Debug)]
pub(crate) struct Partition {
    pub columns: usize,
    pub operations_per_cycle: u32,
    pub pdis: Vec<Pdi>,
}

#[derive(Debug)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) struct Pdi {
    pub uuid: Uuid,
    /// Within the file.
    pub image: Range<usize>,
    pub kernel_ids: Vec<u64>,
}

impl Xclbin {
    /// `subject` names the file in messages.
    pub fn parse(subject: &str, bytes: &[u8]) -> Result<Self> {
        match Kind::of(bytes) {
            Kind::Xclbin => {}
            other => return Err(other.refusal(subject, "an xclbin")),
        }
        let file = Fields { bytes, start: 0 };
        let length = file.u64(FILE_LENGTH).unwrap_or(0).max(SECTION_TABLE as u64);
        if length > bytes.len() as u64 {
            return Err(truncated(subject, bytes.len(), length));
        }
        let fault = |why: &str| damaged(subject, why);
        let (uuid, sections) = (file.get(FILE_UUID).map(Uuid).zip(sections(file)))
            .ok_or_else(|| fault("its table of sections points outside it"))?;
        let find = |kind| {
            let section = sections
                .iter()
                .find(|it| it.kind == kind && !it.bytes.is_empty())?;
            file.part(section.bytes.start, section.bytes.len())
        };
        let partition = find(AIE_PARTITION).map(|section| {
            partition(section).ok_or_else(|| fault("its AIE partition is malformed"))
        });
        let kernels = find(EMBEDDED_METADATA).map(|section| {
            kernels(section.bytes).map_err(|why| fault(&format!("in its kernels' metadata, {why}")))
        });
        Ok(Self {
            uuid,
            kernels: kernels.transpose()?.unwrap_or_default(),
            partition: partition.transpose()?,
            sections,
        })
    }

    /// A copy of a file that has been parsed, with a UUID that stands for its contents.
    #[cfg(feature = "xrt")]
    pub fn with_own_uuid(file: &[u8]) -> Vec<u8> {
        let mut copy = file.to_vec();
        copy[FILE_UUID..][..16].copy_from_slice(&crate::os::Digest::of(file).0[..16]);
        copy
    }

    /// Its PDIs, within the `file` that it was parsed from.
    pub fn pdis<'a>(&self, file: &'a [u8]) -> Vec<&'a [u8]> {
        let pdis = self.partition.iter().flat_map(|it| &it.pdis);
        pdis.map(|it| &file[it.image.clone()]).collect()
    }

    pub fn is_simulator_only(&self) -> bool {
        (self.partition.as_ref()).is_some_and(|it| it.columns == super::simulator_only::COLUMNS)
    }

    /// Whether AMD's Vitis linked it, and not aiecc. The licences of AMD's own xclbins forbid taking
    /// them apart, so the PDIs of such a file are never decoded.
    pub fn is_from_vitis(&self) -> bool {
        (self.sections.iter()).any(|it| matches!(it.kind, BUILD_METADATA | SYSTEM_METADATA))
    }

    /// The index of the PDI that configures the array for `kernel`.
    pub fn pdi_of(&self, kernel: &XclbinKernel) -> Option<usize> {
        let (pdis, id) = (&self.partition.as_ref()?.pdis, kernel.id?);
        pdis.iter().position(|pdi| pdi.kernel_ids.contains(&id))
    }
}

impl Section {
    #[cfg(feature = "cli")]
    pub fn name(&self) -> Option<&'static str> {
        Some(match self.kind {
            EMBEDDED_METADATA => "EMBEDDED_METADATA",
            MEM_TOPOLOGY => "MEM_TOPOLOGY",
            CONNECTIVITY => "CONNECTIVITY",
            IP_LAYOUT => "IP_LAYOUT",
            BUILD_METADATA => "BUILD_METADATA",
            15 => "KEYVALUE_METADATA",
            SYSTEM_METADATA => "SYSTEM_METADATA",
            25 => "AIE_METADATA",
            GROUP_TOPOLOGY => "GROUP_TOPOLOGY",
            GROUP_CONNECTIVITY => "GROUP_CONNECTIVITY",
            AIE_PARTITION => "AIE_PARTITION",
            _ => return None,
        })
    }
}

impl std::fmt::Display for Uuid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|it| hex(&self.0[it]));
        f.write_str(&groups.join("-"))
    }
}

/// Part of the file, read with every bound checked.
#[derive(Clone, Copy)]
struct Fields<'a> {
    bytes: &'a [u8],
    /// Where the part lies in the file.
    start: usize,
}

impl Fields<'_> {
    fn part(self, offset: usize, length: usize) -> Option<Self> {
        Some(Self {
            bytes: self.bytes.get(offset..)?.get(..length)?,
            start: self.start + offset,
        })
    }

    fn range(self) -> Range<usize> {
        self.start..self.start + self.bytes.len()
    }

    fn get<const N: usize>(self, offset: usize) -> Option<[u8; N]> {
        self.bytes.get(offset..)?.first_chunk().copied()
    }

    fn u32(self, offset: usize) -> Option<u32> {
        self.get(offset).map(u32::from_le_bytes)
    }

    fn u64(self, offset: usize) -> Option<u64> {
        self.get(offset).map(u64::from_le_bytes)
    }

    /// The array within `section` whose count and place are at `offset`.
    fn array(self, offset: usize, section: Self, element_bytes: usize) -> Option<Self> {
        let count = self.u32(offset)? as usize;
        let start = if count == 0 {
            0
        } else {
            self.u32(offset + 4)? as usize
        };
        section.part(start, count.checked_mul(element_bytes)?)
    }

    fn records(self, bytes: usize) -> Option<impl Iterator<Item = Self>> {
        let count = self.bytes.len() / bytes;
        (count <= MAX_ENTRIES)
            .then(|| (0..count).filter_map(move |it| self.part(it * bytes, bytes)))
    }
}

fn sections(file: Fields<'_>) -> Option<Vec<Section>> {
    let table_bytes = (file.u32(SECTION_COUNT)? as usize).checked_mul(SECTION_ENTRY_BYTES)?;
    let section = |entry: Fields<'_>| {
        let [offset, length] = [24, 32].map(|at| usize::try_from(entry.u64(at)?).ok());
        Some(Section {
            kind: entry.u32(0)?,
            bytes: file.part(offset?, length?)?.range(),
        })
    };
    let table = file.part(SECTION_TABLE, table_bytes)?;
    table.records(SECTION_ENTRY_BYTES)?.map(section).collect()
}

fn partition(section: Fields<'_>) -> Option<Partition> {
    let pdi = |record: Fields<'_>| {
        let mut kernel_ids = Vec::new();
        for group in record
            .array(24, section, RECORD_BYTES)?
            .records(RECORD_BYTES)?
        {
            let ids = group.array(16, section, 8)?.records(8)?;
            kernel_ids.extend(ids.filter_map(|id| id.u64(0)));
        }
        (kernel_ids.len() <= MAX_ENTRIES).then_some(Pdi {
            uuid: Uuid(record.get(0)?),
            image: record.array(16, section, 1)?.range(),
            kernel_ids,
        })
    };
    let pdis = section
        .array(PARTITION_PDIS, section, RECORD_BYTES)?
        .records(RECORD_BYTES)?;
    Some(Partition {
        columns: u16::from_le_bytes(section.get(32)?).into(),
        operations_per_cycle: section.u32(8)?,
        pdis: pdis.map(pdi).collect::<Option<_>>()?,
    })
}

fn kernels(metadata: &[u8]) -> Result<Vec<XclbinKernel>, String> {
    if metadata.len() > MAX_METADATA_BYTES {
        return Err("the XML is too large".into());
    }
    let text = String::from_utf8_lossy(metadata);
    let options = roxmltree::ParsingOptions {
        nodes_limit: MAX_METADATA_NODES,
        ..Default::default()
    };
    let document = roxmltree::Document::parse_with_options(text.trim_end_matches('\0'), options)
        .map_err(|cause| cause.to_string())?;
    let nodes = document
        .descendants()
        .filter(|it| it.has_tag_name("kernel"));
    nodes.map(kernel).collect()
}

fn kernel(node: roxmltree::Node<'_, '_>) -> Result<XclbinKernel, String> {
    let children = |tag: &'static str| node.children().filter(move |it| it.has_tag_name(tag));
    let name = node.attribute("name").ok_or("a kernel has no name")?;
    let extended = |attribute| number(children("extended-data").next()?, attribute);
    let argument = |node: roxmltree::Node<'_, '_>| {
        let small = |attribute| {
            u16::try_from(number(node, attribute)?)
                .ok()
                .map(usize::from)
        };
        Some(KernelArgument {
            name: node.attribute("name")?.to_owned(),
            is_buffer: number(node, "addressQualifier")? != 0,
            offset: small("offset")?,
            bytes: small("size")?,
        })
    };
    let arguments: Option<_> = children("arg").map(argument).collect();
    Ok(XclbinKernel {
        name: name.to_owned(),
        id: extended("dpu_kernel_id"),
        function: extended("functional").unwrap_or(0) as u8,
        instances: children("instance").count(),
        arguments: arguments.ok_or_else(|| format!("an argument of `{name}` is incomplete"))?,
    })
}

fn number(node: roxmltree::Node<'_, '_>, attribute: &str) -> Option<u64> {
    parse_integer(node.attribute(attribute)?)?.try_into().ok()
}
