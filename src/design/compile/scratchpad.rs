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
use crate::design::model::{Scratchpad, ScratchpadKind, ScratchpadParameter, ScratchpadUse};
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
    fn scratchpad_word(&mut self, word: u8) -> Result<usize> {
        let all = &mut self.model.scratchpad.parameters;
        let mut holders = (0..all.len()).filter(|&it| all[it].word == Some(word));
        let index = match (holders.next(), holders.next()) {
            (Some(index), None) => index,
            (Some(_), Some(_)) => {
                let what = format!("word {word} of the scratchpad, which parameters share,");
                return Err(self.model.unsupported(self.span, what));
            }
            (None, _) => {
                all.push(ScratchpadParameter::of_word(word));
                all.len() - 1
            }
        };
        all[index].is_used = true;
        Ok(index)
    }

    /// The parameter that `WHAT_parameter` names, or that `WHAT_state_table_idx` numbers once aiecc
    /// has lowered that.
    pub(super) fn parameter_for(
        &mut self,
        attributes: &Attributes<'t>,
        what: &str,
        kind: ScratchpadKind,
    ) -> Result<Option<usize>> {
        let word = attributes.number(&format!("{what}_state_table_idx"))?;
        let Some(mut symbol) = attributes.get(&format!("{what}_parameter")) else {
            return word.map(|it| self.scratchpad_word(it)).transpose();
        };
        let index = self.scratchpad_parameter(&mut symbol)?;
        let Scratchpad { parameters, uses } = &mut self.model.scratchpad;
        let is_read = |it: &(_, _)| matches!(it.1, ScratchpadUse::Buffer(read, _) if read == index);
        if !uses.iter().any(is_read) {
            parameters[index].kind = kind;
        }
        parameters[index].is_used = true;
        Ok(Some(index))
    }

    /// Whether aiecc adds to a core or a sequence what passes the parameters to the cores.
    pub(super) fn has_scratchpad_preamble(
        &self,
        owner: &Operation<'t>,
        by_default: impl FnOnce() -> bool,
    ) -> bool {
        let stated = owner.attributes().boolean("emit_parameter_sync_preamble");
        !self.model.scratchpad.parameters.is_empty() && stated.unwrap_or_else(by_default)
    }

    /// Gives a core the lock that the sequence sets once it has passed the parameters. Returns what
    /// the core waits for before all else, unless it says itself where it waits.
    pub(super) fn add_scratchpad_lock(
        &mut self,
        core: &Operation<'t>,
        tile: TileId,
    ) -> Option<LockOperand> {
        let has = |name| {
            let mut found = false;
            core.walk(&mut |it| found |= name_of(it) == name);
            found
        };
        let waits = || has("aiex.wait_scratchpad_parameters");
        if !self.has_scratchpad_preamble(core, || has("aiex.read_scratchpad_parameter") || waits())
        {
            return None;
        }
        let lock = Lock {
            name: "of the scratchpad's parameters".into(),
            tile,
            id: None,
            initial: 0,
            span: core.span,
        };
        let lock = LockId::push(&mut self.model.locks, lock);
        let uses = &mut self.model.scratchpad.uses;
        uses.push((tile, ScratchpadUse::Lock(lock)));
        (!waits()).then(|| self.one_of(lock, LockAction::Match))
    }

    /// `aiex.wait_scratchpad_parameters`, which passes once for each launch.
    pub(super) fn wait_for_scratchpad(
        &mut self,
        operation: &Operation<'t>,
        tile: TileId,
    ) -> Result<LockOperand> {
        let lock = self.model.scratchpad.uses.iter().find_map(|&it| match it {
            (user, ScratchpadUse::Lock(lock)) if user == tile => Some(lock),
            _ => None,
        });
        let what = "a wait in a core that is given no scratchpad parameters";
        let lock = lock.ok_or_else(|| unsupported(operation, what))?;
        Ok(self.one_of(lock, LockAction::Take))
    }

    fn one_of(&mut self, lock: LockId, action: LockAction) -> LockOperand {
        let value = self.number(1);
        LockOperand {
            lock,
            action,
            value,
        }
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
        (parameter.is_used, parameter.kind) = (true, ScratchpadKind::Core);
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
        template.offset_parameter =
            self.parameter_for(attributes, "offset", ScratchpadKind::Plain)?;
        if let Some(index) = self.parameter_for(attributes, "length", ScratchpadKind::Plain)? {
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
            parameter: self.scratchpad_word(attributes.required("state_table_idx")?.number()?)?,
            function: function.transpose()?.unwrap_or(Add),
            operand: attributes.number("func_arg")?.unwrap_or(0),
        })
    }
}
