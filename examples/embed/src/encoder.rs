//! The encoder: a chain of launches for each padded length, which is built once and run again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use npu_build::{Buffer, Chain, Device, Session, bf16};

use crate::model::{Config, MAX_TOKENS, Model, Tensor, rounded};
use crate::operators::{self, Operators};
use crate::parameters::{Affine, Parameters};

/// With six designs for each, these stay within the 32 kernels of one xclbin.
const PADDED_LENGTHS: [usize; 4] = [32, 64, 128, MAX_TOKENS];

type Values = Buffer<bf16>;

/// A model on the array.
pub struct Encoder<'a> {
    config: &'a Config,
    /// Looking a word up is left to the host.
    vocabulary: Tensor<'a>,
    chains: BTreeMap<usize, Chain>,
    buffers: Buffers,
    _parameters: Parameters,
}

impl<'a> Encoder<'a> {
    /// Makes an encoder for sentences with these numbers of tokens, and for any shorter ones.
    pub fn new(
        session: &Session,
        device: Device,
        model: &'a Model,
        lengths: impl IntoIterator<Item = usize>,
        progress: &ProgressBar,
    ) -> Result<Self> {
        let pad = |length| PADDED_LENGTHS.into_iter().find(|&it| it >= length);
        let lengths: Option<BTreeSet<_>> = lengths.into_iter().map(pad).collect();
        let too_long = || format!("a sentence may have {MAX_TOKENS} tokens at most");
        let lengths = Vec::from_iter(lengths.with_context(too_long)?);

        let config = &model.config;
        let shape = [config.vocab_size, config.hidden_size];
        let vocabulary = (model.weights).get("embeddings.word_embeddings.weight", &shape)?;
        let parameters = Parameters::upload(session, model)?;
        let operators = operators::load(session, device, config, &lengths, progress)?;
        let mut buffers = Buffers::new(session, config)?;
        let chains = operators.iter().map(|it| buffers.chain(it, &parameters));
        Ok(Self {
            config,
            vocabulary,
            chains: lengths
                .into_iter()
                .zip(chains.collect::<Result<Vec<_>>>()?)
                .collect(),
            buffers,
            _parameters: parameters,
        })
    }

    /// The embedding of a sentence's tokens: the mean of their last states, scaled to length 1.
    pub fn embed(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        let (count, width) = (tokens.len(), self.config.hidden_size);
        let chain = self.chains.range(count..).next().filter(|_| count > 0);
        let (_, chain) = chain.with_context(|| format!("no design takes {count} tokens"))?;
        let words = tokens.iter().map(|&it| it as usize);
        ensure!(
            words.clone().all(|it| it < self.config.vocab_size),
            "the tokenizer has words that the model lacks"
        );

        // The rows of the padding keep what they held, which the mask hides.
        let mut mask = [bf16::ZERO; MAX_TOKENS];
        mask[..count].fill(bf16::ONE);
        self.buffers.mask.upload(0, &mask)?;
        let rows = words.flat_map(|it| self.vocabulary.row(it));
        self.buffers.words.upload(0, &rounded(rows))?;
        chain.run_with(())?;
        let mut states = vec![bf16::ZERO; count * width];
        self.buffers.state.download(0, &mut states)?;

        let sum = |i: usize| {
            states[i..]
                .iter()
                .step_by(width)
                .map(|it| it.to_f32())
                .sum()
        };
        let sums: Vec<f32> = (0..width).map(sum).collect();
        let length = sums.iter().map(|it| it * it).sum::<f32>().sqrt();
        Ok(sums.iter().map(|it| it / length).collect())
    }
}

/// The inputs, and the results of each step. Each has a row for every token of the longest
/// sentence, so that all the chains can share them.
struct Buffers {
    words: Values,
    mask: Values,
    /// What enters a layer, and what leaves it.
    state: Values,
    qkv: Values,
    heads: Values,
    /// What is added to the state, by either half of a layer.
    update: Values,
    /// The state between the two halves.
    halfway: Values,
    inner: Values,
}

impl Buffers {
    fn new(session: &Session, config: &Config) -> Result<Self> {
        let rows_of = |width| session.alloc(MAX_TOKENS * width);
        let width = config.hidden_size;
        Ok(Self {
            words: rows_of(width)?,
            mask: rows_of(1)?,
            state: rows_of(width)?,
            qkv: rows_of(3 * width)?,
            heads: rows_of(width)?,
            update: rows_of(width)?,
            halfway: rows_of(width)?,
            inner: rows_of(config.intermediate_size)?,
        })
    }

    /// The whole model, from `words` and `mask` to `state`.
    fn chain(&mut self, operators: &Operators, parameters: &Parameters) -> Result<Chain> {
        let Self {
            words,
            mask,
            state,
            qkv,
            heads,
            update,
            halfway,
            inner,
        } = self;
        let mut chain = Chain::new();
        let linear = |chain: &mut Chain, program, x: &Values, by: &Affine, y: &mut Values| {
            chain.push(program, (x, &by.weight, &by.bias, y))
        };
        let norm = |chain: &mut Chain, x: &Values, plus: &Values, by: &Affine, y: &mut Values| {
            chain.push(&operators.norm, (x, plus, &by.weight, &by.bias, y))
        };

        let (positions, input_norm) = (&parameters.positions, &parameters.input_norm);
        norm(&mut chain, words, positions, input_norm, state)?;
        for layer in &parameters.layers {
            linear(&mut chain, &operators.qkv, state, &layer.qkv, qkv)?;
            chain.push(&operators.attention, (&*qkv, &*mask, &mut *heads))?;
            linear(&mut chain, &operators.output, heads, &layer.output, update)?;
            norm(&mut chain, update, state, &layer.attention_norm, halfway)?;

            linear(&mut chain, &operators.up, halfway, &layer.up, inner)?;
            linear(&mut chain, &operators.down, inner, &layer.down, update)?;
            norm(&mut chain, update, halfway, &layer.output_norm, state)?;
        }
        Ok(chain)
    }
}
