//! The `affine` dialect: loops and accesses whose indices are small expressions.

use super::{Compiler, Dialect, Local};
use crate::design::Type;
use crate::design::ir::{Binary, Reg};
use crate::design::spelling::unknown;
use crate::diagnostic::Result;
use crate::mlir::{Bracket, Cursor, Kind, Node, Operation, Scalar};

/// The values of a map's dimensions and symbols.
type Names<'t> = [(&'t str, Reg)];

fn index(register: Reg) -> Local {
    Local::new(register, Type::Scalar(Scalar::Index))
}

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    pub(super) fn affine(&mut self, name: &str, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let result = match name {
            "for" => {
                let counter = operands.require(Kind::Value)?;
                operands.expect("=")?;
                let first = self.bound(&mut operands, Binary::Maximum)?;
                operands.expect("to")?;
                let end = self.bound(&mut operands, Binary::Minimum)?;
                let step = if operands.eat("step") {
                    operands.integer()?
                } else {
                    1
                };
                let bounds = [first, end, self.number(step)].map(index);
                let results = self.counted_loop(operation, counter, bounds, operands)?;
                self.bind(operation, results);
                return Ok(());
            }
            "load" => return self.load(operation, Self::affine_indices),
            "store" => return self.store(operation, Self::affine_indices),
            "apply" | "min" => self.bound(&mut operands, Binary::Minimum)?,
            "max" => self.bound(&mut operands, Binary::Maximum)?,
            _ => return Err(unknown(operation)),
        };
        self.bind(operation, [index(result)]);
        Ok(())
    }

    fn affine_indices(&mut self, list: Cursor<'t>) -> Result<Vec<Reg>> {
        list.list(|it| self.sum(it, &[]))
    }

    /// Reads a number, or applies a map to its arguments and reduces the results with `combine`.
    fn bound(&mut self, cursor: &mut Cursor<'t>, combine: Binary) -> Result<Reg> {
        if cursor.at(Kind::Number) || cursor.at(Kind::Value) {
            return self.operand(cursor);
        }
        _ = cursor.eat("min") || cursor.eat("max");
        let start = cursor.clone();
        let mut definition = match cursor.accept(Kind::Alias) {
            Some(alias) => cursor
                .tree()
                .alias(alias.text())
                .ok_or_else(|| alias.error("this map is not defined"))?,
            None => {
                cursor.by_ref().take(2).for_each(Node::ignore);
                start.clone()
            }
        };
        definition.expect("affine_map")?;
        let mut map = definition.group(Bracket::Angle)?;

        let mut names = Vec::new();
        for bracket in [Bracket::Round, Bracket::Square] {
            if let Some(declared) = map.optional_group(bracket) {
                let values = cursor
                    .optional_group(bracket)
                    .map(|it| self.operands(it))
                    .transpose()?;
                let declared = declared
                    .filter(|it| it.kind() == Kind::Word)
                    .map(|it| it.text());
                names.extend(declared.zip(values.unwrap_or_default()));
            }
        }
        map.expect("->")?;
        let results = map.parentheses()?.list(|it| self.sum(it, &names))?;
        let combined = results
            .into_iter()
            .reduce(|a, b| self.binary(combine, Scalar::Index, [a, b]));
        combined.ok_or_else(|| start.error("this map has no result"))
    }

    fn sum(&mut self, cursor: &mut Cursor<'t>, names: &Names<'t>) -> Result<Reg> {
        let mut sum = self.product(cursor, names)?;
        loop {
            let operator = match () {
                () if cursor.eat("-") => Binary::Subtract,
                // In `d0 -1`, the sign belongs to the number.
                () if cursor.eat("+") || cursor.at(Kind::Number) => Binary::Add,
                () => return Ok(sum),
            };
            let term = self.product(cursor, names)?;
            sum = self.binary(operator, Scalar::Index, [sum, term]);
        }
    }

    fn product(&mut self, cursor: &mut Cursor<'t>, names: &Names<'t>) -> Result<Reg> {
        let operators = [
            ("*", Binary::Multiply),
            ("floordiv", Binary::DivideDown),
            ("ceildiv", Binary::DivideUp),
            ("mod", Binary::Modulo),
        ];
        let mut product = self.factor(cursor, names)?;
        while let Some(&(_, operator)) = operators.iter().find(|it| cursor.eat(it.0)) {
            let factor = self.factor(cursor, names)?;
            product = self.binary(operator, Scalar::Index, [product, factor]);
        }
        Ok(product)
    }

    fn factor(&mut self, cursor: &mut Cursor<'t>, names: &Names<'t>) -> Result<Reg> {
        let sign = self.number(if cursor.eat("-") { -1 } else { 1 });
        cursor.eat("symbol");
        let value = if let Some(mut inside) = cursor.optional_group(Bracket::Round) {
            self.sum(&mut inside, names)?
        } else if let Some(&(_, register)) = names.iter().find(|it| cursor.eat(it.0)) {
            register
        } else {
            self.operand(cursor)?
        };
        Ok(if self.known(sign) == Some(1) {
            value
        } else {
            self.binary(Binary::Multiply, Scalar::Index, [sign, value])
        })
    }
}
