//! What is kept of the wrong elements: a bit for each place, and the values of a random few.

use std::iter;

use crate::format::Number;

const SAMPLE_SIZE: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub index: u64,
    pub actual: f64,
    pub expected: f64,
}

#[derive(Clone, Debug)]
pub(super) struct WrongElements {
    pub count: u64,
    /// In no order.
    pub sample: Vec<Pair>,
    bits: Vec<u64>,
    /// The hashes of their values, less those of the expected ones.
    balance: u64,
    random: fastrand::Rng,
}

impl Default for WrongElements {
    fn default() -> Self {
        Self {
            count: 0,
            sample: Vec::new(),
            bits: Vec::new(),
            balance: 0,
            random: fastrand::Rng::with_seed(0),
        }
    }
}

impl WrongElements {
    /// Indices must come in order.
    pub fn add(&mut self, index: u64, actual: Number, expected: Number) {
        let word = (index / 64) as usize;
        self.bits.resize(word + 1, 0);
        self.bits[word] |= 1 << (index % 64);
        let hash = |it: Number| fastrand::Rng::with_seed(it.rank() as u64).u64(..);
        self.balance = (self.balance.wrapping_add(hash(actual))).wrapping_sub(hash(expected));

        self.count += 1;
        let place = self.random.u64(..self.count) as usize;
        if place < SAMPLE_SIZE {
            let (actual, expected) = (actual.value(), expected.value());
            self.sample.push(Pair {
                index,
                actual,
                expected,
            });
            let last = self.sample.len() - 1;
            self.sample.swap(place, last);
            self.sample.truncate(SAMPLE_SIZE);
        }
    }

    pub fn indices(&self) -> impl Iterator<Item = u64> {
        (0..)
            .step_by(64)
            .zip(&self.bits)
            .flat_map(|(first, &word)| {
                let without_lowest = |&it: &u64| Some(it & it.wrapping_sub(1));
                let rests = iter::successors(Some(word), without_lowest).take_while(|&it| it != 0);
                rests.map(move |it| first + u64::from(it.trailing_zeros()))
            })
    }

    /// Whether they have just the expected values, each as often.
    pub fn are_rearranged(&self) -> bool {
        self.balance == 0
    }

    /// The share of the sample for which `test` holds.
    pub fn share(&self, test: impl Fn(&Pair) -> bool) -> f64 {
        self.sample.iter().filter(|it| test(it)).count() as f64 / self.sample.len() as f64
    }
}
