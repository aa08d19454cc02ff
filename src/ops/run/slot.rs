//! One argument of a run: what it starts as, and what it should end as.

use super::contents::{self, Summary, Unwritten};
use super::input::Input;
use super::report::{ArgumentReport, FindingLog};
use crate::arch::ParameterKind;
use crate::compare::Comparer;
use crate::format::Number;
use crate::manifest::ValueRange;
use crate::{Comparison, Direction, Error, ErrorKind, Parameter, Result, Tolerance};

pub(super) struct Slot {
    pub parameter: Parameter,
    pub scalar: Option<Number>,
    pub input: Option<Input>,
    /// Of its random values, if not the usual one.
    pub range: Option<[Number; 2]>,
    pub expected: Option<Input>,
}

impl Slot {
    /// What passed through a FIFO, as if it were an output.
    pub fn of_fifo(parameter: &Parameter, expected: Option<Input>) -> Self {
        let mut parameter = parameter.clone();
        parameter.name.insert(0, '@');
        if let Some(expected) = expected.as_ref().filter(|it| is_matrix(&it.shape)) {
            parameter.shape.clone_from(&expected.shape);
        }
        Self {
            parameter,
            scalar: None,
            input: None,
            range: None,
            expected,
        }
    }

    /// Takes its own range, or else the one for all.
    pub fn choose_range(&mut self, ranges: &[ValueRange]) -> Result<()> {
        let Parameter {
            name,
            element,
            direction,
            ..
        } = &self.parameter;
        let is_random = self.input.is_none() && self.scalar.is_none() && direction.is_read();
        let meant = |argument| ranges.iter().rfind(|it| it.argument.as_ref() == argument);
        let Some(&ValueRange {
            ends: [low, high], ..
        }) = meant(Some(name)).or(meant(None)).filter(|_| is_random)
        else {
            return Ok(());
        };
        let ends = match element.is_float() {
            true => [low, high].map(|it| Number::from_float(*element, it)),
            false => {
                [low.ceil(), high.floor()].map(|it| Number::from_integer(*element, it as i128))
            }
        };
        match ends {
            [Some(first), Some(last)]
                if (high - low).is_finite() && first.rank() <= last.rank() =>
            {
                self.range = Some([first, last]);
                Ok(())
            }
            _ => {
                let message =
                    format!("`{name}` holds {element}, and cannot range from {low} to {high}");
                Err(Error::new(ErrorKind::Usage, message)
                    .help("give the lowest value first, and both within the type"))
            }
        }
    }

    /// The size of its buffer.
    pub fn bytes(&self) -> usize {
        match self.scalar {
            Some(_) => 0,
            None => self.parameter.elements() * self.parameter.element.size(),
        }
    }

    /// A hardware trace does not count: it has no right answer, and seldom fills its buffer.
    pub fn is_output(&self) -> bool {
        self.parameter.direction.is_written() && self.parameter.kind == ParameterKind::Buffer
    }

    fn starts_as_sentinel(&self) -> bool {
        self.is_output() && self.parameter.direction == Direction::Out && self.input.is_none()
    }

    /// Gives its buffer the contents that it has before a launch.
    pub fn fill(&mut self, bytes: &mut [u8], seed: u64, index: usize) -> Result<()> {
        if let Some(input) = &mut self.input {
            input.fill(bytes)?;
        } else if self.starts_as_sentinel() {
            contents::fill_with_sentinel(bytes);
        } else if self.parameter.direction.is_read() {
            let seed = seed.rotate_left(8) ^ index as u64;
            contents::fill_randomly(bytes, self.parameter.element, seed, self.range);
        }
        Ok(())
    }

    pub fn compare(&mut self, bytes: &[u8], tolerance: Tolerance) -> Result<Option<Comparison>> {
        let Some(expected) = &mut self.expected else {
            return Ok(None);
        };
        let (against, stored) = (expected.path.display().to_string(), expected.stored);
        let mut comparer = Comparer::new(against, bytes, expected.element, tolerance);
        expected.read(|_, piece| {
            comparer.add(piece, stored);
            Ok(())
        })?;
        // IRON declares most arguments flat.
        let knows_better = is_matrix(&expected.shape) && !is_matrix(&self.parameter.shape);
        let mut comparison = comparer.finish(if knows_better {
            &expected.shape
        } else {
            &self.parameter.shape
        });
        comparison.rounded_from = expected.rounded_from();
        Ok(Some(comparison))
    }

    /// Sums it up, and compares it. The comparisons' findings are left to the caller.
    pub fn report(
        &mut self,
        bytes: &[u8],
        simulated: Option<&[u8]>,
        tolerance: Tolerance,
        log: &mut FindingLog<'_>,
    ) -> Result<ArgumentReport> {
        let mut comparisons = Vec::from_iter(self.compare(bytes, tolerance)?);
        let parameter = &self.parameter;
        let unwritten = self
            .starts_as_sentinel()
            .then(|| Unwritten::find(bytes))
            .flatten();
        log.extend(unwritten.map(|it| it.warning(parameter)));
        let file = self.expected.as_ref().or(self.input.as_ref());
        let element = file.map_or(parameter.element, |file| file.element);

        if let Some(simulated) = simulated.filter(|_| self.is_output()) {
            let mut comparer = Comparer::new("the simulator".into(), bytes, element, tolerance);
            comparer.add(simulated, element);
            comparisons.push(comparer.finish(&parameter.shape));
        }
        let is_shown = self.scalar.is_none() && parameter.direction != Direction::Unused;
        Ok(ArgumentReport {
            parameter: parameter.clone(),
            shown_as: element,
            elements: self.scalar.is_none().then(|| bytes.len() / element.size()),
            value: self.scalar,
            file: self.input.as_ref().map(|it| it.path.display().to_string()),
            glance: is_shown.then(|| Summary::of(element, bytes)),
            unwritten_bytes: unwritten.map_or(0, |it| it.bytes),
            comparisons,
        })
    }
}

fn is_matrix(shape: &[u64]) -> bool {
    shape.iter().filter(|&&it| it > 1).count() > 1
}
