//! What `inspect` says of a design.

use std::fmt;

use serde::Serialize;

use crate::arch::PROGRAM_BYTES;
use crate::check::estimates::Estimate;
use crate::check::{Gauge, TileUsage, usage};
use crate::design::{Layout, Model, Placement, Reading};
use crate::diagnostic::counted;
use crate::{Diagnostic, ErrorKind, Parameter, Result};

#[derive(Default, Serialize)]
#[serde(tag = "kind", rename = "design")]
pub(crate) struct DesignReport {
    /// As the design spells it, so perhaps a placeholder.
    device: Option<String>,
    /// The runtime sequences of the selected device.
    sequences: Vec<String>,
    args: Vec<Parameter>,
    links: Vec<LinkReport>,
    cores: usize,
    fifos: Vec<FifoReport>,
    tiles: Vec<TileUsage>,
    /// Why `fifos` and `tiles` are empty, if they are.
    pub not_understood: Option<Diagnostic>,
    /// For each core, if the design has kernels.
    estimates: Vec<EstimateReport>,
    /// Why `estimates` is empty although the design has kernels.
    pub not_counted: Option<Diagnostic>,
}

#[derive(Serialize)]
struct EstimateReport {
    tile: String,
    stack: Gauge,
    statics: u64,
    program: Gauge,
}

#[derive(Serialize)]
struct LinkReport {
    file: String,
    symbols: Vec<String>,
}

#[derive(Serialize)]
struct FifoReport {
    name: String,
    bytes: u64,
    shared_memory: bool,
    /// The producer first.
    ends: Vec<EndReport>,
}

#[derive(Serialize)]
struct EndReport {
    tile: String,
    /// As aiecc allocates them, which is often not the declared depth.
    objects: usize,
    channel: Option<u8>,
}

impl DesignReport {
    /// `model` is the reading's own, or else stands in for it where the device is a placeholder.
    pub fn new(reading: &Reading, model: &Result<Model>) -> Self {
        let outline = &reading.outline;
        let device = outline.selected.map(|it| &outline.devices[it]);
        let known = reading.device().ok().map(|it| it.name().to_owned());
        let sequences = device.iter().flat_map(|it| &it.sequences);
        let links = outline.links.iter().map(|it| LinkReport {
            file: it.file.clone(),
            symbols: it.symbols.clone(),
        });
        let mut report = Self {
            device: known.or(device.map(|it| it.name.clone())),
            sequences: sequences.map(|it| it.symbol.clone()).collect(),
            args: reading.parameters.clone().unwrap_or_default(),
            links: links.collect(),
            cores: outline.cores.len(),
            ..Self::default()
        };
        let model = model.as_ref().map_err(crate::Error::duplicate);
        match model.and_then(|it| Ok((it, Layout::lower(it, Placement::default())?))) {
            Ok((model, layout)) => {
                report.fifos = fifos(model, &layout);
                report.tiles = usage(outline, model, &layout);
            }
            Err(error) => {
                report.not_understood = crate::check::stopped_by(&error).into_iter().next()
            }
        }
        report
    }

    /// Adds the estimates for the cores of `model`, and counts their statics in their tiles' bytes.
    pub fn count_kernels(&mut self, model: &Model, estimates: Result<Vec<Estimate>>) -> Result<()> {
        let estimates = match estimates {
            Ok(estimates) => estimates,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                let message = format!("the kernels are not counted: {}", error.message());
                self.not_counted = Some(Diagnostic::new_note(message));
                return Ok(());
            }
        };
        for (core, estimate) in model.cores.iter().zip(estimates) {
            let Some(tile) = self.tiles.iter_mut().find(|it| it.id == core.tile) else {
                continue;
            };
            tile.bytes.used = tile.bytes.used.saturating_add(estimate.static_bytes);
            self.estimates.push(EstimateReport {
                tile: tile.name.clone(),
                stack: Gauge {
                    used: estimate.stack_bytes,
                    limit: tile.stack_bytes,
                },
                statics: estimate.static_bytes,
                program: Gauge {
                    used: estimate.program_bytes,
                    limit: PROGRAM_BYTES,
                },
            });
        }
        Ok(())
    }
}

fn fifos(model: &Model, layout: &Layout) -> Vec<FifoReport> {
    let fifos = model.fifos.iter().zip(&layout.ends).map(|(fifo, lowered)| {
        let ends = fifo.ends().zip(lowered).map(|(end, lowered)| EndReport {
            tile: model.tile_name(end.tile),
            objects: lowered.pool.map_or(0, |it| layout.pools[it].objects.len()),
            channel: lowered.channel.map(|it| it.index),
        });
        FifoReport {
            name: fifo.name.clone(),
            bytes: fifo.producer.bytes(),
            shared_memory: lowered
                .iter()
                .all(|it| it.pool.is_some() && it.channel.is_none()),
            ends: ends.collect(),
        }
    });
    fifos.collect()
}

impl fmt::Display for DesignReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.device.as_deref().unwrap_or("no device");
        let cores = counted(self.cores, "core");
        writeln!(f, "design for {device}, with {cores}")?;
        if self.sequences.len() > 1 {
            writeln!(f, "  sequences: {}", self.sequences.join(", "))?;
        }
        write_arguments(f, &self.args)?;
        for LinkReport { file, symbols } in &self.links {
            writeln!(f, "  links {file}: {}", symbols.join(", "))?;
        }

        if !self.fifos.is_empty() {
            writeln!(f)?;
        }
        for fifo in &self.fifos {
            let end = |end: &EndReport| match end.objects {
                0 => end.tile.clone(),
                objects => format!("{} x{objects}", end.tile),
            };
            let consumers: Vec<_> = fifo.ends[1..].iter().map(end).collect();
            write!(f, "@{}, {} bytes", fifo.name, fifo.bytes)?;
            if fifo.shared_memory {
                write!(f, ", in shared memory")?;
            }
            writeln!(f, ": {} -> {}", end(&fifo.ends[0]), consumers.join(", "))?;
        }

        let width = self.tiles.iter().map(|it| it.name.chars().count()).max();
        let Some(width) = width else {
            return Ok(());
        };
        let mut row = |name: &str, [bytes, locks, descriptors, mm2s, s2mm]: [String; 5]| {
            write!(f, "\n{name:width$}  {bytes:>15}  {locks:>6}")?;
            write!(f, "  {descriptors:>11}  {mm2s:>5}  {s2mm:>5}")
        };
        let titles = ["bytes", "locks", "descriptors", "MM2S", "S2MM"];
        row("", titles.map(String::from))?;
        let cell = |Gauge { used, limit }| match limit {
            0 => "-".to_owned(),
            _ => format!("{used}/{limit}"),
        };
        for it in &self.tiles {
            let gauges = [it.bytes, it.locks, it.descriptors, it.mm2s, it.s2mm];
            row(&it.name, gauges.map(cell))?;
        }
        writeln!(f)?;

        let mut row = |name: &str, [stack, statics, program]: [String; 3]| {
            write!(
                f,
                "\n{name:width$}  {stack:>15}  {statics:>7}  {program:>11}"
            )
        };
        if self.estimates.is_empty() {
            return Ok(());
        }
        row(
            "estimated bytes",
            ["stack", "statics", "program"].map(String::from),
        )?;
        for it in &self.estimates {
            row(
                &it.tile,
                [cell(it.stack), it.statics.to_string(), cell(it.program)],
            )?;
        }
        writeln!(f)
    }
}

pub(super) fn write_arguments(f: &mut fmt::Formatter<'_>, parameters: &[Parameter]) -> fmt::Result {
    for (index, it) in parameters.iter().enumerate() {
        let (name, direction, declared) = (&it.name, it.direction, &it.declared_type);
        write!(f, "  argument {index}: {name}, {direction}, {declared}")?;
        match it.extent {
            Some(extent) => writeln!(f, ", {extent} bytes used")?,
            None => writeln!(f)?,
        }
    }
    Ok(())
}
