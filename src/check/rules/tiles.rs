//! What is asked of a kind of tile that cannot do it, or of more tiles than the array has.

use std::collections::HashSet;

use super::Rules;
use crate::arch::{DmaDirection, ROWS, TileId, TileKind};
use crate::design::ir::HostEffect;
use crate::diagnostic::{Diagnostic, counted};
use crate::machine::PdiId;

impl Rules<'_> {
    /// No placement gives the array more cores or channels than it has.
    pub(super) fn tiles_suffice(&self) -> Option<Diagnostic> {
        let (model, flows) = (self.model, &self.layout.flows);
        let mut unplaced = model.pdis.iter().zip(0..).filter(|it| !it.0.is_placed);
        unplaced.find_map(|(pdi, id)| {
            let is_ours = |tile: TileId| model.tiles[tile].pdi == PdiId(id);
            let shortage = |spans: Vec<_>, per_column: usize, noun: &str| {
                let (needed, limit) = (
                    counted(spans.len(), noun),
                    per_column * pdi.device.columns(),
                );
                let message = format!("the design needs {needed}, and {} has {limit}", pdi.device);
                let finding = self.invalid(*spans.get(limit)?, message);
                Some(finding.help("use fewer, or choose a wider device with `--device`"))
            };
            let channels = |kind: TileKind, way| {
                // The placer may give packet flows one channel between them.
                let circuits = flows.iter().filter(|it| it.packet_id.is_none());
                let (ends, mut seen) = (
                    circuits.flat_map(|flow| flow.channels().map(|it| (it, flow.span))),
                    HashSet::new(),
                );
                let ours = ends.filter(|&(it, _)| {
                    is_ours(it.tile)
                        && (model.tiles[it.tile].kind, it.way) == (kind, way)
                        && seen.insert(it)
                });
                shortage(
                    ours.map(|it| it.1).collect(),
                    kind.limits().channels,
                    &format!("{kind} {way} channel"),
                )
            };
            let cores = model.cores.iter().filter(|it| is_ours(it.tile));
            shortage(
                cores.map(|it| it.span).collect(),
                usize::from(ROWS) - 2,
                "core",
            )
            .or_else(|| {
                let ways = [DmaDirection::Mm2s, DmaDirection::S2mm];
                let mut kinds = [TileKind::Shim, TileKind::Memory].into_iter();
                kinds.find_map(|kind| ways.into_iter().find_map(|way| channels(kind, way)))
            })
        })
    }

    pub(super) fn resets(&self) -> Option<Diagnostic> {
        let mut effects = self.model.sequence.as_ref()?.code.effects();
        effects.find_map(|(effect, span)| {
            let kind = |tile: TileId| self.model.tiles[tile].kind;
            let (tile, what) = match *effect {
                HostEffect::ResetCore(tile) if kind(tile) != TileKind::Core => {
                    (tile, "has no core to reset")
                }
                HostEffect::ResetChannel(it) if kind(it.tile) == TileKind::Shim => {
                    (it.tile, "cannot reset its channels")
                }
                _ => return None,
            };
            Some(self.invalid(span, format!("{} {what}", self.model.tile_name(tile))))
        })
    }

    pub(super) fn padding_is_sent(&self) -> Option<Diagnostic> {
        let receives = |way| way == DmaDirection::S2mm;
        let chains = self
            .model
            .chains()
            .into_iter()
            .filter(|it| receives(it.0.channel.way));
        let fixed = chains
            .flat_map(|it| it.1)
            .filter(|it| it.1.pattern.is_padded());
        let effects = self.model.sequence.iter().flat_map(|it| it.code.effects());
        let templates = effects.flat_map(|(effect, _)| match effect {
            HostEffect::Configure { task, .. } if receives(task.endpoint.way()) => {
                &task.descriptors[..]
            }
            _ => &[],
        });
        let queued = templates.filter(|it| it.padding.iter().any(|&it| it != [0; 2]));
        let span = fixed
            .map(|it| it.1.span)
            .chain(queued.map(|it| it.span))
            .next()?;
        let finding = self.invalid(span, "a transfer that receives cannot be padded");
        Some(finding.help("pad the data as a memory tile sends it"))
    }
}
