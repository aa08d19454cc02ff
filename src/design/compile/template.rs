//! Blocks that describe a buffer descriptor: `use_lock`, `dma_bd`, `next_bd`.

use super::memory::layout_of;
use super::{Compiler, Dialect, Local};
use crate::arch::{Iteration, LockAction, Packet};
use crate::design::ir::{LockOperand, Reg, Template};
use crate::design::reader::syntax;
use crate::design::scope::undefined;
use crate::design::spelling::{invalid, name_of, unsupported};
use crate::diagnostic::Result;
use crate::mlir::{Attributes, Block, Bracket, Cursor, Kind, Operation};

impl Template {
    /// The whole of a buffer, with no locks.
    fn of(operation: &Operation<'_>, buffer: &Local, offset: Reg) -> Result<Self> {
        let shaped = layout_of(operation, &buffer.ty)?;
        Ok(Self {
            buffer: buffer.register,
            element_bits: shaped.element.bits(),
            buffer_elements: shaped.elements(),
            offset,
            length: None,
            offset_parameter: None,
            length_parameter: None,
            dimensions: Vec::new(),
            padding: Vec::new(),
            iteration: Iteration::default(),
            packet: None,
            id: None,
            acquire: None,
            release: None,
            next: None,
            span: operation.span,
        })
    }
}

/// The index of the block that `^label` names.
pub(super) fn block_named(blocks: &[Block<'_>], cursor: &mut Cursor<'_>) -> Result<usize> {
    let here = cursor.clone();
    let label = cursor.require(Kind::Label)?.text();
    let labels = || {
        blocks
            .iter()
            .map(|block| block.label.map_or("^", |it| it.text()))
    };
    let index = labels().position(|it| it == label);
    index.ok_or_else(|| undefined(&here, '^', &label[1..], labels().map(|it| &it[1..])))
}

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    /// `aie.use_lock(%lock, Release, 1)`
    pub(super) fn lock_operand(&mut self, operation: &Operation<'t>) -> Result<LockOperand> {
        let mut inside = operation.operands.clone().parentheses()?;
        let lock = self.lock(&mut inside)?;
        inside.expect(",")?;
        let action = inside.choice(&[
            ("AcquireGreaterEqual", LockAction::Take),
            ("Acquire", LockAction::Match),
            ("Release", LockAction::Release),
        ])?;
        let value = if inside.eat(",") {
            self.operand(&mut inside)?
        } else {
            self.number(1)
        };
        _ = inside.eat(",") && (inside.eat("Blocking") || inside.eat("\"Blocking\""));
        Ok(LockOperand {
            lock,
            action,
            value,
        })
    }

    /// A template for all of the buffer that the cursor names.
    pub(super) fn whole_buffer(
        &mut self,
        operation: &Operation<'t>,
        cursor: &mut Cursor<'t>,
    ) -> Result<(Template, Local)> {
        let buffer = self.value(cursor)?;
        let mut template = Template::of(operation, &buffer, self.number(0))?;
        self.transfer_parameters(&operation.attributes(), &mut template)?;
        Ok((template, buffer))
    }

    /// Appends a template for each block that has a descriptor, and gives each block's template.
    pub(super) fn templates(
        &mut self,
        blocks: &[Block<'t>],
        templates: &mut Vec<Template>,
        is_read_elsewhere: impl Fn(&str) -> bool,
    ) -> Result<Vec<Option<usize>>> {
        let (mut indices, mut successors) = (Vec::new(), Vec::new());
        for block in blocks {
            let (mut template, mut acquire, mut release, mut packet) = (None, None, None, None);
            for operation in &block.operations {
                let mut operands = operation.operands.clone();
                match &*name_of(operation) {
                    "aie.dma_bd" if template.is_some() => {
                        return Err(invalid(operation, "a block has at most one `aie.dma_bd`"));
                    }
                    "aie.dma_bd" => template = Some(self.template(operation)?),
                    "aie.use_lock" => match self.lock_operand(operation)? {
                        operand if operand.action == LockAction::Release => {
                            set_once(operation, &mut release, operand)?
                        }
                        _ if operation.attributes().boolean("acq_en") == Some(false) => {}
                        operand => set_once(operation, &mut acquire, operand)?,
                    },
                    "aie.dma_bd_packet" => {
                        match operands.parentheses()?.list(Cursor::number)?[..] {
                            [kind, id] => packet = Some(Packet { id, kind }),
                            _ => return Err(operation.error("a packet has a type and an id")),
                        }
                    }
                    "aie.next_bd" => {
                        successors.push((indices.len(), block_named(blocks, &mut operands)?))
                    }
                    name if name == "aie.end" || is_read_elsewhere(name) => {}
                    _ => self.operation(operation)?,
                }
            }
            indices.push(template.as_ref().map(|_| templates.len()));
            templates.extend(template.map(|it| Template {
                acquire,
                release,
                packet: packet.or(it.packet),
                ..it
            }));
        }
        for (block, successor) in successors {
            if let Some(template) = indices[block] {
                templates[template].next = indices[successor];
                ignore_next_id(&blocks[block].operations);
            }
        }
        Ok(indices)
    }

    /// `aie.dma_bd(%b : T offset = 0 len = 8 sizes = [..] strides = [..] pad [..])`, or the older
    /// `aie.dma_bd(%b : T, 0, 8, [<size = .., stride = ..>], [pad])`, or `aie.dma_bd(<%b : T, 0, 8>, 0)`
    fn template(&mut self, operation: &Operation<'t>) -> Result<Template> {
        let mut inside = operation.operands.clone().parentheses()?;
        if let Some(oldest) = inside.optional_group(Bracket::Angle) {
            // What follows chose between two buffers, which only the first AI Engines had.
            _ = inside.eat(",") && inside.eat("0");
            inside = oldest;
        }
        let (mut template, _) = self.whole_buffer(operation, &mut inside)?;
        if inside.eat(":") {
            inside.ty()?;
        }

        let attributes = operation.attributes();
        let mut clauses: Vec<_> = ["offset", "len", "dimensions", "pad_dimensions"]
            .into_iter()
            .filter_map(|name| Some((name, attributes.get(name)?)))
            .collect();
        let mut positional = ["offset", "len", "dimensions", "pad"].into_iter();
        while !inside.is_empty() {
            inside.eat(",");
            let keyword = inside.accept(Kind::Word).map(|it| it.text());
            inside.eat("=");
            let is_list = inside.at(Kind::Group(Bracket::Square));
            let name = keyword
                .or_else(|| positional.find(|&name| !is_list || !matches!(name, "offset" | "len")));
            clauses.push((name.ok_or_else(|| inside.expected("`)`"))?, inside.clone()));
            inside.accept(Kind::Alias);
            inside.next();
            if inside.eat(":") {
                inside.ty()?;
            }
        }

        let (mut sizes, mut strides) = (Vec::new(), Vec::new());
        for (name, mut value) in clauses {
            match name {
                "offset" => template.offset = self.operand(&mut value)?,
                "len" => template.length = Some(self.operand(&mut value)?),
                "sizes" => sizes = self.operands(value.group(Bracket::Square)?)?,
                "strides" => strides = self.operands(value.group(Bracket::Square)?)?,
                "dimensions" => {
                    let dimensions = syntax::dimensions(&mut value)?.into_iter();
                    (sizes, strides) = dimensions
                        .map(|it| (self.number(it.size as i64), self.number(it.stride as i64)))
                        .unzip();
                }
                "pad" | "pad_dimensions" => template.padding = syntax::padding(&mut value)?,
                "pad_value" if matches!(value.integer(), Ok(0)) => {}
                _ => {
                    return Err(unsupported(
                        operation,
                        format_args!("`{name}` in a descriptor"),
                    ));
                }
            }
        }
        if sizes.len() != strides.len() {
            return Err(operation.error("each size needs a stride"));
        }
        if template.padding.len() > sizes.len() {
            return Err(invalid(operation, "each padding needs a size and a stride"));
        }
        template.dimensions = sizes.into_iter().zip(strides).map(Into::into).collect();
        template.id = attributes.number("bd_id")?;
        template.packet = attributes.read("packet", syntax::packet)?;
        template.iteration = attributes.read("iteration", iteration)?.unwrap_or_default();
        Ok(template)
    }
}

/// aiecc derives `next_bd_id` wherever a descriptor has a successor, so there it says nothing new.
pub(super) fn ignore_next_id(block: &[Operation<'_>]) {
    let ids = block
        .iter()
        .filter_map(|it| it.attributes().get("next_bd_id"));
    ids.for_each(Cursor::ignore);
}

fn set_once(
    operation: &Operation<'_>,
    slot: &mut Option<LockOperand>,
    lock: LockOperand,
) -> Result<()> {
    match slot.replace(lock) {
        Some(_) => Err(invalid(
            operation,
            "a descriptor has at most one acquire and one release",
        )),
        None => Ok(()),
    }
}

/// `<size = 4, stride = 16, current = 0>`
fn iteration(cursor: &mut Cursor<'_>) -> Result<Iteration> {
    let fields = Attributes::fields(cursor)?;
    Ok(Iteration {
        size: fields.required("size")?.number::<u64>()?.max(1),
        stride: fields.required("stride")?.number()?,
        current: fields.number("current")?.unwrap_or(0),
        outer: Vec::new(),
    })
}
