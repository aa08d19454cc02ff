//! Which registers of a core can change what it does when its kernels are skipped.

use super::{Address, CoreEffect, Function, Instruction, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Influence {
    /// Its value reaches only kernels.
    None,
    /// It decides only when its loop ends.
    Counts {
        end: Reg,
    },
    Any,
}

impl Function<CoreEffect> {
    /// By register.
    pub fn influence(&self) -> Vec<Influence> {
        let mut influence = vec![Influence::None; self.registers.len()];
        // For each register, those that it is computed from.
        let mut inputs = vec![Vec::new(); self.registers.len()];
        let (mut decisive, mut counters) = (Vec::new(), Vec::new());
        let parts = |at: Address| [at.base, at.index];
        let mut next = 0;
        while let Some(instruction) = self.instructions.get(next) {
            next += 1;
            match *instruction {
                Instruction::Move { to, from } | Instruction::Convert { to, from, .. } => {
                    inputs[to].push(from)
                }
                Instruction::Binary {
                    operator,
                    ty,
                    to,
                    operands,
                } => {
                    inputs[to].extend(operands);
                    let divides = operator.apply(ty, 1, 0).is_none();
                    decisive.extend(divides.then_some(operands[1]));
                }
                Instruction::Select {
                    to,
                    condition,
                    choices,
                } => {
                    inputs[to].extend(choices);
                    decisive.push(condition);
                }
                Instruction::Point { to, at } => inputs[to].extend(parts(at)),
                Instruction::Load { at, .. }
                | Instruction::Effect(
                    CoreEffect::PutCascade { from: at } | CoreEffect::GetCascade { to: at },
                ) => decisive.extend(parts(at)),
                Instruction::Store { from, at, .. } => decisive.extend([from, at.base, at.index]),
                Instruction::Copy { to, from, .. } => {
                    decisive.extend([to, from].map(parts).concat())
                }
                Instruction::JumpUnless {
                    condition: register,
                    ..
                }
                | Instruction::Effect(CoreEffect::PutStream { from: register }) => {
                    decisive.push(register)
                }
                Instruction::Effect(CoreEffect::Lock(operand)) => decisive.push(operand.value),
                Instruction::Repeat {
                    counter, step, end, ..
                } => {
                    influence[counter] = Influence::Counts { end };
                    counters.push(counter);
                    decisive.extend([step, end]);
                }
                Instruction::Skip(ref quiet) if quiet.condition.is_none() => next = quiet.exit,
                Instruction::Skip(_)
                | Instruction::Jump(_)
                | Instruction::Effect(_)
                | Instruction::End => {}
            }
        }
        decisive.extend(counters.iter().flat_map(|&it| &inputs[it]));
        while let Some(register) = decisive.pop() {
            influence[register] = Influence::Any;
            decisive.append(&mut inputs[register]);
        }
        influence
    }
}
