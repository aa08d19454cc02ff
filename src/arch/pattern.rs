//! The order in which a buffer descriptor walks memory.

/// One level of a [`Pattern`], in words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Dimension {
    /// At least 1.
    pub size: u64,
    pub stride: u64,
    /// Steps of padding sent before and after the data.
    pub before: u64,
    pub after: u64,
}

impl Dimension {
    pub fn new(size: u64, stride: u64) -> Self {
        Self {
            size: size.max(1),
            stride,
            ..Self::default()
        }
    }

    pub fn is_padded(&self) -> bool {
        self.before != 0 || self.after != 0
    }

    pub fn padded_size(&self) -> u64 {
        self.size
            .saturating_add(self.before)
            .saturating_add(self.after)
    }
}

/// How a descriptor's start moves from one execution to the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Iteration {
    /// At least 1.
    pub size: u64,
    /// In words.
    pub stride: u64,
    pub current: u64,
    /// Further levels, innermost first, each of which steps when those within it wrap. The hardware
    /// has none: aiecc splits such a transfer into several tasks.
    pub outer: Vec<Dimension>,
}

impl Default for Iteration {
    fn default() -> Self {
        Self {
            size: 1,
            stride: 0,
            current: 0,
            outer: Vec::new(),
        }
    }
}

impl Iteration {
    /// From its levels, innermost first.
    pub fn of(levels: impl IntoIterator<Item = Dimension>) -> Self {
        let mut levels = levels.into_iter().filter(|it| it.size > 1);
        let Dimension { size, stride, .. } = levels.next().unwrap_or(Dimension::new(1, 0));
        Self {
            size,
            stride,
            current: 0,
            outer: levels.collect(),
        }
    }

    fn levels(&self) -> impl Iterator<Item = Dimension> {
        std::iter::once(Dimension::new(self.size, self.stride)).chain(self.outer.iter().copied())
    }

    /// After this many executions, the start is back where it was.
    pub fn period(&self) -> u64 {
        self.levels().map(|it| it.size).fold(1, u64::saturating_mul)
    }

    /// The words added to the start on the given execution, from 0.
    pub fn offset(&self, execution: u64) -> u64 {
        let (mut rest, mut offset) = (self.current.wrapping_add(execution), 0_u64);
        for level in self.levels() {
            offset = offset.saturating_add((rest % level.size).saturating_mul(level.stride));
            rest /= level.size;
        }
        offset
    }

    /// The largest offset of so many executions.
    fn furthest(&self, executions: u64) -> u64 {
        let period = self.period();
        let last = (self.current % period).saturating_add(executions.saturating_sub(1));
        let starts = Pattern {
            dimensions: self.levels().collect(),
            ..Pattern::default()
        };
        starts.furthest(last.min(period - 1))
    }
}

/// The words that one execution of a descriptor moves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    /// Padding included.
    pub words: u64,
    /// Innermost first; none for a linear transfer. The length, not its size, ends the outermost.
    pub dimensions: Vec<Dimension>,
    pub iteration: Iteration,
}

impl Pattern {
    pub fn is_padded(&self) -> bool {
        self.dimensions.iter().any(Dimension::is_padded)
    }

    /// One past the furthest word that `executions` executions touch, counted from the start.
    pub fn reach(&self, executions: u64) -> u64 {
        let Some(last_word) = self.words.checked_sub(1) else {
            return 0;
        };
        self.iteration
            .furthest(executions)
            .saturating_add(self.furthest(last_word))
            .saturating_add(1)
    }

    /// The largest offset among words `0..=last` of the stream.
    fn furthest(&self, last: u64) -> u64 {
        let Some(outermost) = self.dimensions.len().checked_sub(1) else {
            return last;
        };
        // Over the dimensions seen so far: the largest offset of a whole pass, and of the last one.
        let (mut whole, mut partial, mut rest) = (0_u64, 0_u64, last);
        for (level, dimension) in self.dimensions.iter().enumerate() {
            let at = |index: u64| index.saturating_mul(dimension.stride);
            let size = dimension.padded_size();
            let index = if self.is_padded() {
                dimension.size - 1
            } else if level == outermost {
                rest
            } else {
                rest % size
            };
            let earlier = index.checked_sub(1).map(|it| at(it).saturating_add(whole));
            partial = at(index).saturating_add(partial).max(earlier.unwrap_or(0));
            whole = whole.saturating_add(at(dimension.size - 1));
            rest /= size;
        }
        partial
    }

    /// The same walk in as few dimensions as it can take, so that runs are as long as they can be.
    pub fn simplified(&self) -> Self {
        if self.is_padded() {
            return self.clone();
        }
        let mut merged: Vec<Dimension> = Vec::new();
        let mut passes = self.words;
        for (level, dimension) in self.dimensions.iter().enumerate() {
            let outermost = level + 1 == self.dimensions.len();
            let size = if outermost {
                passes
            } else {
                dimension.size.min(passes)
            };
            passes = passes.div_ceil(dimension.size);
            match merged.last_mut() {
                _ if size <= 1 => {}
                Some(inner) if inner.size.checked_mul(inner.stride) == Some(dimension.stride) => {
                    inner.size = inner.size.saturating_mul(size);
                }
                _ => merged.push(Dimension::new(size, dimension.stride)),
            }
        }
        if let [Dimension { stride: 1, .. }] = merged[..] {
            merged.clear();
        }
        Self {
            words: self.words,
            dimensions: merged,
            iteration: self.iteration.clone(),
        }
    }

    /// Calls `visit(offset, words)` for each contiguous run among `count` words of the stream,
    /// from word `first` on. The offset of padding is `None`.
    #[inline]
    pub fn for_each_run(&self, first: u64, count: u64, mut visit: impl FnMut(Option<u64>, u64)) {
        let (mut word, end) = (first, first + count);
        if self.is_padded() {
            return (word..end).for_each(|word| visit(self.offset(word), 1));
        }
        let (run, steps) = match &self.dimensions[..] {
            [] => return visit(Some(first), count),
            [inner, outer @ ..] if inner.stride == 1 && !outer.is_empty() => (inner.size, outer),
            all => (1, all),
        };
        // Dividing once for each row of runs, not for each run, keeps re-tiling cheap.
        let row = match steps {
            [_] => u64::MAX,
            _ => run.saturating_mul(steps[0].size),
        };
        while word < end {
            let row_end = end.min((word - word % row).saturating_add(row));
            let mut skipped = word % run;
            let mut offset = self.offset(word - skipped).unwrap_or_default();
            while word < row_end {
                let words = (run - skipped).min(row_end - word);
                visit(Some(offset + skipped), words);
                (word, skipped) = (word + words, 0);
                offset = offset.wrapping_add(steps[0].stride);
            }
        }
    }

    /// Where the given word of the stream lies; `None` if it is padding.
    fn offset(&self, word: u64) -> Option<u64> {
        let Some((outermost, inner)) = self.dimensions.split_last() else {
            return Some(word);
        };
        let (mut rest, mut offset) = (word, 0);
        for dimension in inner {
            let index = (rest % dimension.padded_size()).checked_sub(dimension.before)?;
            offset += (index < dimension.size).then(|| index * dimension.stride)?;
            rest /= dimension.padded_size();
        }
        let index = rest.checked_sub(outermost.before)?;
        (index < outermost.size || !self.is_padded()).then(|| offset + index * outermost.stride)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(pattern: &Pattern, first: u64, count: u64) -> Vec<Option<u64>> {
        let mut offsets = Vec::new();
        pattern.for_each_run(first, count, |offset, words| {
            offsets.extend((0..words).map(|word| offset.map(|start| start + word)));
        });
        offsets
    }

    /// Counts as an odometer does, one word at a time.
    fn odometer(pattern: &Pattern) -> Vec<Option<u64>> {
        let dimensions = &pattern.dimensions;
        let mut counters = vec![0; dimensions.len()];
        let next = |_| {
            let terms = counters.iter().zip(dimensions);
            let offset = terms.map(|(counter, it)| counter * it.stride).sum();
            for level in 0..dimensions.len() {
                counters[level] += 1;
                if counters[level] < dimensions[level].size || level + 1 == dimensions.len() {
                    break;
                }
                counters[level] = 0;
            }
            Some(offset)
        };
        (0..pattern.words).map(next).collect()
    }

    #[test]
    fn runs_and_reach_agree_with_an_odometer() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let dimensions = (0..rng.usize(1..=4))
                .map(|_| Dimension::new(rng.u64(1..5), [0, 1, 1, 2, 4, 7][rng.usize(..6)]))
                .collect();
            let pattern = Pattern {
                dimensions,
                words: rng.u64(1..100),
                ..Pattern::default()
            };
            let expected = odometer(&pattern);
            for pattern in [pattern.simplified(), pattern] {
                let cut = rng.u64(..pattern.words);
                let parts = [
                    walk(&pattern, 0, cut),
                    walk(&pattern, cut, pattern.words - cut),
                ];
                assert_eq!(parts.concat(), expected, "{pattern:?}");
                assert_eq!(Some(pattern.reach(1) - 1), *expected.iter().max().unwrap());
            }
        }
    }

    #[test]
    fn padding_surrounds_the_data() {
        let dimensions = vec![
            Dimension {
                before: 1,
                ..Dimension::new(2, 1)
            },
            Dimension {
                after: 1,
                ..Dimension::new(1, 2)
            },
        ];
        let pattern = Pattern {
            dimensions,
            words: 6,
            ..Pattern::default()
        };
        assert_eq!(
            walk(&pattern, 0, 6),
            [None, Some(0), Some(1), None, None, None]
        );
        assert_eq!(pattern.reach(1), 2);
    }
}
