//! Looking inside a run: what passes through FIFOs, and where a NaN first appears.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use crate::arch::{Channel, ElementType, Memory};
use crate::design::ir::Value;
use crate::design::{Call, Layout, Model, Type, element_type};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::format::Number;
use crate::machine::FifoId;
use crate::sim::arena::Arena;
use crate::sim::protocol::NonFinite;

/// Keeps what a FIFO carries in one launch.
pub(super) struct Tap {
    pub fifo: FifoId,
    /// The one that sends. With `None` the ends share memory, and objects count as they are released.
    pub channel: Option<Channel>,
    pub data: Vec<u8>,
    file: File,
}

impl Tap {
    pub fn new(layout: &Layout, fifo: u32, file: OwnedFd) -> Self {
        let fifo = FifoId(fifo);
        Self {
            fifo,
            channel: layout.ends[fifo][0].channel,
            data: Vec::new(),
            file: file.into(),
        }
    }

    /// Replaces the file's contents, and starts afresh.
    pub fn save(&mut self) -> io::Result<()> {
        let data = std::mem::take(&mut self.data);
        self.file.set_len(0)?;
        self.file.write_all_at(&data, 0)
    }
}

/// Looks at the float buffers of each call, before and after it, until one holds such a value.
pub(super) struct Search<'a> {
    model: &'a Model,
    layout: &'a Layout,
    wanted: NonFinite,
    /// The latest call of each core.
    calls: HashMap<usize, WatchedCall>,
    /// By core and function.
    counts: HashMap<(usize, usize), u64>,
    pub finding: Option<Diagnostic>,
}

struct WatchedCall {
    function: usize,
    span: Span,
    buffers: Vec<FloatBuffer>,
}

struct FloatBuffer {
    argument: usize,
    buffer: u32,
    bytes: Range<usize>,
    element: ElementType,
}

impl<'a> Search<'a> {
    pub fn new(model: &'a Model, layout: &'a Layout, wanted: NonFinite) -> Self {
        Self {
            model,
            layout,
            wanted,
            calls: HashMap::new(),
            counts: HashMap::new(),
            finding: None,
        }
    }

    pub fn before(&mut self, call: Call<'_>, arena: &mut Arena) {
        let types = &self.model.functions[call.function].parameters;
        let buffers =
            types
                .iter()
                .zip(call.arguments)
                .enumerate()
                .filter_map(|(argument, pair)| {
                    let (Type::MemRef(shaped), &Value::Address(Memory::Tile(buffer), offset)) =
                        pair
                    else {
                        return None;
                    };
                    let element = element_type(shaped.element).filter(|it| it.is_float())?;
                    let bytes = offset as usize..offset as usize + shaped.bytes()? as usize;
                    Some(FloatBuffer {
                        argument,
                        buffer,
                        bytes,
                        element,
                    })
                });
        let (function, span, buffers) = (call.function, call.span, buffers.collect());
        self.calls.insert(
            call.core,
            WatchedCall {
                function,
                span,
                buffers,
            },
        );
        *self.counts.entry((call.core, function)).or_default() += 1;
        self.look(call.core, arena, "is given to");
    }

    pub fn after(&mut self, core: usize, arena: &mut Arena) {
        self.look(core, arena, "is made by");
    }

    fn look(&mut self, core: usize, arena: &mut Arena, verb: &str) {
        let (None, Some(call)) = (&self.finding, self.calls.get(&core)) else {
            return;
        };
        let found = call.buffers.iter().find_map(|it| {
            let bytes = arena.bytes(it.buffer).get(it.bytes.clone())?;
            let index = Number::all(it.element, bytes).position(|it| self.wanted.is(it.value()))?;
            Some((it, index))
        });
        self.finding = found.map(
            |(
                FloatBuffer {
                    argument, buffer, ..
                },
                index,
            )| {
                let (what, symbol) = (
                    self.wanted.name(),
                    &self.model.functions[call.function].symbol,
                );
                let (count, core) = (
                    self.counts[&(core, call.function)],
                    self.model.core_name(core),
                );
                let buffer = self.layout.memory_name(Memory::Tile(*buffer));
                let place = format!("it is element {index} of argument {argument}, {buffer}");
                Diagnostic::warning(format!(
                    "the first {what} {verb} call {count} of `{symbol}` on {core}"
                ))
                .coded(Code::NotFinite)
                .label(self.model.place(call.span), place)
                .note("calls count from 1, and elements and arguments from 0")
            },
        );
    }
}
