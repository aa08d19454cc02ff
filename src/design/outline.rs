//! The devices, sequences, kernels and linked files of a design: all that a build needs. They are
//! found even if other operations are not understood.

use std::collections::{HashMap, HashSet};

use super::spelling::{is_trace, name_of};
use super::{Selection, Type};
use crate::arch::DEFAULT_STACK_BYTES;
use crate::diagnostic::{Error, ErrorKind, Result, Span, suggestion};
use crate::mlir::{Bracket, Cursor, Kind, Operation};

#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// Every `aie.device` of the module.
    pub devices: Vec<DeviceOutline>,
    /// The index of the selected one; `None` if the module has none.
    pub selected: Option<usize>,
    /// The index of the selected sequence in that device.
    pub sequence: Option<usize>,
    /// The indices of the sequences that run once, before its first launch.
    pub set_up: Vec<usize>,
    /// The functions without a body that the selected device, or one it loads, can see.
    pub functions: Vec<Function>,
    /// The files that those devices link, each once.
    pub links: Vec<Link>,
    /// The cores of those devices. They are in the model's order.
    pub cores: Vec<CoreOutline>,
    /// Whether the sequence loads devices itself, which only a full ELF can do.
    pub reconfigures: bool,
}

#[derive(Debug)]
pub(crate) struct DeviceOutline {
    /// As spelled, so perhaps a placeholder such as `NPUDEVICE`.
    pub name: String,
    pub name_span: Span,
    /// `main` if it has none.
    pub symbol: String,
    pub sequences: Vec<SequenceOutline>,
}

#[derive(Debug)]
pub(crate) struct SequenceOutline {
    /// `sequence` if it has none.
    pub symbol: String,
    pub span: Span,
    /// Its region, with the braces.
    pub body: Span,
    /// Whether it holds only DMA and register operations, which cannot change the xclbin.
    pub only_transfers: bool,
}

/// A kernel, as the design declares it.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub symbol: String,
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
    pub link_with: Option<String>,
    pub span: Span,
}

/// A file that cores are linked with.
#[derive(Debug)]
pub(crate) struct Link {
    /// As the design spells it; not yet known to be a safe file name.
    pub file: String,
    /// The quoted name, at every place that gives it.
    pub spans: Vec<Span>,
    /// `link_with_mode = "merge"`: the file is LLVM IR.
    pub merge: bool,
    /// `elf_file`: the file is a finished core.
    pub finished_core: bool,
    /// The called functions that this file is to define. Empty if no core needs it.
    pub symbols: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct CoreOutline {
    pub span: Span,
    /// Indices into [`Outline::functions`] of what it calls.
    pub calls: Vec<usize>,
    /// Indices into [`Outline::links`].
    pub links: Vec<usize>,
    pub stack_size: Option<u64>,
    /// Whether its stack may lie elsewhere than at the start of its memory.
    pub moves_stack: bool,
}

impl CoreOutline {
    /// How much is reserved for its stack.
    pub fn stack_bytes(&self) -> u64 {
        self.stack_size.unwrap_or(DEFAULT_STACK_BYTES)
    }
}

/// The target of a call.
#[derive(Clone, Debug)]
pub(super) enum Callee<'t> {
    /// An index into [`Outline::functions`], and one into [`Outline::links`].
    Kernel(usize, Option<usize>),
    Inline(Operation<'t>),
}

/// The operations of a selection, for the reader.
#[derive(Debug)]
pub(super) struct Selected<'t> {
    /// The selected one, and then those that its sequences load.
    pub devices: Vec<SelectedDevice<'t>>,
    /// To be run in turn.
    pub sequences: Vec<Operation<'t>>,
}

#[derive(Debug)]
pub(super) struct SelectedDevice<'t> {
    /// An index into [`Outline::devices`].
    pub index: usize,
    /// The modules around the device, and then the device.
    pub ancestors: Vec<Operation<'t>>,
    /// Those beside the device, such as globals, and then its own.
    pub operations: Vec<Operation<'t>>,
    pub sequences: Vec<Operation<'t>>,
    pub callees: HashMap<String, Callee<'t>>,
}

/// A device, and the operations of the module around it that it may refer to.
struct Found<'t> {
    modules: Vec<Operation<'t>>,
    device: Operation<'t>,
    operations: Vec<Operation<'t>>,
    sequences: Vec<Operation<'t>>,
}

impl Outline {
    #[cfg(feature = "cli")]
    pub(super) fn devices_among(top: Vec<Operation<'_>>) -> Vec<DeviceOutline> {
        let mut found = Vec::new();
        find_devices(top, &[], &mut found);
        found.iter().map(DeviceOutline::of).collect()
    }

    pub(super) fn of<'t>(
        top: Vec<Operation<'t>>,
        selection: &Selection,
    ) -> Result<(Self, Option<Selected<'t>>)> {
        let mut found = Vec::new();
        find_devices(top, &[], &mut found);
        let mut outline = Self {
            devices: found.iter().map(DeviceOutline::of).collect(),
            ..Self::default()
        };

        let symbols: Vec<_> = outline
            .devices
            .iter()
            .map(|it| it.symbol.as_str())
            .collect();
        let runnable = found.iter().position(|it| !it.sequences.is_empty());
        outline.selected = choose(
            "device",
            selection.device_symbol.as_deref(),
            &symbols,
            "main",
            runnable,
        )?;
        let Some(selected) = outline.selected else {
            return Ok((outline, None));
        };
        let symbols: Vec<_> = outline.devices[selected]
            .sequences
            .iter()
            .map(|it| it.symbol.as_str())
            .collect();
        let listed = selection.sequence.iter().flat_map(|it| it.split(','));
        for symbol in listed
            .map(|it| Some(it.trim()))
            .chain(selection.sequence.is_none().then_some(None))
        {
            outline.set_up.extend(outline.sequence);
            outline.sequence = choose("sequence", symbol, &symbols, "sequence", None)?;
        }
        let chosen = outline.set_up.iter().chain(&outline.sequence);
        let sequences: Vec<_> = chosen
            .map(|&it| found[selected].sequences[it].clone())
            .collect();
        let devices = outline.add_devices(&found, selected, sequences.iter().collect());
        Ok((outline, Some(Selected { devices, sequences })))
    }

    fn add_devices<'f, 't>(
        &mut self,
        found: &'f [Found<'t>],
        selected: usize,
        mut sequences: Vec<&'f Operation<'t>>,
    ) -> Vec<SelectedDevice<'t>> {
        let mut devices = vec![self.add_device(found, selected)];
        let mut added = HashSet::from([selected]);
        while let Some(sequence) = sequences.pop() {
            let mut loaded = Vec::new();
            sequence.walk(&mut |operation| match &*name_of(operation) {
                "aiex.configure" => loaded.push(symbol_of(operation)),
                "aiex.npu.load_pdi" => loaded.push(
                    operation
                        .attributes()
                        .get("device_ref")
                        .and_then(|mut it| it.symbol().ok()),
                ),
                _ => {}
            });
            self.reconfigures |= !loaded.is_empty();
            for symbol in loaded.into_iter().flatten() {
                let index = self.devices.iter().position(|it| it.symbol == symbol);
                if let Some(index) = index.filter(|&index| added.insert(index)) {
                    devices.push(self.add_device(found, index));
                    sequences.extend(&found[index].sequences);
                }
            }
        }
        devices
    }

    fn add_device<'t>(&mut self, found: &[Found<'t>], index: usize) -> SelectedDevice<'t> {
        let operations = found[index].operations.clone();
        let named = |name| operations.iter().filter(move |it| name_of(it) == name);
        let callees = named("func.func")
            .filter_map(|function| {
                let symbol = symbol_of(function)?;
                let callee = if function.regions().is_empty() {
                    self.add_function(function, symbol.clone())
                } else {
                    Callee::Inline(function.clone())
                };
                Some((symbol, callee))
            })
            .collect();
        named("aie.core").for_each(|core| self.add_core(core, &callees));
        let sequences = found[index].sequences.clone();
        SelectedDevice {
            index,
            ancestors: [&found[index].modules[..], &[found[index].device.clone()]].concat(),
            operations,
            sequences,
            callees,
        }
    }

    fn add_function<'t>(&mut self, function: &Operation<'t>, symbol: String) -> Callee<'t> {
        let mut rest = function.operands.clone();
        let list = rest.find(|node| node.kind() == Kind::Group(Bracket::Round));
        let parameters = list.and_then(|it| it.inside().list(|it| Ok(it.parameter()?.1)).ok());
        let result = rest.eat("->").then(|| {
            rest.optional_group(Bracket::Round)
                .unwrap_or(rest)
                .ty()
                .ok()
        });

        let attributes = function.attributes();
        let merge = attributes.string("link_with_mode").as_deref() == Some("merge");
        let link = attributes
            .get("link_with")
            .and_then(|mut name| self.add_link(&mut name, merge));
        self.functions.push(Function {
            symbol,
            parameters: parameters.unwrap_or_default(),
            result: result.flatten(),
            link_with: link.map(|link| self.links[link].file.clone()),
            span: function.span,
        });
        Callee::Kernel(self.functions.len() - 1, link)
    }

    fn add_core(&mut self, core: &Operation<'_>, callees: &HashMap<String, Callee<'_>>) {
        let attributes = core.attributes();
        let mut links = Vec::new();
        for (key, merge) in [
            ("link_with", false),
            ("link_files", false),
            ("link_merge_files", true),
        ] {
            let Some(mut value) = attributes.get(key) else {
                continue;
            };
            let mut names = value.optional_group(Bracket::Square).unwrap_or(value);
            while let Some(link) = self.add_link(&mut names, merge) {
                links.push(link);
                names.eat(",");
            }
        }
        let (fallback, calls) = (links.first().copied(), kernels_called(core, callees));
        for &(function, link) in &calls {
            let Some(link) = link.or(fallback) else {
                continue;
            };
            push_new(&mut links, link);
            push_new(
                &mut self.links[link].symbols,
                self.functions[function].symbol.clone(),
            );
        }
        // A core with a body is compiled, whatever file it names for the result.
        if core.children().all(|it| name_of(&it) == "aie.end")
            && let Some(link) = attributes
                .get("elf_file")
                .and_then(|mut name| self.add_link(&mut name, false))
        {
            self.links[link].finished_core = true;
            links.push(link);
        }
        self.cores.push(CoreOutline {
            span: core.span,
            calls: calls.iter().map(|it| it.0).collect(),
            links,
            stack_size: attributes.number("stack_size").ok().flatten(),
            moves_stack: ["stack_address", "stack_bank"]
                .iter()
                .any(|it| attributes.get(it).map(Cursor::ignore).is_some()),
        });
    }

    fn add_link(&mut self, name: &mut Cursor<'_>, merge: bool) -> Option<usize> {
        let span = name.peek()?.span();
        let file = name.string().ok().filter(|file| !file.is_empty())?;
        let index = self
            .links
            .iter()
            .position(|link| link.file == file)
            .unwrap_or_else(|| {
                self.links.push(Link {
                    file,
                    spans: Vec::new(),
                    merge: false,
                    finished_core: false,
                    symbols: Vec::new(),
                });
                self.links.len() - 1
            });
        self.links[index].spans.push(span);
        self.links[index].merge |= merge;
        Some(index)
    }
}

impl DeviceOutline {
    fn of(found: &Found<'_>) -> Self {
        let list = found
            .device
            .operands
            .peek()
            .filter(|it| it.kind() == Kind::Group(Bracket::Round));
        let mut words = list.into_iter().flat_map(|list| list.inside());
        let first = words
            .next()
            .map_or(found.device.name.span(), |it| it.span());
        let name_span = words.last().map_or(first, |last| first.to(last.span()));
        let text = found.device.operands.tree().source().text();
        Self {
            name: text[name_span.range()].trim_matches('"').into(),
            name_span,
            symbol: symbol_of(&found.device).unwrap_or_else(|| "main".into()),
            sequences: found.sequences.iter().map(SequenceOutline::of).collect(),
        }
    }
}

impl SequenceOutline {
    fn of(sequence: &Operation<'_>) -> Self {
        let mut only_transfers = true;
        sequence.walk(&mut |operation| only_transfers &= is_transfer(&name_of(operation)));
        Self {
            symbol: sequence_symbol(sequence),
            span: sequence.span,
            body: sequence.body().map_or(sequence.span, |body| body.span()),
            only_transfers,
        }
    }
}

/// Whether the operation, in a sequence, leaves the array's configuration to the rest of the design.
fn is_transfer(name: &str) -> bool {
    let configures = is_trace(name)
        || name.contains("scratchpad")
        || name.contains("load_pdi")
        || name.contains("reset_for");
    let transfers = [
        "aiex.npu.",
        "aiex.dma_",
        "aie.dma_bd",
        "arith.",
        "scf.",
        "memref.",
    ];
    !configures
        && (transfers.iter().any(|prefix| name.starts_with(prefix))
            || [
                "aie.end",
                "aie.next_bd",
                "aie.use_lock",
                "aiex.set_lock",
                "func.return",
            ]
            .contains(&name))
}

fn find_devices<'t>(
    operations: Vec<Operation<'t>>,
    modules: &[Operation<'t>],
    found: &mut Vec<Found<'t>>,
) {
    let is_shared = |it: &&Operation<'_>| {
        matches!(
            &*name_of(it),
            "func.func" | "memref.global" | "aiex.scratchpad_parameter"
        )
    };
    let shared: Vec<_> = operations.iter().filter(is_shared).cloned().collect();
    for operation in operations {
        match &*name_of(&operation) {
            "module" => {
                let children = operation.children().collect();
                find_devices(children, &[modules, &[operation]].concat(), found);
            }
            "aie.device" => {
                let operations: Vec<_> =
                    shared.iter().cloned().chain(operation.children()).collect();
                let sequences = operations
                    .iter()
                    .filter(|it| is_sequence(it))
                    .cloned()
                    .collect();
                found.push(Found {
                    modules: modules.to_vec(),
                    device: operation,
                    operations,
                    sequences,
                });
            }
            _ => {}
        }
    }
}

fn is_sequence(operation: &Operation<'_>) -> bool {
    match &*name_of(operation) {
        "aie.runtime_sequence" => true,
        // Before the sequence had an operation of its own.
        "func.func" => operation
            .children()
            .any(|it| name_of(&it).starts_with("aiex.npu.")),
        _ => false,
    }
}

/// The `@name` among an operation's operands, or else its `sym_name`.
pub(super) fn symbol_of(operation: &Operation<'_>) -> Option<String> {
    let mut operands = operation.operands.clone();
    while !operands.at(Kind::Symbol) && operands.next().is_some() {}
    operands
        .symbol()
        .ok()
        .or_else(|| operation.attributes().string("sym_name"))
}

/// Its symbol, or the one that aiecc gives a sequence which has none.
pub(super) fn sequence_symbol(sequence: &Operation<'_>) -> String {
    symbol_of(sequence).unwrap_or_else(|| "sequence".into())
}

/// The kernels that a core calls, directly or through functions with a body, each with its link.
fn kernels_called(
    core: &Operation<'_>,
    callees: &HashMap<String, Callee<'_>>,
) -> Vec<(usize, Option<usize>)> {
    let (mut kernels, mut seen) = (Vec::new(), HashSet::new());
    let mut symbols = calls_within(core);
    let mut next = 0;
    while let Some(symbol) = symbols.get(next) {
        match callees.get(symbol).filter(|_| seen.insert(symbol.clone())) {
            Some(&Callee::Kernel(function, link)) => kernels.push((function, link)),
            Some(Callee::Inline(function)) => symbols.extend(calls_within(function)),
            None => {}
        }
        next += 1;
    }
    kernels
}

fn calls_within(body: &Operation<'_>) -> Vec<String> {
    let mut symbols = Vec::new();
    body.walk(&mut |operation| {
        if name_of(operation) == "func.call" {
            symbols.extend(symbol_of(operation));
        }
    });
    symbols
}

/// The index of the `wanted` symbol. Without one, that of `usual`, or else `preferred`, or else 0.
fn choose(
    what: &str,
    wanted: Option<&str>,
    symbols: &[&str],
    usual: &str,
    preferred: Option<usize>,
) -> Result<Option<usize>> {
    let find = |name: &str| symbols.iter().position(|&symbol| symbol == name);
    let Some(wanted) = wanted.map(|it| it.trim_start_matches('@')) else {
        return Ok(find(usual)
            .or(preferred)
            .or((!symbols.is_empty()).then_some(0)));
    };
    find(wanted).map(Some).ok_or_else(|| {
        let help = suggestion(wanted, symbols.iter().copied()).unwrap_or_else(|| {
            match symbols.is_empty() {
                true => format!("it has no {what} at all"),
                false => format!("it has `{}`", symbols.join("`, `")),
            }
        });
        Error::new(
            ErrorKind::Usage,
            format!("the design has no {what} named `{wanted}`"),
        )
        .help(help)
    })
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
