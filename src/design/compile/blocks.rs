//! Regions of several blocks: the `cf` dialect, and functions with a body.

use std::collections::HashMap;

use super::{Compiler, Dialect, Local};
use crate::design::harmless::expect_all_read;
use crate::design::ir::{Binary, Comparison, Instruction, Label};
use crate::design::reader::syntax;
use crate::design::scope::undefined;
use crate::design::spelling::name_of;
use crate::diagnostic::Result;
use crate::mlir::{Block, Bracket, Cursor, Kind, Node, Operation, Scalar};

/// The blocks of a region, and the jumps that lead to them.
#[derive(Default)]
struct Graph<'t> {
    /// Each block's index and arguments.
    blocks: HashMap<&'t str, (usize, Vec<Local>)>,
    /// A jump and its block; `None` for the end of the region.
    jumps: Vec<(Label, Option<usize>)>,
}

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    /// Compiles a region. What it returns or yields goes to `results`.
    pub(super) fn blocks(&mut self, region: Node<'t>, results: &[Local]) -> Result<()> {
        let blocks = region.inside().blocks()?;
        let mut graph = Graph::default();
        let mut arguments = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            arguments.push(self.block_arguments(block)?);
            let locals = arguments[index].iter().map(|it| it.1.clone()).collect();
            graph
                .blocks
                .extend(block.label.map(|label| (label.text(), (index, locals))));
        }
        // A backward jump may form a polling loop, which must not be skipped.
        self.side_effects += usize::from(blocks.len() > 1);

        let mut starts = Vec::new();
        for (block, arguments) in blocks.iter().zip(arguments) {
            starts.push(self.here());
            arguments
                .into_iter()
                .for_each(|(name, local)| self.bind_name(name, local));
            for operation in &block.operations {
                self.span = operation.span;
                self.block_operation(operation, &mut graph, results)?;
            }
        }
        for (jump, block) in graph.jumps {
            self.set_target(jump, block.map_or(self.here(), |block| starts[block]));
        }
        Ok(())
    }

    pub(super) fn block_arguments(&mut self, block: &Block<'t>) -> Result<Vec<(Node<'t>, Local)>> {
        let argument = |cursor: &mut Cursor<'t>| match cursor.parameter()? {
            (Some(name), ty) => Ok((name, self.fresh_local(ty))),
            (None, _) => Err(cursor.error("a block's argument needs a name")),
        };
        block
            .arguments
            .clone()
            .map_or(Ok(Vec::new()), |list| list.list(argument))
    }

    fn block_operation(
        &mut self,
        operation: &Operation<'t>,
        graph: &mut Graph<'t>,
        results: &[Local],
    ) -> Result<()> {
        let mut operands = operation.operands.clone();
        match &*name_of(operation) {
            "cf.br" => self.branch(operation, &mut operands, graph)?,
            "cf.cond_br" => {
                let condition = self.value(&mut operands)?.register;
                let otherwise = self.jump_unless(condition);
                for _ in 0..2 {
                    self.set_target(otherwise, self.here());
                    operands.expect(",")?;
                    self.branch(operation, &mut operands, graph)?;
                }
            }
            "cf.switch" => self.switch(operation, graph)?,
            "func.return" | "scf.yield" | "aie.end" => {
                let values = self.values(&mut operands)?;
                self.assign(operation, results, &values)?;
                graph.jumps.push((self.emit(Instruction::Jump(0)), None));
            }
            _ => self.operation(operation)?,
        }
        Ok(())
    }

    /// Reads `^block(%a, %b : i32, i32)`, and jumps there.
    fn branch(
        &mut self,
        operation: &Operation<'t>,
        cursor: &mut Cursor<'t>,
        graph: &mut Graph<'t>,
    ) -> Result<()> {
        let here = cursor.clone();
        let label = cursor.require(Kind::Label)?.text();
        let known = graph.blocks.keys().map(|it| &it[1..]);
        let (block, targets) = graph
            .blocks
            .get(label)
            .ok_or_else(|| undefined(&here, '^', &label[1..], known))?;
        let values = match cursor.optional_group(Bracket::Round) {
            Some(mut list) => self.values(&mut list)?,
            None => Vec::new(),
        };
        self.assign(operation, targets, &values)?;
        graph
            .jumps
            .push((self.emit(Instruction::Jump(0)), Some(*block)));
        Ok(())
    }

    /// `cf.switch %flag : i32, [default: ^a, 1: ^b]`
    fn switch(&mut self, operation: &Operation<'t>, graph: &mut Graph<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let flag = self.value(&mut operands)?.register;
        operands.until_comma();
        operands.expect(",")?;
        let mut cases = operands.group(Bracket::Square)?;
        cases.expect("default")?;
        cases.expect(":")?;
        let mut default = cases.until_comma();
        while cases.eat(",") {
            let case = self.operand(&mut cases)?;
            cases.expect(":")?;
            let condition = self.binary(
                Binary::Compare(Comparison::EQUAL),
                Scalar::Index,
                [flag, case],
            );
            let otherwise = self.jump_unless(condition);
            self.branch(operation, &mut cases, graph)?;
            self.set_target(otherwise, self.here());
        }
        self.branch(operation, &mut default, graph)
    }

    /// Inlines `function`: binds its parameters to `arguments`, and calls `compile` for its body.
    pub(super) fn within<T>(
        &mut self,
        call: &Operation<'t>,
        function: &Operation<'t>,
        arguments: Vec<Local>,
        compile: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let parameters = syntax::parameters(function)?;
        if parameters.len() != arguments.len() {
            let message = format!(
                "expected {} arguments, found {}",
                parameters.len(),
                arguments.len()
            );
            return Err(call.error(message));
        }
        let callers = std::mem::take(&mut self.locals);
        for ((name, _), argument) in parameters.into_iter().zip(arguments) {
            self.bind_name(name, argument);
        }
        let compiled = compile(self)?;
        self.locals = callers;
        expect_all_read(function)?;
        Ok(compiled)
    }
}
