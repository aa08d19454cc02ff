//! Reads the operations of a device into a model.

mod addresses;
mod dma;
mod endpoints;
mod fifos;
mod overlay;
mod routes;
mod storage;
pub(super) mod syntax;
mod trace;

use std::collections::HashMap;

use super::harmless::{expect_all_read, expect_header_read};
use super::outline::{Selected, symbol_of};
use super::scope::{Item, Scope, results};
use super::spelling::{is_trace, name_of, unknown, unsupported};
use super::{
    DeviceOutline, Model, Outline, Scratchpad, ScratchpadKind, ScratchpadParameter, Selection,
    Type, compile,
};
use crate::arch::{Device, TileId};
use crate::diagnostic::{Code, Error, Result};
use crate::machine::Config;
use crate::mlir::{Operation, Scalar, Tree};

/// As much of a model as could be read.
#[derive(Debug)]
pub(super) struct Read {
    pub model: Model,
    /// The first thing that was left out.
    pub failure: Option<Error>,
}

struct Reader<'t> {
    model: Model,
    scope: Scope<'t>,
    /// How many descriptors without an id each tile has so far.
    unnumbered: HashMap<TileId, u16>,
    switches: routes::Switches,
    routes: endpoints::Routes,
}

/// Symbols may be used before they are declared, so operations are read in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pass {
    Tiles,
    Declarations,
    References,
    Streams,
    Bodies,
}

fn pass_of(name: &str) -> Pass {
    match name {
        "aie.tile"
        | "aie.logical_tile"
        | "arith.constant"
        | "memref.global"
        | "aiex.scratchpad_parameter" => Pass::Tiles,
        "aie.buffer"
        | "aie.lock"
        | "aie.objectfifo"
        | "aie.shim_dma_allocation"
        | "aie.route_endpoint"
        | "aie.external_buffer"
        | "aie.bd_chain" => Pass::Declarations,
        "aie.get_buffer" | "aie.get_lock" => Pass::References,
        "aie.flow" | "aie.packet_flow" | "aie.route" | "aie.switchbox" | "aie.shim_mux"
        | "aie.trace" => Pass::Streams,
        _ => Pass::Bodies,
    }
}

/// `device` is that of the selected `aie.device`, and of all the others if the selection replaces it.
pub(super) fn read<'t>(
    tree: &'t Tree,
    device: Device,
    selection: &Selection,
    outline: &Outline,
    selected: &'t Selected<'t>,
) -> Read {
    let mut model = empty_model(tree, device, selection, outline);
    // A failure does not end the reading, since the sequence may be understood all the same.
    let (mut scopes, mut failures) = (Vec::new(), Vec::new());
    for part in &selected.devices {
        let DeviceOutline { name, symbol, .. } = &outline.devices[part.index];
        let own = name.parse().ok().filter(|_| selection.device.is_none());
        // aiecc numbers the PDIs from 1.
        let pdi = model.add_pdi(part.index as u16 + 1, symbol.clone(), own.unwrap_or(device));
        let mut reader = Reader {
            model,
            scope: Scope {
                values: HashMap::new(),
                symbols: HashMap::new(),
                callees: &part.callees,
                sequences: &part.sequences,
                pdi,
            },
            unnumbered: HashMap::new(),
            switches: routes::Switches::default(),
            routes: endpoints::Routes::default(),
        };
        let mut operations: Vec<_> = part.operations.iter().map(|it| (name_of(it), it)).collect();
        operations.sort_by_cached_key(|(name, _)| pass_of(name));
        failures.extend(
            part.ancestors
                .iter()
                .filter_map(|it| expect_header_read(it).err()),
        );
        let first_body = operations.partition_point(|(name, _)| pass_of(name) < Pass::Bodies);
        for (name, operation) in &operations[..first_body] {
            failures.extend(reader.operation(name, operation).err());
        }
        reader.trace_switches();
        failures.extend(reader.connect_routes().err());
        for (name, operation) in &operations[first_body..] {
            failures.extend(reader.operation(name, operation).err());
        }
        reader.connect_cascades();
        model = reader.model;
        scopes.push(reader.scope);
    }
    if !selected.sequences.is_empty() {
        match compile::sequence(&mut model, &scopes, &selected.sequences) {
            Ok(sequence) => model.sequence = Some(sequence),
            Err(error) => failures.push(error),
        }
    }
    storage::add_loose_memory(&mut model);
    storage::add_undeclared_locks(&mut model);
    overlay::add_control_routes(&mut model);
    if selection.aiecc.has_sequential_addresses {
        addresses::assign_sequential_addresses(&mut model, outline);
    }
    Read {
        model,
        // What was not understood may well define the names that seem to be missing.
        failure: failures
            .into_iter()
            .min_by_key(|it| it.diagnostics()[0].is(Code::InvalidDesign)),
    }
}

fn empty_model(tree: &Tree, device: Device, selection: &Selection, outline: &Outline) -> Model {
    Model {
        config: Config::new(tree.source().clone(), device),
        is_only_device: outline.devices.len() == 1,
        aiecc: selection.aiecc,
        fifos: Vec::new(),
        links: Vec::new(),
        allocations: Vec::new(),
        chosen_channels: Vec::new(),
        cores: Vec::new(),
        functions: outline.functions.clone(),
        sequence: None,
        scratchpad: Scratchpad::default(),
        assumed_overlay: None,
        trace: Default::default(),
    }
}

impl<'t> Reader<'t> {
    fn operation(&mut self, name: &str, operation: &Operation<'t>) -> Result<()> {
        match name {
            _ if operation.is_generic() => return Err(unknown(operation)),
            "aie.tile" => self.tile(operation)?,
            "aie.logical_tile" => self.logical_tile(operation)?,
            "arith.constant" => self.constant(operation)?,
            "aiex.scratchpad_parameter" => self.scratchpad_parameter(operation)?,
            "aie.buffer" => self.buffer(operation)?,
            "aie.lock" => self.lock(operation)?,
            "aie.get_buffer" | "aie.get_lock" => self.reference(operation)?,
            // These are read where they are used.
            "memref.global" | "aie.bd_chain" => {
                self.declare(operation, Item::Deferred(operation.clone()));
                return expect_header_read(operation);
            }
            "func.func" => return expect_header_read(operation),
            "aie.runtime_sequence" => return Ok(()),
            "aie.objectfifo" => self.fifo(operation)?,
            "aie.objectfifo.link" => self.link(operation)?,
            "aie.objectfifo.allocate" => self.allocate(operation)?,
            "aie.shim_dma_allocation" => self.shim_allocation(operation)?,
            "aie.mem" | "aie.memtile_dma" | "aie.shim_dma" => {
                self.inner_storage(operation)?;
                self.dma_program(operation)?;
            }
            "aie.flow" => self.flow(operation)?,
            "aie.packet_flow" => self.packet_flow(operation)?,
            "aie.route_endpoint" => self.route_endpoint(operation)?,
            "aie.route" => self.route(operation)?,
            "aie.cascade_flow" => self.cascade_flow(operation)?,
            "aie.configure_cascade" => self.configure_cascade(operation)?,
            "aie.switchbox" => self.switchbox(operation)?,
            "aie.shim_mux" => self.shim_mux(operation)?,
            "aie.core" => {
                self.inner_storage(operation)?;
                let core = compile::core(&mut self.model, &self.scope, operation)?;
                self.model.cores.push(core);
                // The compiler has looked for what is unread.
                return Ok(());
            }
            "aie.end" | "aie.wire" => {}
            "aie.external_buffer"
            | "aie.buffer_decl"
            | "aie.lock_decl"
            | "aie.objectfifo_rearm_binding" => {
                self.declare(operation, Item::Unmodelled);
            }
            "aie.trace" => self.trace(operation)?,
            _ if is_trace(name) => {}
            _ => return Err(unknown(operation)),
        }
        expect_all_read(operation)
    }

    /// Binds the operation's result and its symbol, whichever it has.
    fn declare(&mut self, operation: &Operation<'t>, item: Item<'t>) {
        if let Some(symbol) = symbol_of(operation) {
            self.scope.symbols.insert(symbol, item.clone());
        }
        if let Some((result, _)) = results(operation).first() {
            self.scope.values.insert(result.text(), item);
        }
    }

    fn reference(&mut self, operation: &Operation<'t>) -> Result<()> {
        let item = self.scope.find(
            &mut operation.operands.clone(),
            "a buffer or a lock",
            |it| Some(it.clone()),
        )?;
        self.declare(operation, item);
        Ok(())
    }

    /// `aiex.scratchpad_parameter @name : i32`, which all the devices of a module share.
    fn scratchpad_parameter(&mut self, operation: &Operation<'t>) -> Result<()> {
        let (mut operands, attributes) = (operation.operands.clone(), operation.attributes());
        let name = operands.symbol()?;
        operands.expect(":")?;
        let Type::Scalar(ty @ (Scalar::Bf16 | Scalar::Int { bits: 1..=32, .. })) = operands.ty()?
        else {
            return Err(unsupported(
                operation,
                "a scratchpad parameter of this type",
            ));
        };
        // aiecc adds these two. Before that, the parameter's uses set its kind.
        let kind = match attributes.number::<u8>("kind")? {
            None => None,
            Some(0) => Some(ScratchpadKind::Core),
            Some(1) => Some(ScratchpadKind::Plain),
            Some(2) => Some(ScratchpadKind::Repeat),
            Some(_) => {
                return Err(unsupported(
                    operation,
                    "a scratchpad parameter of this kind",
                ));
            }
        };
        let word = attributes.number("state_table_idx")?;
        let all = &mut self.model.scratchpad.parameters;
        let index = all.iter().position(|it| it.name == name);
        let index = index.unwrap_or_else(|| {
            all.push(ScratchpadParameter {
                name,
                ty,
                word: word.or(kind.is_none().then_some(all.len() as u8)),
                kind: kind.unwrap_or(ScratchpadKind::Core),
                is_used: false,
            });
            all.len() - 1
        });
        self.declare(operation, Item::Scratchpad(index));
        Ok(())
    }

    fn constant(&mut self, operation: &Operation<'t>) -> Result<()> {
        let (bits, scalar) = syntax::scalar_constant(operation)?;
        self.declare(operation, Item::Constant(bits, scalar));
        Ok(())
    }
}

/// What messages call the thing that an operation declares: `@symbol`, or else `%result`.
fn display_name(operation: &Operation<'_>) -> String {
    match symbol_of(operation) {
        Some(symbol) => format!("@{symbol}"),
        None => operation.results.peek().map_or("", |it| it.text()).into(),
    }
}
