//! A design's dataflow, drawn.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::Serialize;

use crate::arch::{Bundle, TileId};
use crate::design::Model;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Notation {
    /// Graphviz's language.
    Dot,
    Mermaid,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "graph")]
pub(crate) struct GraphReport {
    notation: Notation,
    pub graph: String,
}

impl GraphReport {
    pub fn new(model: &Model, notation: Notation) -> Self {
        let edges = edges(model);
        let ends = edges.iter().flat_map(|&(from, to, _)| [from, to]);
        let tiles: BTreeSet<_> = ends.chain(model.cores.iter().map(|it| it.tile)).collect();
        let mut graph = String::from(match notation {
            Notation::Dot => "digraph {\n  rankdir=LR\n  node [shape=box]\n",
            Notation::Mermaid => "flowchart LR\n",
        });
        for tile in tiles {
            let (id, label) = (tile.0, notation.quoted(&label(model, tile)));
            let _ = match notation {
                Notation::Dot => writeln!(graph, "  t{id} [label={label}]"),
                Notation::Mermaid => writeln!(graph, "  t{id}[{label}]"),
            };
        }
        for (TileId(from), TileId(to), label) in edges {
            let label = notation.quoted(&label);
            let _ = match notation {
                Notation::Dot => writeln!(graph, "  t{from} -> t{to} [label={label}]"),
                Notation::Mermaid => writeln!(graph, "  t{from} -->|{label}| t{to}"),
            };
        }
        if let Notation::Dot = notation {
            graph.push_str("}\n");
        }
        Self { notation, graph }
    }
}

impl Notation {
    fn quoted(self, text: &str) -> String {
        let escape = |c: char| match (self, c) {
            (Self::Dot, '\n') => "\\n".to_owned(),
            (Self::Dot, '"' | '\\') => format!("\\{c}"),
            (Self::Mermaid, '\n') => "<br>".to_owned(),
            (Self::Mermaid, '"' | '#' | '<' | '>' | '&' | '`') => format!("#{};", c as u32),
            _ => c.to_string(),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }
}

/// The tile's name, and the kernels that it calls.
fn label(model: &Model, tile: TileId) -> String {
    (model.core_on(tile).into_iter())
        .flat_map(|core| model.kernels_of(core))
        .fold(model.tile_name(tile), |label, kernel| label + "\n" + kernel)
}

fn edges(model: &Model) -> Vec<(TileId, TileId, String)> {
    let fifos = model.fifos.iter().flat_map(|fifo| {
        let label = format!("@{}\n{} bytes", fifo.name, fifo.producer.bytes());
        fifo.consumers
            .iter()
            .map(move |end| (fifo.producer.tile, end.tile, label.clone()))
    });
    let flows = model.flows.iter().map(|flow| {
        let label = match (flow.source.bundle, flow.packet_id) {
            (Bundle::Trace, _) => "trace".to_owned(),
            (_, Some(id)) => format!("packet {id}"),
            (_, None) => format!("{} to {}", flow.source.index, flow.destination.index),
        };
        (flow.source.tile, flow.destination.tile, label)
    });
    let cascades = model
        .cascades
        .iter()
        .map(|&(from, to)| (from, to, "cascade".to_owned()));
    fifos.chain(flows).chain(cascades).collect()
}
