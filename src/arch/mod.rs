//! The NPU generations, their limits and their registers.

mod events;
mod footprint;
mod limits;
mod parameter;
mod parts;
mod pattern;
mod registers;
mod switch;
mod trace;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, ErrorKind, suggestion};

pub(crate) use footprint::*;
pub(crate) use limits::*;
pub use parameter::*;
pub(crate) use parts::*;
pub(crate) use pattern::*;
pub(crate) use registers::*;
pub(crate) use switch::*;
pub(crate) use trace::*;

/// What a design is built to run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// A real NPU. Building needs aiecc, and Peano if there are cores.
    Npu,
    /// The CPU simulator. Building needs only the host's C++ compiler.
    Simulator,
}

/// `npu` or `simulator`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Npu => "npu",
            Self::Simulator => "simulator",
        })
    }
}

/// A family of NPUs that run the same binaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Generation {
    /// XDNA 1: Phoenix and Hawk Point.
    Npu1,
    /// XDNA 2: Strix, Strix Halo and Krackan.
    Npu2,
}

impl Generation {
    pub(crate) const ALL: [Self; 2] = [Self::Npu1, Self::Npu2];

    /// How many contexts the driver allows, for all processes together.
    pub(crate) const fn contexts(self) -> usize {
        match self {
            Self::Npu1 => 6,
            Self::Npu2 => 16,
        }
    }

    /// The whole array of this generation.
    pub fn device(self) -> Device {
        Device {
            name: self.facts().name,
            generation: self,
            columns: self.facts().columns,
        }
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.facts().name)
    }
}

/// An array as `aie.device` names it, such as `npu2` or `npu1_1col`.
///
/// Devices are equal only if their names are, since releases of aiecc differ in the names they take.
///
/// ```
/// use npu_build::{Device, Generation};
///
/// let device: Device = "npu2_4col".parse()?;
/// assert_eq!((device.generation(), device.columns()), (Generation::Npu2, 4));
/// # Ok::<(), npu_build::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Device {
    name: &'static str,
    generation: Generation,
    columns: u8,
}

impl Device {
    /// The name, as it was spelled.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The family of NPUs that it belongs to.
    pub fn generation(self) -> Generation {
        self.generation
    }

    /// How many columns of tiles it has.
    pub fn columns(self) -> usize {
        self.columns.into()
    }

    /// Itself, or its generation's whole array if its name is retired.
    pub(crate) fn current(self) -> Self {
        match self.is_retired() {
            true => self.generation.device(),
            false => self,
        }
    }

    /// Whether current releases of mlir-aie have dropped this name.
    pub(crate) fn is_retired(self) -> bool {
        self.generation
            .facts()
            .retired
            .iter()
            .any(|&(name, _)| name == self.name)
    }

    fn all() -> impl Iterator<Item = Self> {
        Generation::ALL.into_iter().flat_map(|generation| {
            let facts = generation.facts();
            std::iter::once((facts.name, facts.columns))
                .chain(facts.partitions.iter().copied().zip(1..))
                .chain(facts.retired.iter().copied())
                .map(move |(name, columns)| Self {
                    name,
                    generation,
                    columns,
                })
        })
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::all()
            .find(|device| device.name == name)
            .ok_or_else(|| {
                let help = suggestion(name, Self::all().map(Self::name)).unwrap_or_else(|| {
                    "use npu1, npu2, or some of their columns, such as npu2_4col".into()
                });
                Error::new(ErrorKind::Usage, format!("unknown device `{name}`")).help(help)
            })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Device {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Device {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        name.parse()
            .map_err(|_| serde::de::Error::custom(format!("unknown device `{name}`")))
    }
}

/// Where a tile is in the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Position {
    pub column: u8,
    pub row: u8,
}

impl Position {
    pub fn kind(self) -> TileKind {
        match self.row {
            0 => TileKind::Shim,
            1 => TileKind::Memory,
            _ => TileKind::Core,
        }
    }

    /// Whether a core here can use the memory and locks of `other`: its own, west, north or south.
    pub fn reaches(self, other: Position) -> bool {
        let vertical = self.column == other.column && self.row.abs_diff(other.row) <= 1;
        let west = self.row == other.row && other.column.checked_add(1) == Some(self.column);
        self.kind() == TileKind::Core && other.kind() == TileKind::Core && (vertical || west)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.column, self.row)
    }
}

/// Which way a DMA channel moves data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum DmaDirection {
    /// From a stream into memory.
    S2mm,
    /// From memory onto a stream.
    Mm2s,
}

impl DmaDirection {
    /// The direction of a channel that sends, or else receives.
    pub fn of(sends: bool) -> Self {
        if sends { Self::Mm2s } else { Self::S2mm }
    }
}

impl fmt::Display for DmaDirection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::S2mm => "S2MM",
            Self::Mm2s => "MM2S",
        })
    }
}
