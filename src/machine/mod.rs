//! The array, at the level of locks, buffer descriptors and streams.
//!
//! The sequence, each core and each DMA channel is an *actor* that runs until it must wait. When
//! none can run and the sequence has not ended, what they wait for explains the hang.
//!
//! A [`Machine`] is made from a [`Config`], and driven by [`Actions`]. Its caller supplies the
//! [`Memories`] and the [`Cores`], and hears of what happens through an [`Observer`].

mod actions;
mod array;
mod clock;
mod config;
mod configure;
mod control;
mod control_port;
mod copy;
mod cores;
mod costs;
mod dma;
mod events;
mod expanded_loads;
mod fast_forward;
mod locks;
mod memory;
mod ports;
mod registers;
mod run;
mod scheduler;
mod sequencer;
mod snapshot;
mod streams;
mod table;
mod timeline;
mod trace_units;
mod transport;
mod work;

pub(crate) use actions::{Action, Actions};
pub(crate) use array::Machine;
pub(crate) use clock::Clock;
pub(crate) use config::{Buffer, Config, Endpoint, FifoId, PdiId, Start, Tile};
pub(crate) use configure::SETTLING_STEPS;
pub(crate) use control::{ControlCodeContext, record_control_code};
pub(crate) use cores::{Cores, Request, Step};
pub(crate) use costs::{Costs, Unit};
pub(crate) use events::{Event, Hazard, Observer};
pub(crate) use fast_forward::FastForward;
pub(crate) use memory::{Access, Memories};
pub(crate) use registers::Recorder;
pub(crate) use run::Status;
pub(crate) use scheduler::{Actor, DmaId, Wait};
pub(crate) use snapshot::Snapshot;
pub(crate) use streams::SLACK_WORDS;
pub(crate) use timeline::{Activity, Total, Totals, Usage, timeline_json};
pub(crate) use trace_units::TraceUnits;
pub(crate) use work::{Count, Work, Worked};
