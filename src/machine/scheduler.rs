//! Who runs next, and what the others wait for.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use crate::arch::{LockUse, Slot, index_type};

index_type!(DmaId);
index_type!(SourceId);
index_type!(SinkId);

/// Instructions that a core may run before the others get a turn.
const QUANTUM: u64 = 1 << 14;

/// Something that runs alongside everything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Actor {
    Sequence,
    Core(usize),
    Dma(DmaId),
    ControlPort(usize),
}

impl Actor {
    /// A small number that no other actor has.
    pub fn index(self) -> usize {
        match self {
            Self::Sequence => 0,
            Self::Core(core) => 1 + 3 * core,
            Self::Dma(dma) => 2 + 3 * dma.0 as usize,
            Self::ControlPort(port) => 3 + 3 * port,
        }
    }
}

/// Why an actor's turn has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Wait {
    /// Its time was up.
    Turn,
    /// A core or the sequence has ended, or a channel has no task.
    #[default]
    Idle,
    Lock(LockUse),
    /// For a receiver to take more.
    Room(SinkId),
    /// For another sender's packet to end.
    Packet(SourceId),
    /// No flow leads from its port, or none for its packet.
    Route(Option<u8>),
    /// `None` if no flow leads to its port.
    Data(Option<SinkId>),
    CascadeRoom,
    CascadeData,
    Token(DmaId),
    /// For room in a channel's queue.
    Queue(DmaId),
    /// For a channel to be done with a descriptor.
    Descriptor(DmaId, Slot),
}

/// `Err` if the actor must wait, and then try the same again.
pub(super) type Attempt<T = ()> = Result<T, Wait>;

#[derive(Debug)]
pub(crate) struct Scheduler {
    pub(super) ready: VecDeque<Actor>,
    /// By [`Actor::index`]: whether it is ready, and what it last waited for.
    states: Vec<(bool, Wait)>,
    /// Picks among the ready ones, in place of taking turns.
    pub(super) random: Option<fastrand::Rng>,
}

impl Hash for Scheduler {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.ready, &self.states).hash(state);
    }
}

impl Scheduler {
    pub fn new(seed: Option<u64>) -> Self {
        Self {
            ready: VecDeque::new(),
            states: Vec::new(),
            random: seed.map(fastrand::Rng::with_seed),
        }
    }

    /// Waking an actor that cannot go on does no harm.
    #[inline(always)]
    pub fn wake(&mut self, actor: Actor) {
        if self.states.len() <= actor.index() {
            self.make_room(actor.index());
        }
        if !std::mem::replace(&mut self.states[actor.index()].0, true) {
            match actor {
                // The sequence runs as early as it can, which exposes every race that it could lose.
                Actor::Sequence => self.ready.push_front(actor),
                _ => self.ready.push_back(actor),
            }
        }
    }

    #[cold]
    fn make_room(&mut self, index: usize) {
        self.states.resize(index + 1, Default::default());
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<Actor> {
        let actor = match &mut self.random {
            Some(random) if !self.ready.is_empty() => {
                (self.ready).swap_remove_back(random.usize(..self.ready.len()))?
            }
            _ => self.ready.pop_front()?,
        };
        self.states[actor.index()].0 = false;
        Some(actor)
    }

    /// Ends the turn of the actor that [`Self::next`] gave.
    #[inline(always)]
    pub fn suspend(&mut self, actor: Actor, wait: Wait) {
        self.states[actor.index()].1 = wait;
        if matches!(wait, Wait::Turn) {
            self.wake(actor);
        }
    }

    /// Gives the next turn to the ready actor with the lowest index from `from` on.
    pub fn promote(&mut self, from: usize) -> Option<Actor> {
        let later = self
            .ready
            .iter()
            .enumerate()
            .filter(|it| it.1.index() >= from);
        let (position, &actor) = later.min_by_key(|it| it.1.index())?;
        self.ready.swap(0, position);
        Some(actor)
    }

    /// Orders the ready actors by index.
    pub fn sort(&mut self) {
        self.ready.make_contiguous().sort_by_key(|it| it.index());
    }

    pub fn wait_of(&self, actor: Actor) -> Wait {
        (self.states.get(actor.index())).map_or(Wait::Idle, |state| state.1)
    }

    /// Whether to end a core's turn early, after something that others can notice.
    #[inline]
    pub fn preempts(&mut self) -> bool {
        self.random.as_mut().is_some_and(|it| it.u8(..4) == 0)
    }

    pub fn quantum(&mut self) -> u64 {
        (self.random.as_mut()).map_or(QUANTUM, |random| QUANTUM >> random.u32(..=QUANTUM.ilog2()))
    }
}
