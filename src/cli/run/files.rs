//! Notices `--in`, `--out` and `--expect` flags that have been mixed up.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;

use crate::diagnostic::Code;
use crate::{Diagnostic, Direction, Error, ErrorKind, Parameter, Result};

/// By the parameter's index.
type Named<'a> = &'a BTreeMap<usize, &'a OsStr>;

pub(super) struct Files<'a> {
    pub inputs: Named<'a>,
    pub expectations: Named<'a>,
    pub outputs: Named<'a>,
}

impl Files<'_> {
    /// Fails if a reference would be overwritten, or an input replaced with random data.
    pub fn refuse_loss(&self, parameters: &[Parameter]) -> Result<()> {
        for (index, output) in self.outputs {
            let Ok(place) = fs::canonicalize(output) else {
                continue;
            };
            let is_among = |files: Named<'_>| {
                (files.values()).any(|file| fs::canonicalize(file).is_ok_and(|it| it == place))
            };
            let reader = if is_among(self.expectations) {
                "--expect"
            } else if self.is_random(*index, &parameters[*index]) && is_among(self.inputs) {
                "--in"
            } else {
                continue;
            };
            let message = format!(
                "--out would overwrite `{}`, which {reader} reads",
                output.display()
            );
            return Err(Error::new(ErrorKind::Usage, message).help("save to another file"));
        }
        Ok(())
    }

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
