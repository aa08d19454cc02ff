//! Scratchpad parameters, lowered as aiecc lowers them.
//!
//! A core that reads one gets a buffer for it, and starts by waiting for a lock. The sequence fills
//! the buffers and sets the locks.

use super::host::HostDialect;
use super::memory::result_type;
use super::{Compiler, Dialect, Local};
use crate::arch::{BufferId, Lock, LockAction, LockId, Memory, TileId, UpdateFunction};
use crate::design::Type;
use crate::design::ir::{
    Address, Base, Binary, Conversion, HostEffect, Instruction, LockOperand, Template, Value,
};
use crate::design::model::{ScratchpadParameter, ScratchpadUse};
use crate::design::scope::Item;
use crate::design::spelling::{name_of, unsupported};
use crate::diagnostic::Result;
use crate::machine::Buffer;
use crate::mlir::{Attributes, Bracket, Cursor, Operation, Scalar};

const WORD: Scalar = Scalar::Int {
    bits: 32,
    unsigned: false,
};

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    /// Reads `@parameter`, and gives its index.
    fn scratchpad_parameter(&mut self, cursor: &mut Cursor<'t>) -> Result<usize> {
        self.scope
            .find(cursor, "a scratchpad parameter", |item| match *item {
                Item::Scratchpad(index) => Some(index),
                _ => None,
            })
    }

    /// The parameter in a word of the scratchpad. A word that has none is a parameter by itself.
    fn scratchpad_word(&mut self, word: u8) -> usize {
        let all = &mut self.model.scratchpad.parameters;
        let index = all
            .iter()
            .position(|it| it.word == word)
            .unwrap_or_else(|| {
                all.push(ScratchpadParameter {
                    name: format!("scratchpad{word}"),
                    ty: WORD,
                    word,
                    is_shifted: false,
                    is_used: true,
                });
                all.len() - 1
            });
        all[index].is_used = true;
        index
    }

    /// Whether aiecc adds to a core or a sequence what passes the parameters to the cores.
    pub(super) fn has_scratchpad_preamble(
        &self,
        owner: &Operation<'t>,
        by_default: impl FnOnce() -> bool,
    ) -> bool {
        let (attributes, name) = (owner.attributes(), "emit_parameter_sync_preamble");
        let stated = attributes.get(name).map(|_| attributes.flag(name));
        !self.model.scratchpad.parameters.is_empty() && stated.unwrap_or_else(by_default)
    }

    /// What a core waits for before all else, if anything.
    pub(super) fn scratchpad_lock(
        &mut self,
        core: &Operation<'t>,
        tile: TileId,
    ) -> Option<LockOperand> {
        let reads = || {
            let mut found = false;
            core.walk(&mut |it| found |= name_of(it) == "aiex.read_scratchpad_parameter");
            found
        };
        self.has_scratchpad_preamble(core, reads).then(|| {
            let lock = Lock {
                name: "of the scratchpad's parameters".into(),
                tile,
                id: None,
                initial: 0,
                span: core.span,
            };
            let lock = LockId::push(&mut self.model.locks, lock);
            self.model
                .scratchpad
                .uses
                .push((tile, ScratchpadUse::Lock(lock)));
            LockOperand {
                lock,
                action: LockAction::Match,
                value: self.number(1),
            }
        })
    }

    /// `aiex.read_scratchpad_parameter @name : i32`
    pub(super) fn read_scratchpad(
        &mut self,
        operation: &Operation<'t>,
        tile: TileId,
    ) -> Result<()> {
        let mut operands = operation.operands.clone();
        let index = self.scratchpad_parameter(&mut operands)?;
        operands.trailing_types()?;
        let ty = match result_type(operation)? {
            Type::Scalar(ty @ (Scalar::Bf16 | Scalar::Int { bits: ..=32, .. })) => ty,
            ty => {
                return Err(unsupported(
                    operation,
                    format_args!("a parameter of type `{ty}`"),
                ));
            }
        };
        let model = &mut *self.model;
        let parameter = &mut model.scratchpad.parameters[index];
        (parameter.is_used, parameter.is_shifted) = (true, true);
        let known = model.scratchpad.uses.iter().find_map(|&it| match it {
            (user, ScratchpadUse::Buffer(read, buffer)) if (user, read) == (tile, index) => {
                Some(buffer)
            }
            _ => None,
        });
        let buffer = known.unwrap_or_else(|| {
            let name = format!("the buffer of parameter @{}", parameter.name);
            let buffer = Buffer {
                name,
                tile: Some(tile),
                bytes: 8,
                initial: None,
                address: None,
                span: operation.span,
            };
            let buffer = BufferId::push(&mut model.config.buffers, buffer);
            model
                .scratchpad
                .uses
                .push((tile, ScratchpadUse::Buffer(index, buffer)));
            buffer
        });

        let base = self.constant(Value::Address(Memory::Tile(buffer.0), 0));
        let (at, word) = (
            Address {
                base,
                index: self.number(0),
                scale: 1,
            },
            self.fresh(),
        );
        self.emit(Instruction::Load {
            to: word,
            at,
            ty: WORD,
        });
        let operands = [word, self.number(2)];
        let (from, to) = (
            self.binary(Binary::ShiftRightUnsigned, WORD, operands),
            self.fresh(),
        );
        self.emit(Instruction::Convert {
            conversion: Conversion::Reinterpret,
            types: [WORD, ty],
            to,
            from,
        });
        self.bind(operation, [Local::new(to, Type::Scalar(ty))]);
        Ok(())
    }

    /// Reads a transfer's `offset_parameter`, and its `length_parameter` and `length_unit`.
    pub(super) fn transfer_parameters(
        &mut self,
        attributes: &Attributes<'t>,
        template: &mut Template,
    ) -> Result<()> {
        let mut parameter = |what: &str| -> Result<_> {
            let word = attributes.number(&format!("{what}_state_table_idx"))?;
            let Some(mut symbol) = attributes.get(&format!("{what}_parameter")) else {
                return Ok(word.map(|it| self.scratchpad_word(it)));
            };
            let index = self.scratchpad_parameter(&mut symbol)?;
            let parameter = &mut self.model.scratchpad.parameters[index];
            // It stays shifted only if a core reads it too.
            let is_read =
                |it: &(_, _)| matches!(it.1, ScratchpadUse::Buffer(read, _) if read == index);
            parameter.is_used = true;
            self.model.scratchpad.parameters[index].is_shifted =
                self.model.scratchpad.uses.iter().any(is_read);
            Ok(Some(index))
        };
        template.offset_parameter = parameter("offset")?;
        if let Some(index) = parameter("length")? {
            attributes.get("length_core_encoded");
            template.length_parameter =
                Some((index, attributes.required("length_unit")?.number()?));
        }
        Ok(())
    }
}

impl<'t> Compiler<'_, 't, HostDialect> {
    /// Gives the cores of the sequence's device their parameters, and lets them start.
    pub(super) fn sync_scratchpad(&mut self) {
        let is_ours = |it: &&(TileId, _)| self.model.tiles[it.0].pdi == self.scope.pdi;
        let mut uses: Vec<_> = self
            .model
            .scratchpad
            .uses
            .iter()
            .filter(is_ours)
            .map(|it| it.1)
            .collect();
        uses.sort_by_key(|it| matches!(it, ScratchpadUse::Lock(_)));
        let [address, value, mask] = [0, 1, -1].map(|it| self.number(it));
        for used in uses {
            match used {
                ScratchpadUse::Buffer(parameter, buffer) => {
                    let base =
                        Base::Buffer(self.constant(Value::Address(Memory::Tile(buffer.0), 0)));
                    self.effect(HostEffect::Write {
                        base,
                        address,
                        value: address,
                        mask,
                    });
                    let (function, operand) = (UpdateFunction::Add, 0);
                    self.effect(HostEffect::Update {
                        base,
                        address: 0,
                        parameter,
                        function,
                        operand,
                    });
                }
                ScratchpadUse::Lock(lock) => self.effect(HostEffect::SetLock { lock, value }),
            }
        }
    }

    /// `aiex.npu.update_from_scratchpad<mul> {state_table_idx = 0, func_arg = 4, address = 0}`
    pub(super) fn update_from_scratchpad(
        &mut self,
        operation: &Operation<'t>,
    ) -> Result<HostEffect> {
        use UpdateFunction::{Add, Multiply, Subtract};
        let attributes = operation.attributes();
        let function = operation.operands.clone().optional_group(Bracket::Angle);
        let function = function
            .map(|mut it| it.choice(&[("mul", Multiply), ("incr", Add), ("decr", Subtract)]));
        Ok(HostEffect::Update {
            base: self.base(&attributes)?,
            address: attributes.required("address")?.number()?,
            parameter: self.scratchpad_word(attributes.required("state_table_idx")?.number()?),
            function: function.transpose()?.unwrap_or(Add),
            operand: attributes.number("func_arg")?.unwrap_or(0),
        })
    }
}
