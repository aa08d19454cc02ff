//! The operations of a sequence that load devices, and run their sequences.

use super::Compiler;
use super::host::HostDialect;
use crate::design::ir::HostEffect;
use crate::design::outline::sequence_symbol;
use crate::design::scope::{Scope, undefined};
use crate::design::spelling::{name_of, unsupported};
use crate::diagnostic::Result;
use crate::mlir::{Cursor, Operation};

impl<'a, 't> Compiler<'a, 't, HostDialect> {
    /// `aiex.configure @device { aiex.run @sequence(%a) : (T) }`
    pub(super) fn configure_device(&mut self, operation: &Operation<'t>) -> Result<()> {
        let device = self.device(&mut operation.operands.clone())?;
        self.load_device(operation, device)?;
        for child in operation.children() {
            match &*name_of(&child) {
                "aiex.run" => self.run(&child, device)?,
                _ => self.operation(&child)?,
            }
        }
        Ok(())
    }

    /// `aiex.npu.load_pdi {device_ref = @device}`, or `{id = 2}`
    pub(super) fn load_pdi(&mut self, operation: &Operation<'t>) -> Result<()> {
        let attributes = operation.attributes();
        let device = match attributes.get("device_ref") {
            Some(mut symbol) => self.device(&mut symbol)?,
            None => {
                let id = attributes.number("id")?;
                let mut devices = self.devices.iter();
                let found = devices
                    .find(|it| self.model.is_only_device || Some(self.model.pdis[it.pdi].id) == id);
                found.ok_or_else(|| unsupported(operation, "loading a PDI by its number alone"))?
            }
        };
        self.load_device(operation, device)?;
        if self.dialect.sync_after == Some(operation.span) {
            self.sync_scratchpad();
        }
        Ok(())
    }

    fn device(&self, cursor: &mut Cursor<'t>) -> Result<&'a Scope<'t>> {
        let (here, symbol) = (cursor.clone(), cursor.symbol()?);
        let symbols = || self.model.pdis.iter().map(|it| it.symbol.as_str());
        let index = symbols().position(|it| it == symbol);
        Ok(&self.devices[index.ok_or_else(|| undefined(&here, '@', &symbol, symbols()))?])
    }

    fn load_device(&mut self, operation: &Operation<'t>, device: &Scope<'t>) -> Result<()> {
        // The firmware skips a load of the PDI that it has. An expanded load is never skipped.
        let modes = [
            ("none", false),
            ("0", false),
            ("write32", true),
            ("1", true),
            ("ctrlpkt", true),
            ("2", true),
        ];
        let attributes = operation.attributes();
        let is_expanded = attributes.read("expand_mode", |it| it.choice(&modes))?;
        if is_expanded.unwrap_or(self.model.aiecc.expands_loads) {
            self.effect(HostEffect::LoadPdi(None));
        }
        self.effect(HostEffect::LoadPdi(Some(device.pdi)));
        Ok(())
    }

    fn run(&mut self, operation: &Operation<'t>, device: &'a Scope<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let symbol = operands.symbol()?;
        let names: Vec<_> = device.sequences.iter().map(sequence_symbol).collect();
        let index = names.iter().position(|it| *it == symbol);
        let known = names.iter().map(String::as_str);
        let callee = &device.sequences
            [index.ok_or_else(|| undefined(&operation.operands, '@', &symbol, known))?];
        let arguments = self.values(&mut operands.parentheses()?)?;
        operands.trailing_types()?;

        let scope = std::mem::replace(&mut self.scope, device);
        let names = (
            std::mem::take(&mut self.locks),
            std::mem::take(&mut self.globals),
        );
        self.within(operation, callee, arguments, |this| {
            this.sequence_body(callee)
        })?;
        (self.scope, (self.locks, self.globals)) = (scope, names);
        Ok(())
    }

    /// aiecc has a sequence pass the scratchpad to its device's cores, once that device is loaded.
    pub(super) fn sequence_body(&mut self, sequence: &Operation<'t>) -> Result<()> {
        let last = |name| sequence.children().filter(|it| name_of(it) == name).last();
        let syncs = self.has_scratchpad_preamble(sequence, || {
            last("aiex.sync_scratchpad_parameters_from_host").is_none()
        });
        let load = syncs.then(|| last("aiex.npu.load_pdi")).flatten();
        if syncs && load.is_none() {
            self.sync_scratchpad();
        }
        let outer = std::mem::replace(&mut self.dialect.sync_after, load.map(|it| it.span));
        self.blocks(sequence.body()?, &[])?;
        self.dialect.sync_after = outer;
        Ok(())
    }
}
