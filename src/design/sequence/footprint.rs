//! Turns a sequence into the steps that a footprint is made from.

use crate::arch::{
    Footprint, FootprintTracker, HostAccess, Memory, Pattern, Register, ShimChannel,
    ShimDescriptor, TileId, TileKind,
};
use crate::design::ir::{Base, HostEffect, Reg, Value};
use crate::design::{Model, Sequence};
use crate::machine::{Action, Actions, Endpoint};

/// Numbers from here on stand for the channels of FIFOs, which aiecc has yet to choose.
const FIRST_FIFO: u32 = 256;

impl Model {
    /// Its buffers go by parameter. A patch may add more than the sequence declares.
    pub fn footprint(&self, actions: &Actions) -> Footprint {
        let is_shim = |tile: TileId| self.tiles[tile].kind == TileKind::Shim;
        let (mut tracker, mut unbounded) = (FootprintTracker::default(), None);
        for (action, _) in &actions.list {
            let outcome = match *action {
                Action::WriteDescriptor(slot, ref descriptor) if is_shim(slot.tile) => {
                    let id = ShimDescriptor {
                        shim: slot.tile.0,
                        number: slot.number,
                    };
                    let access = HostAccess {
                        buffer: host_buffer(descriptor.memory),
                        offset: descriptor.offset,
                        pattern: descriptor.pattern.clone(),
                        next: descriptor.next,
                        span: descriptor.span,
                    };
                    tracker.describe(id, Some(access), true)
                }
                Action::Push {
                    endpoint,
                    first,
                    executions,
                    issue_token,
                } if is_shim(endpoint.tile()) => {
                    tracker.push(shim_channel(endpoint), first, executions, issue_token)
                }
                Action::Await(endpoint) => tracker.wait(awaited(&tracker, shim_channel(endpoint))),
                _ => Ok(()),
            };
            unbounded = unbounded.or(outcome.err());
        }
        tracker.finish(unbounded.map(|why| format!("the sequence {why}")))
    }
}

/// A sequence may start a task by its FIFO and await it by its channel, or the other way round.
fn awaited(tracker: &FootprintTracker, named: ShimChannel) -> ShimChannel {
    let may_be_meant = |it: &ShimChannel| {
        (it.shim, it.way) == (named.shim, named.way)
            && (*it == named || (it.number < FIRST_FIFO) != (named.number < FIRST_FIFO))
    };
    let candidates = tracker.channels_with_tokens().filter(may_be_meant);
    candidates.min_by_key(|it| *it != named).unwrap_or(named)
}

impl Sequence {
    /// The directions that hold whatever the scalar arguments are, with no extents: every task runs,
    /// and a push of a descriptor by its number may run any that can have that number. `None` if the
    /// sequence programs a shim in some other way.
    pub fn possible_footprint(&self) -> Option<Footprint> {
        let constant = |register: Reg| self.code.registers[register].bits();
        let (mut templates, mut pushes) = (Vec::new(), Vec::new());
        for (effect, _) in self.code.effects() {
            match *effect {
                HostEffect::Configure { ref task, .. } => {
                    let (way, is_chained) = (task.endpoint.way(), task.descriptors.len() > 1);
                    templates.extend(task.descriptors.iter().map(|it| (it, way, is_chained)));
                }
                HostEffect::Push { tile, way, id, .. } if tile.kind() == TileKind::Shim => {
                    pushes.push((constant(id), way));
                }
                HostEffect::Write { base, address, .. }
                | HostEffect::BlockWrite { base, address, .. } => {
                    let (tile, register) = match base {
                        Base::Buffer(_) => continue,
                        Base::Tile(tile) if tile.kind() != TileKind::Shim => continue,
                        Base::Tile(tile) => Register::at(tile.address(constant(address)? as u32)),
                        Base::Array => Register::at(constant(address)? as u32),
                    };
                    let is_harmless = matches!(register, Register::Observation | Register::Lock(_));
                    if tile.kind() == TileKind::Shim && !is_harmless {
                        return None;
                    }
                }
                HostEffect::Update {
                    base: Base::Array | Base::Tile(_),
                    ..
                }
                | HostEffect::Patch { .. }
                | HostEffect::WriteDescriptor { .. } => return None,
                _ => {}
            }
        }
        let mut tracker = FootprintTracker::default();
        // Each template stands alone, as the one descriptor of a shim of its own.
        for ((template, way, is_chained), shim) in templates.into_iter().zip(0..) {
            let Value::Address(memory, _) = self.code.registers[template.buffer] else {
                return None;
            };
            let Some(buffer) = host_buffer(memory) else {
                continue;
            };
            let access = HostAccess {
                buffer: Some(buffer),
                offset: 0,
                pattern: Pattern {
                    words: 1,
                    ..Pattern::default()
                },
                next: None,
                span: template.span,
            };
            let id = ShimDescriptor { shim, number: 0 };
            tracker.describe(id, Some(access), true).ok()?;
            // A push of a chain's first descriptor runs the others too.
            let may_run = |id: Option<u64>| {
                is_chained || id.zip(template.id).is_none_or(|(a, b)| a == u64::from(b))
            };
            let pushed = pushes.iter().filter(|it| may_run(it.0)).map(|it| it.1);
            for way in pushed.chain([way]) {
                let number = 0;
                (tracker.push(ShimChannel { shim, way, number }, 0, 1, false)).ok()?;
            }
        }
        Some(tracker.finish(None))
    }
}

fn host_buffer(memory: Memory) -> Option<usize> {
    match memory {
        Memory::Host(index) => Some(index as usize),
        _ => None,
    }
}

fn shim_channel(endpoint: Endpoint) -> ShimChannel {
    ShimChannel {
        shim: endpoint.tile().0,
        way: endpoint.way(),
        number: match endpoint {
            Endpoint::Channel(channel) => channel.index.into(),
            Endpoint::Fifo(fifo, ..) => FIRST_FIFO + fifo.0,
        },
    }
}
