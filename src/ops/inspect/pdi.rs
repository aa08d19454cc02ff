//! What `inspect` says of the configuration that a PDI gives the array.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::arch::{
    DmaDirection, PROGRAM_BYTES, Position, Push, RawDescriptor, TileKind, WORD_BYTES, Wire,
};
use crate::diagnostic::counted;
use crate::format::{Configuration, RouteEnd, TileConfiguration};
use crate::{Error, ErrorKind, Result};

#[derive(Serialize)]
#[serde(tag = "kind", rename = "pdi")]
pub(crate) struct PdiReport {
    tiles: Vec<TileEntry>,
    routes: Vec<RouteEntry>,
}

#[derive(Serialize)]
struct TileEntry {
    #[serde(flatten)]
    position: Position,
    kind: TileKind,
    /// Of a core.
    program: Option<ProgramEntry>,
    data_bytes: u32,
    locks: BTreeMap<u8, u8>,
    channels: Vec<ChannelEntry>,
    descriptors: Vec<DescriptorEntry>,
}

#[derive(Serialize)]
struct ProgramEntry {
    bytes: u64,
    limit: u64,
    enabled: bool,
}

#[derive(Serialize)]
struct ChannelEntry {
    way: String,
    channel: u8,
    descriptors: Vec<u8>,
    /// `None` if the chain never ends.
    executions: Option<u64>,
}

#[derive(Serialize)]
struct DescriptorEntry {
    id: u8,
    /// Of the tile whose memory it uses.
    column: u8,
    address: u64,
    bytes: u64,
    /// In words, outermost first.
    sizes: Vec<u64>,
    strides: Vec<u64>,
    padding: Vec<[u64; 2]>,
    acquire: Option<LockEntry>,
    release: Option<LockEntry>,
    packet_id: Option<u8>,
    next: Option<u8>,
}

#[derive(Serialize)]
struct LockEntry {
    /// Of the tile that has the lock.
    column: u8,
    lock: u8,
    /// To acquire a negative value is to wait for at least so much, and take it.
    value: i8,
}

#[derive(Serialize)]
struct RouteEntry {
    from: EndEntry,
    to: EndEntry,
    packet_ids: Vec<u8>,
    keeps_header: Option<bool>,
}

#[derive(Serialize)]
struct EndEntry {
    #[serde(flatten)]
    position: Position,
    port: Wire,
    index: u8,
    #[serde(skip)]
    text: String,
}

impl PdiReport {
    pub fn of_file(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::new(bytes).map_err(|why| {
            let message = format!("{name} is a PDI that cannot be read: {why}");
            Error::new(ErrorKind::Invalid, message)
        })
    }

    /// Fails with the reason why the PDI cannot be read.
    pub fn new(pdi: &[u8]) -> Result<Self, String> {
        let Configuration { tiles, routes } = Configuration::of_pdi(pdi)?;
        let routes = routes.into_iter().map(|it| RouteEntry {
            from: it.from.into(),
            to: it.to.into(),
            keeps_header: (!it.packet_ids.is_empty()).then_some(it.keeps_header),
            packet_ids: it.packet_ids,
        });
        Ok(Self {
            tiles: tiles.into_iter().map(TileEntry::new).collect(),
            routes: routes.collect(),
        })
    }
}

impl TileEntry {
    fn new((position, tile): (Position, TileConfiguration)) -> Self {
        let channel = |&(way, channel, push): &(DmaDirection, u8, Push)| {
            let (descriptors, is_endless) = tile.chain(push.descriptor);
            ChannelEntry {
                way: way.to_string(),
                channel,
                descriptors,
                executions: (!is_endless).then_some(push.executions),
            }
        };
        let descriptors = tile.descriptors.iter();
        Self {
            position,
            kind: position.kind(),
            program: (tile.program_bytes > 0).then_some(ProgramEntry {
                bytes: tile.program_bytes.into(),
                limit: PROGRAM_BYTES,
                enabled: tile.is_core_enabled,
            }),
            data_bytes: tile.data_bytes,
            channels: tile.starts.iter().map(channel).collect(),
            descriptors: (descriptors.map(|(&id, it)| DescriptorEntry::new(position, id, it)))
                .collect(),
            locks: tile.locks,
        }
    }
}

impl DescriptorEntry {
    fn new(tile: Position, id: u8, raw: &RawDescriptor) -> Self {
        let limits = tile.kind().limits();
        let lock = |(number, value): (u8, i8)| {
            let (owner, lock) = tile.locate(number.into(), limits.locks as u64);
            LockEntry {
                column: owner.column,
                lock: lock as u8,
                value,
            }
        };
        let (owner, address) = tile.locate(raw.address, limits.memory_bytes);
        let pattern = raw.pattern.simplified();
        let dimensions = || pattern.dimensions.iter().rev();
        let padded = dimensions().filter(|_| pattern.is_padded());
        Self {
            id,
            column: owner.column,
            address,
            bytes: pattern.words * WORD_BYTES as u64,
            sizes: dimensions().map(|it| it.size).collect(),
            strides: dimensions().map(|it| it.stride).collect(),
            padding: padded.map(|it| [it.before, it.after]).collect(),
            acquire: raw.acquire.map(lock),
            release: raw.release.map(lock),
            packet_id: raw.packet.map(|it| it.id),
            next: raw.next,
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, tile: Position) -> fmt::Result {
        let of = |column| match column == tile.column {
            true => String::new(),
            false => format!(" of {}", Position { column, ..tile }),
        };
        let Self {
            id, bytes, address, ..
        } = self;
        let owner = of(self.column);
        write!(
            f,
            "    descriptor {id}: {bytes} bytes at {address:#x}{owner}"
        )?;
        if !self.sizes.is_empty() {
            let (sizes, strides) = (&self.sizes, &self.strides);
            write!(f, ", sizes {sizes:?} and strides {strides:?} in words")?;
        }
        if !self.padding.is_empty() {
            write!(f, ", padded by {:?}", self.padding)?;
        }
        if let Some(id) = self.packet_id {
            write!(f, ", as packet {id}")?;
        }
        let name = |it: &LockEntry| format!("lock {}{}", it.lock, of(it.column));
        match &self.acquire {
            Some(it) if it.value < 0 => write!(f, ", takes {} from {}", -it.value, name(it))?,
            Some(it) => write!(f, ", waits for {} in {}", it.value, name(it))?,
            None => {}
        }
        if let Some(it) = &self.release {
            write!(f, ", gives {} to {}", it.value, name(it))?;
        }
        writeln!(f)
    }
}

impl From<RouteEnd> for EndEntry {
    fn from((position, port): RouteEnd) -> Self {
        Self {
            position,
            port: port.wire,
            index: port.index,
            text: format!("{port} of {position}"),
        }
    }
}

impl fmt::Display for PdiReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tiles, routes) = (self.tiles.len(), self.routes.len());
        let counts = [counted(tiles, "tile"), counted(routes, "route")];
        writeln!(f, "{}", counts.join(" and "))?;
        self.tiles.iter().try_for_each(|it| it.fmt(f))?;
        for route in &self.routes {
            write!(f, "  route from {} to {}", route.from.text, route.to.text)?;
            match &route.packet_ids[..] {
                [] => writeln!(f)?,
                [id] => writeln!(f, ", for packet {id}")?,
                ids => writeln!(f, ", for packets {}", listed(ids))?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for TileEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {} {}", self.kind, self.position)?;
        if let Some(ProgramEntry {
            bytes,
            limit,
            enabled,
        }) = self.program
        {
            let share = (100 * bytes).div_ceil(limit);
            let state = if enabled { "" } else { ", not started" };
            writeln!(f, "    program: {bytes} of {limit} bytes ({share}%){state}")?;
        }
        if self.data_bytes > 0 {
            writeln!(f, "    initial data: {} bytes", self.data_bytes)?;
        }
        if !self.locks.is_empty() {
            let locks = self
                .locks
                .iter()
                .map(|(id, value)| format!("{id} = {value}"));
            writeln!(f, "    locks: {}", listed(locks))?;
        }
        for it in &self.channels {
            let times = it
                .executions
                .map_or("for ever".into(), |it| counted(it, "time"));
            let (way, channel, chain) = (&it.way, it.channel, listed(&it.descriptors));
            writeln!(f, "    {way} {channel} runs {times}: descriptors {chain}")?;
        }
        (self.descriptors.iter()).try_for_each(|it| it.write(f, self.position))
    }
}

fn listed(items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|it| it.to_string()).collect();
    items.join(", ")
}
