//! Object FIFOs, lowered to buffers, locks, descriptors and streams as aiecc lowers them.

mod channels;
#[cfg(all(test, feature = "cli"))]
mod pdi_tests;
mod pools;
#[cfg(test)]
mod real_tests;
mod rings;

use std::ops::Deref;
use std::sync::Arc;

use super::model::{FifoLink, Model};
use crate::arch::{BufferId, Channel, DmaDirection, LockId, TileId, index_type};
use crate::diagnostic::Result;
use crate::machine::{Config, FifoId};

index_type!(PoolId);

/// What to assume about two cores that aiecc has yet to place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Placement {
    /// They share memory, as aiecc tries to arrange.
    #[default]
    Adjacent,
    Apart,
}

/// A design without FIFOs. Each list of its configuration starts with the model's own items.
#[derive(Debug)]
pub(crate) struct Layout {
    pub config: Arc<Config>,
    pub pools: Vec<Pool>,
    /// What became of each end of each FIFO.
    pub ends: Vec<Vec<End>>,
    /// Whether another [`Placement`] gives another layout.
    pub depends_on_placement: bool,
}

/// Objects that a writer and a reader take turns with.
#[derive(Debug)]
pub(crate) struct Pool {
    /// The FIFO whose type and depth it has.
    pub owner: FifoId,
    pub objects: Vec<BufferId>,
    /// One for each slice of a join or a distribution, else one. None if it is unsynchronised.
    pub locks: Vec<LockPair>,
    /// How much of a lock one object is worth to its writer.
    pub weight: i64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LockPair {
    pub free: LockId,
    pub full: LockId,
}

impl LockPair {
    /// The lock that an end takes and the one it gives, if it fills objects or else empties them.
    pub fn in_order(self, fills: bool) -> (LockId, LockId) {
        match fills {
            true => (self.free, self.full),
            false => (self.full, self.free),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct End {
    /// `None` on a shim, and for a core's stream port.
    pub pool: Option<PoolId>,
    /// `None` if memory is shared, and for a core's stream port.
    pub channel: Option<Channel>,
}

impl Layout {
    pub fn lower(model: &Model, placement: Placement) -> Result<Self> {
        let ends = model.fifos.iter().map(|it| it.ends().count());
        let mut lowering = Lowering {
            model,
            placement,
            config: model.config.clone(),
            pools: Vec::new(),
            ends: ends.map(|count| vec![End::default(); count]).collect(),
            depends_on_placement: false,
            links: model.fifos.iter().map(|_| Vec::new()).collect(),
        };
        for (index, link) in model.links.iter().enumerate() {
            for &fifo in link.inputs.iter().chain(&link.outputs) {
                lowering.links[fifo].push(index);
            }
        }
        let homes: Vec<_> = (model.fifo_ids().map(|it| lowering.shared_home(it))).collect();
        lowering.allocate_pools(&homes)?;
        let streamed: Vec<_> = model.fifo_ids().filter(|&it| homes[it].is_none()).collect();
        lowering.connect(&streamed)?;
        lowering.describe_rings(&streamed)?;
        Ok(lowering.finish())
    }

    /// The FIFO that a channel carries.
    pub fn fifo_on(&self, channel: Channel) -> Option<FifoId> {
        let carries = |ends: &Vec<End>| ends.iter().any(|end| end.channel == Some(channel));
        let index = self.ends.iter().position(carries)?;
        Some(FifoId(index as u32))
    }

    /// Whether the two ends of a FIFO use the same objects, with no DMA between them.
    pub fn is_shared(&self, fifo: FifoId) -> bool {
        matches!(self.ends[fifo][..], [from, to] if from.pool.is_some() && from.pool == to.pool)
    }

    /// The pool that a lock belongs to, and whether it counts free objects or else full ones.
    pub fn pool_of(&self, lock: LockId) -> Option<(&Pool, bool)> {
        self.pools.iter().find_map(|pool| {
            let mut pairs = pool.locks.iter();
            let pair = pairs.find(|it| it.free == lock || it.full == lock)?;
            Some((pool, pair.free == lock))
        })
    }
}

impl Deref for Layout {
    type Target = Config;

    fn deref(&self) -> &Config {
        &self.config
    }
}

/// One end of a FIFO, by its index among the FIFO's ends.
type EndId = (FifoId, usize);

struct Lowering<'m> {
    model: &'m Model,
    placement: Placement,
    config: Config,
    pools: Vec<Pool>,
    ends: Vec<Vec<End>>,
    depends_on_placement: bool,
    /// For each FIFO, the indices of the links that it is in.
    links: Vec<Vec<usize>>,
}

impl<'m> Lowering<'m> {
    fn finish(mut self) -> Layout {
        let (model, config) = (self.model, &mut self.config);
        config.core_tiles = model.cores.iter().map(|it| it.tile).collect();
        let arguments = model.sequence.iter().flat_map(|it| &it.arguments);
        config.argument_names = arguments.map(|it| it.name.clone()).collect();
        let mut names: Vec<_> = model
            .allocations
            .iter()
            .map(|it| (it.channel, &it.name))
            .rev()
            .collect();
        for (fifo, ends) in model.fifos.iter().zip(&self.ends) {
            let channels: Vec<_> = ends.iter().filter_map(|it| it.channel).collect();
            let pairs = ends
                .iter()
                .filter_map(|it| it.pool)
                .flat_map(|it| &self.pools[it].locks);
            names.extend(channels.iter().map(|&it| (it, &fifo.name)));
            config
                .fifo_parts
                .push((channels, pairs.flat_map(|it| [it.free, it.full]).collect()));
        }
        config.channel_names = names
            .into_iter()
            .map(|it| (it.0, format!("@{}", it.1)))
            .collect();
        Layout {
            config: Arc::new(self.config),
            pools: self.pools,
            ends: self.ends,
            depends_on_placement: self.depends_on_placement,
        }
    }

    /// The link that an end is in.
    fn link_at(&self, (fifo, end): EndId) -> Option<&'m FifoLink> {
        let end = self.model.fifos[fifo].end(end);
        let mut links = self.links[fifo].iter().map(|&it| &self.model.links[it]);
        links.find(|link| {
            let side = match end.way {
                DmaDirection::Mm2s => &link.outputs,
                DmaDirection::S2mm => &link.inputs,
            };
            link.tile == end.tile && side.contains(&fifo)
        })
    }

    /// The end at which a FIFO arrives on a tile.
    fn arrival(&self, fifo: FifoId, tile: TileId) -> EndId {
        let mut consumers = self.model.fifos[fifo].consumers.iter();
        let index = consumers.position(|end| end.tile == tile);
        (fifo, 1 + index.expect("the reader has checked the link"))
    }

    fn ends_of(&self, fifo: FifoId) -> impl Iterator<Item = EndId> + use<> {
        (0..self.ends[fifo].len()).map(move |end| (fifo, end))
    }
}
