//! Whose memory and locks a core or a channel can use. aiecc does not check this of a sequence's
//! tasks, so it has a code of its own, which stops a build.

use super::Rules;
use crate::arch::{Descriptor, LockId, Memory, Position, TileId, TileKind};
use crate::design::ir::{CoreEffect, Value};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::machine::Action;

/// How many of a memory tile's channels, from 0, can use its neighbours.
const FAR_REACHING_CHANNELS: u8 = 4;
const CORE_REACH: &str =
    "a core reaches its own tile, and the core tiles to its west, north and south";

/// A buffer or a lock.
struct Part {
    name: String,
    tile: TileId,
    span: Span,
}

impl Rules<'_> {
    pub(super) fn cores_reach(&self) -> Option<Diagnostic> {
        self.model.cores.iter().zip(0..).find_map(|(core, index)| {
            let is_far = |tile| !self.may_be(core.tile, tile, Position::reaches);
            let buffers = core
                .code
                .buffer_uses
                .iter()
                .filter_map(|&(register, span)| {
                    let Value::Address(memory, _) = core.code.registers[register] else {
                        return None;
                    };
                    Some((self.buffer_if(memory, is_far)?, span))
                });
            let locks = core
                .code
                .effects()
                .filter_map(|(effect, span)| match effect {
                    CoreEffect::Lock(it) => Some((self.lock_if(it.lock, is_far)?, span)),
                    _ => None,
                });
            let (part, span) = buffers.chain(locks).next()?;
            Some(self.out_of_reach(&self.model.core_name(index), &part, span, CORE_REACH))
        })
    }

    pub(super) fn channels_reach(&self) -> Option<Diagnostic> {
        let mut chains = self.model.chains().into_iter();
        let fixed = chains.find_map(|(start, chain)| {
            let (tile, is_local) = (
                start.channel.tile,
                start.channel.index >= FAR_REACHING_CHANNELS,
            );
            (chain.iter()).find_map(|it| self.descriptor_reach(tile, is_local, it.1))
        });
        fixed.or_else(|| {
            self.actions
                .list
                .iter()
                .find_map(|(action, _)| match action {
                    Action::WriteDescriptor(slot, it) => {
                        self.descriptor_reach(slot.tile, false, it)
                    }
                    _ => None,
                })
        })
    }

    /// `is_local` if the channel that runs it is one that never reaches a neighbour.
    fn descriptor_reach(
        &self,
        own: TileId,
        is_local: bool,
        descriptor: &Descriptor,
    ) -> Option<Diagnostic> {
        let kind = self.model.tiles[own].kind;
        let user = || format!("a channel of {}", self.model.tile_name(own));
        if matches!(descriptor.memory, Memory::Host(_)) && kind != TileKind::Shim {
            let finding = self.invalid(
                descriptor.span,
                format!("{} cannot reach the host's memory", user()),
            );
            return Some(finding.help("move the data with a shim tile, and a flow from there"));
        }
        let columns = u8::from(kind == TileKind::Memory && !is_local);
        let is_near =
            |a: Position, b: Position| a.row == b.row && a.column.abs_diff(b.column) <= columns;
        let is_far = |tile| !self.may_be(own, tile, is_near);
        let mut locks = descriptor.acquire.iter().chain(&descriptor.release);
        let part = (self.buffer_if(descriptor.memory, is_far))
            .or_else(|| locks.find_map(|it| self.lock_if(it.lock, is_far)))?;
        let rule = match kind {
            TileKind::Memory => {
                "channels 0 to 3 of a memory tile also reach the memory tiles beside it"
            }
            _ => "such a channel reaches only its own tile",
        };
        Some(self.out_of_reach(&user(), &part, descriptor.span, rule))
    }

    /// Whether two tiles of one kind lie as `relation` wants, or could be placed so.
    fn may_be(
        &self,
        user: TileId,
        owner: TileId,
        relation: impl Fn(Position, Position) -> bool,
    ) -> bool {
        let [user, owner] = [user, owner].map(|it| &self.model.tiles[it]);
        user.kind == owner.kind
            && user
                .position
                .zip(owner.position)
                .is_none_or(|it| relation(it.0, it.1))
    }

    fn buffer_if(&self, memory: Memory, is_far: impl Fn(TileId) -> bool) -> Option<Part> {
        let Memory::Tile(index) = memory else {
            return None;
        };
        let buffer = &self.model.buffers[index as usize];
        let tile = buffer.tile.filter(|&it| is_far(it))?;
        let (name, span) = (buffer.name.clone(), buffer.span);
        Some(Part { name, tile, span })
    }

    fn lock_if(&self, lock: LockId, is_far: impl Fn(TileId) -> bool) -> Option<Part> {
        let lock = &self.model.locks[lock];
        is_far(lock.tile).then(|| Part {
            name: format!("lock {}", lock.name),
            tile: lock.tile,
            span: lock.span,
        })
    }

    fn out_of_reach(&self, user: &str, part: &Part, span: Span, rule: &str) -> Diagnostic {
        let home = format!("it is on {}", self.model.tile_name(part.tile));
        Diagnostic::error(format!("{user} cannot reach {}", part.name))
            .coded(Code::OutOfReach)
            .label(self.model.place(span), "")
            .label(self.model.place(part.span), home)
            .note(rule)
            .help("put it on a tile within reach, or pass the data through a FIFO")
    }
}
