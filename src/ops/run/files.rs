//! Notices `--in` and `--expect` flags that have been mixed up.

use std::collections::BTreeMap;

use super::location::Location;
use crate::diagnostic::Code;
use crate::{Diagnostic, Direction, Parameter};

/// By the parameter's index.
type Named<'a> = &'a BTreeMap<usize, Location>;

pub(super) struct Files<'a> {
    pub inputs: Named<'a>,
    pub expectations: Named<'a>,
}

impl Files<'_> {
    /// A warning if a file fills an output, while an input has none.
    pub fn unread_input(&self, parameters: &[Parameter]) -> Option<Diagnostic> {
        let mut filled = self.inputs.keys().map(|&index| &parameters[index]);
        let output = filled.find(|it| it.direction == Direction::Out)?;
        let random = self.first_random(parameters)?;
        let message = format!("--in fills `{}`, which the design never reads", output.name);
        let warning = Diagnostic::warning(message).coded(Code::UnreadInput);
        Some(warning.note(format!("its input `{}` gets random data", random.name)))
    }

    /// The likeliest reason, should a result not be the one that is expected.
    pub fn random_input(&self, parameters: &[Parameter]) -> Option<Diagnostic> {
        let name = &self.first_random(parameters)?.name;
        let note = Diagnostic::remark(format!("the input `{name}` was random"))
            .coded(Code::RandomInput)
            .help(format!("give it with `--in {name}=FILE`"));
        (!self.expectations.is_empty()).then_some(note)
    }

    fn first_random<'p>(&self, parameters: &'p [Parameter]) -> Option<&'p Parameter> {
        let mut numbered = parameters.iter().enumerate();
        numbered.find_map(|(index, it)| self.is_random(index, it).then_some(it))
    }

    fn is_random(&self, index: usize, parameter: &Parameter) -> bool {
        parameter.direction == Direction::In
            && !parameter.is_scalar()
            && !self.inputs.contains_key(&index)
    }
}
