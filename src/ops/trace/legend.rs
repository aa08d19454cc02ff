//! What a trace does not say of itself: the event in each slot, and the names of tiles and channels.

use std::collections::HashMap;

use crate::arch::{Generation, Position, SwitchPort, TraceUnit, UnitKind, UnitSetup};
use crate::design::{Layout, Model, Placement};
use crate::format::{Capture, UnitTrace};
use crate::{Artifact, ControlCode, Result};

#[derive(Debug, Default)]
pub(crate) struct Legend {
    pub generation: Option<Generation>,
    pub units: Vec<UnitSetup>,
    /// Whether aiecc has yet to place some tiles, so that their positions are only assumed.
    pub is_assumed: bool,
    /// Such as `%worker`.
    tiles: HashMap<Position, String>,
    /// Such as `@in`.
    channels: HashMap<(Position, SwitchPort), String>,
    /// The kernels that each core calls.
    kernels: HashMap<Position, Vec<String>>,
}

impl Legend {
    pub fn of_code(code: &ControlCode) -> Self {
        Self {
            generation: code.true_generation(),
            units: code.trace_units(),
            ..Self::default()
        }
    }

    pub fn of_model(model: &Model) -> Result<Self> {
        let registers = model.actions(None).map(|it| it.trace_registers);
        // A declared trace needs nothing from the sequence.
        let registers =
            registers.or_else(|error| model.trace.span.map(|_| Default::default()).ok_or(error))?;
        let mut legend = Self {
            generation: Some(model.device.generation()),
            units: model.trace.units(model, &registers),
            ..Self::default()
        };
        legend.add_names(model);
        Ok(legend)
    }

    /// `code` is what ran, if that is known.
    pub fn of_artifact(artifact: &Artifact, code: Option<&ControlCode>) -> Self {
        let reading = (artifact.read_placed_design()).or_else(|| artifact.read_design());
        let model = reading.and_then(|it| it.model.ok());
        match (
            code.map(Self::of_code).filter(|it| !it.units.is_empty()),
            model,
        ) {
            (Some(mut legend), Some(model)) if model.pdis.iter().all(|it| it.is_placed) => {
                legend.add_names(&model);
                legend
            }
            (None, Some(model)) => Self::of_model(&model).unwrap_or_default(),
            (legend, _) => legend.unwrap_or_default(),
        }
    }

    fn add_names(&mut self, model: &Model) {
        let positions = model.assumed_positions();
        for (tile, &position) in model.tiles.iter().zip(&positions) {
            if let (None, Some((name, _))) = (tile.position, &tile.declaration) {
                self.tiles.insert(position, name.clone());
                self.is_assumed = true;
            }
        }
        for (index, core) in model.cores.iter().enumerate() {
            let called = model.kernels_of(index).into_iter().map(str::to_owned);
            self.kernels.insert(positions[core.tile], called.collect());
        }
        let Ok(layout) = Layout::lower(model, Placement::default()) else {
            return;
        };
        // Once aiecc has lowered a FIFO, only its buffers bear its name.
        let buffers = layout.chains().into_iter().filter_map(|(start, chain)| {
            Some((start.channel, layout.memory_name(chain.first()?.1.memory)))
        });
        for (channel, name) in buffers.chain(layout.channel_names.clone()) {
            let tile = positions[channel.tile];
            let port = SwitchPort::of_channel(tile.kind(), channel.way, channel.index);
            self.channels.insert((tile, port), name);
        }
    }

    /// How many columns to the east of the design's the NPU's are: the driver chooses where a design
    /// runs. It is the shift that explains the most units.
    pub(super) fn shift(&self, capture: &Capture) -> u8 {
        let explained = |&shift: &u8| {
            let setups = (capture.units.iter()).filter_map(|it| Some((it, self.setup(it, shift)?)));
            let weights =
                setups.map(|(it, setup)| 2 + usize::from(it.packet_id == setup.packet.id));
            weights.sum::<usize>()
        };
        let shifts = (0..Generation::Npu2.facts().columns).rev();
        shifts.max_by_key(explained).unwrap_or_default()
    }

    pub(super) fn setup(&self, trace: &UnitTrace, shift: u8) -> Option<&UnitSetup> {
        let mut unit = trace.unit;
        unit.tile.column = unit.tile.column.checked_sub(shift)?;
        self.units.iter().find(|it| it.unit == unit)
    }

    /// Such as `core (0, 2)`.
    pub(super) fn unit_name(&self, TraceUnit { tile, kind }: TraceUnit) -> String {
        let label = self.tiles.get(&tile).cloned().unwrap_or(tile.to_string());
        match kind {
            UnitKind::Core => format!("core {label}"),
            UnitKind::Memory => format!("memory of core {label}"),
            UnitKind::Shim | UnitKind::MemoryTile => format!("{} {label}", tile.kind()),
        }
    }

    pub(super) fn kernels(&self, unit: TraceUnit) -> Vec<String> {
        let kernels = self.kernels.get(&unit.tile);
        let kernels = kernels.filter(|_| unit.kind == UnitKind::Core);
        kernels.cloned().unwrap_or_default()
    }

    /// Such as `@in, S2MM 0`.
    pub(super) fn port_name(&self, tile: Position, port: SwitchPort) -> String {
        let physical = port.as_channel(tile.kind());
        match self.channels.get(&(tile, port)) {
            Some(name) => format!("{name}, {physical}"),
            None => physical.to_string(),
        }
    }
}
