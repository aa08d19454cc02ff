//! How transfers that count a design's elements become descriptors in the hardware's units.

use super::ir::{Fault, LockOperand, Reg, Template, Value};
use super::model::Model;
use crate::arch::{Descriptor, Dimension, Iteration, LockUse, Memory, Pattern, TileId, TileKind};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Span};

const WORD_BITS: u64 = 32;

/// A walk through a buffer, counted in its elements.
#[derive(Clone, Debug, Default)]
pub(crate) struct Walk {
    pub element_bits: u32,
    pub offset: u64,
    pub length: u64,
    /// Outermost first.
    pub dimensions: Vec<Dimension>,
    pub iteration: Iteration,
}

impl Walk {
    /// A descriptor with no locks, for a tile of the given kind.
    pub fn descriptor(
        &self,
        model: &Model,
        kind: TileKind,
        memory: Memory,
        span: Span,
    ) -> Result<Descriptor> {
        let in_words = || Ok((self.words("offset", self.offset)?, self.pattern(kind)?));
        let (offset, pattern) = in_words().map_err(|fault: Box<Diagnostic>| {
            Error::from_diagnostic(ErrorKind::Design, fault.label(model.place(span), ""))
        })?;
        Ok(Descriptor {
            element_bits: self.element_bits,
            ..Descriptor::new(memory, offset.saturating_mul(WORD_BITS / 8), pattern, span)
        })
    }

    fn pattern(&self, kind: TileKind) -> Result<Pattern, Box<Diagnostic>> {
        let stride = if self.iteration.size > 1 {
            self.iteration.stride
        } else {
            0
        };
        let in_words = |level: &Dimension| {
            self.words("stride", level.stride)
                .map(|stride| Dimension { stride, ..*level })
        };
        Ok(Pattern {
            words: self.words("length", self.length)?,
            dimensions: self.dimensions_in_words(kind)?,
            iteration: Iteration {
                stride: self.words("stride", stride)?,
                outer: self
                    .iteration
                    .outer
                    .iter()
                    .map(in_words)
                    .collect::<Result<_, _>>()?,
                ..self.iteration
            },
        })
    }

    fn dimensions_in_words(&self, kind: TileKind) -> Result<Vec<Dimension>, Box<Diagnostic>> {
        let matters = |it: &&Dimension| it.size > 1 || it.is_padded();
        let levels: Vec<_> = self.dimensions.iter().rev().filter(matters).collect();
        if contiguous_run(&self.dimensions)
            .is_some_and(|run| run >= self.length || levels.is_empty())
        {
            return Ok(Vec::new());
        }

        let mut dimensions = Vec::new();
        let mut outer = &levels[..];
        if let [run, rest @ ..] = outer
            && run.stride == 1
        {
            dimensions.push(Dimension {
                size: self.words("innermost size", run.size)?,
                stride: 1,
                before: self.words("padding", run.before)?,
                after: self.words("padding", run.after)?,
            });
            outer = rest;
        } else if u64::from(self.element_bits) != WORD_BITS {
            dimensions.push(Dimension::new(self.words("innermost run", 1)?, 1));
        }
        for &level in outer {
            dimensions.push(Dimension {
                stride: self.words("stride", level.stride)?,
                ..*level
            });
        }

        // A length beyond the dimensions steps the next one that the tile has, which aiecc leaves at 1.
        let covered = levels
            .iter()
            .map(|it| it.padded_size())
            .fold(1, u64::saturating_mul);
        if self.length > covered && self.dimensions.len() < kind.limits().dimensions {
            dimensions.push(Dimension::new(self.length.div_ceil(covered), 1));
        }
        Ok(dimensions)
    }

    fn words(&self, what: &str, elements: u64) -> Result<u64, Box<Diagnostic>> {
        let bits = u128::from(elements) * u128::from(self.element_bits);
        if bits % u128::from(WORD_BITS) == 0 {
            return Ok((bits / u128::from(WORD_BITS))
                .try_into()
                .unwrap_or(u64::MAX));
        }
        let message = format!("this transfer's {what} is not a whole number of 4-byte words");
        Err(Diagnostic::error(message)
            .certain(Code::MisalignedTransfer)
            .note(format!(
                "it is {elements} x {} bits, and DMAs move only whole words",
                self.element_bits
            ))
            .help("round it to a multiple of 4 bytes, or rearrange such elements in a kernel")
            .into())
    }
}

/// How many elements the dimensions cover, outermost first, if those follow one another unpadded.
fn contiguous_run(dimensions: &[Dimension]) -> Option<u64> {
    let mut levels = dimensions.iter().filter(|it| it.size > 1 || it.is_padded());
    levels.try_rfold(1_u64, |run, level| {
        (level.stride == run && !level.is_padded()).then(|| run.saturating_mul(level.size))
    })
}

/// Why a template gives no descriptor.
#[derive(Debug)]
pub(crate) enum Unresolved {
    Fault(Fault),
    Error(Error),
}

impl From<Fault> for Unresolved {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Error> for Unresolved {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Who writes a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writer {
    Configuration,
    /// For the sequence, every dimension outside the inner three steps between executions.
    Sequence,
}

impl Template {
    /// The descriptor, given the registers' and the scratchpad's values.
    /// Its `next` is left for the caller.
    pub fn resolve(
        &self,
        model: &Model,
        tile: TileId,
        writer: Writer,
        registers: &[Value],
        scratchpad: &[Option<i64>],
    ) -> Result<Descriptor, Unresolved> {
        let number = |register: Reg| match registers[register.0 as usize] {
            Value::Bits(bits) if (bits as i64) < 0 => {
                Err(Unresolved::from(self.negative(model, bits)))
            }
            Value::Bits(bits) => Ok(bits),
            _ => Err(Fault::Unknown.into()),
        };
        // aiecc takes a negative count for a huge one, if it has had to work the value out.
        let count = |register: Reg| match registers[register.0 as usize] {
            Value::Bits(bits) if (bits as i64) < 0 => Err(self
                .negative(model, bits)
                .certain(Code::TransferLimit)
                .into()),
            _ => number(register),
        };
        let Value::Address(memory, base) = registers[self.buffer.0 as usize] else {
            return Err(Fault::Unknown.into());
        };

        let mut is_empty = false;
        let mut dimensions = Vec::new();
        for (level, &[size, stride]) in self.dimensions.iter().enumerate() {
            let [before, after] = self.padding.get(level).copied().unwrap_or_default();
            is_empty |= count(size)? == 0;
            dimensions.push(Dimension {
                before,
                after,
                ..Dimension::new(number(size)?, number(stride)?)
            });
        }
        let stepped = match writer {
            Writer::Sequence => dimensions.len().saturating_sub(3),
            Writer::Configuration => 0,
        };
        let mut iteration = Iteration::of(dimensions.drain(..stepped).rev());
        if iteration.size == 1 {
            iteration = self.iteration.clone();
        } else if self.iteration.size > 1 {
            let what = "`iteration` together with a fourth dimension";
            return Err(model.unsupported(self.span, what).into());
        }
        let mut length = match self.length {
            Some(length) => count(length)?,
            None if is_empty => 0,
            None if dimensions.is_empty() => self.buffer_elements.ok_or(Fault::Unknown)?,
            None => dimensions
                .iter()
                .map(Dimension::padded_size)
                .fold(1, u64::saturating_mul),
        };

        let plus = |count: u64, more: i64| {
            count
                .checked_add_signed(more)
                .ok_or_else(|| self.negative(model, count.wrapping_add_signed(more)))
        };
        if let Some((index, unit)) = self.length_parameter {
            if dimensions.iter().any(Dimension::is_padded) {
                let what = "`length_parameter` together with padding";
                return Err(model.unsupported(self.span, what).into());
            }
            let units = scratchpad
                .get(index)
                .copied()
                .flatten()
                .ok_or(Fault::Unknown)?;
            length = plus(length, units.saturating_mul(unit as i64))?;
            // A contiguous transfer just goes on. Any other steps its outermost dimension further,
            // which is the third, or else the second.
            if contiguous_run(&dimensions).is_some() {
                dimensions.clear();
            } else if let Some(level) = dimensions.iter().position(|it| it.size > 1) {
                let inner = dimensions[level + 1..].iter().map(|it| it.size);
                let steps = length.div_ceil(inner.fold(1, u64::saturating_mul).max(1));
                dimensions[level].size = steps.max(dimensions[level].size);
            }
        }
        // Where a transfer starts in a host buffer makes no difference to a check.
        let moved = self
            .offset_parameter
            .map(|it| scratchpad.get(it).ok_or(Fault::Unknown))
            .transpose()?;
        let walk = Walk {
            element_bits: self.element_bits,
            offset: plus(number(self.offset)?, moved.copied().flatten().unwrap_or(0))?,
            length,
            dimensions,
            iteration,
        };
        let mut descriptor = walk.descriptor(model, model.tiles[tile].kind, memory, self.span)?;
        let lock_use = |LockOperand {
                            lock,
                            action,
                            value,
                        }| {
            number(value).map(|it| LockUse {
                lock,
                action,
                value: it as i64,
            })
        };
        descriptor.offset = descriptor.offset.saturating_add(base.into());
        descriptor.acquire = self.acquire.map(lock_use).transpose()?;
        descriptor.release = self.release.map(lock_use).transpose()?;
        descriptor.packet = self.packet;
        Ok(descriptor)
    }

    fn negative(&self, model: &Model, bits: u64) -> Error {
        let message = format!(
            "this transfer has {} for an offset, a size or a stride",
            bits as i64
        );
        Error::new(ErrorKind::Design, message)
            .label(model.place(self.span), "")
            .help("a DMA only counts upwards from 0")
    }
}
