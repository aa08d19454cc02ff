//! The encoder's weights in the device's memory, rounded to bf16.

use anyhow::{Result, ensure};
use npu_build::{Buffer, Session, bf16};

use crate::model::{MAX_TOKENS, Model, rounded};

/// The weight and the bias of a linear layer or of a norm.
pub(crate) struct Affine {
    pub weight: Buffer<bf16>,
    pub bias: Buffer<bf16>,
}

pub(crate) struct Layer {
    pub qkv: Affine,
    pub output: Affine,
    pub attention_norm: Affine,
    pub up: Affine,
    pub down: Affine,
    pub output_norm: Affine,
}

pub(crate) struct Parameters {
    /// What is added to the word at each position.
    pub positions: Buffer<bf16>,
    pub input_norm: Affine,
    pub layers: Vec<Layer>,
}

impl Parameters {
    pub fn upload(session: &Session, model: &Model) -> Result<Self> {
        let uploader = Uploader { session, model };
        let layers = (0..model.config.num_hidden_layers).map(|it| uploader.layer(it));
        Ok(Self {
            positions: uploader.positions()?,
            input_norm: uploader.norm("embeddings.LayerNorm")?,
            layers: layers.collect::<Result<_>>()?,
        })
    }
}

struct Uploader<'a> {
    session: &'a Session,
    model: &'a Model,
}

impl Uploader<'_> {
    fn upload(&self, values: impl Iterator<Item = f32>) -> Result<Buffer<bf16>> {
        Ok(self.session.upload(&rounded(values))?)
    }

    fn positions(&self) -> Result<Buffer<bf16>> {
        let Model {
            config, weights, ..
        } = self.model;
        let table = |name: &str, rows: usize| {
            let name = format!("embeddings.{name}_embeddings.weight");
            weights.get(&name, &[rows, config.hidden_size])
        };
        ensure!(
            config.max_position_embeddings >= MAX_TOKENS && config.type_vocab_size > 0,
            "the model must have embeddings for {MAX_TOKENS} positions, and for a token type"
        );
        let positions = table("position", config.max_position_embeddings)?;
        // Every token of a single sentence has type 0.
        let types = table("token_type", config.type_vocab_size)?;
        let pairs = (0..MAX_TOKENS).flat_map(|it| positions.row(it).zip(types.row(0)));
        self.upload(pairs.map(|(position, kind)| position + kind))
    }

    fn layer(&self, number: usize) -> Result<Layer> {
        let config = &self.model.config;
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        let qkv = ["query", "key", "value"].map(|it| name(&format!("attention.self.{it}")));
        Ok(Layer {
            qkv: self.linear(&qkv, width, width)?,
            output: self.linear(&[name("attention.output.dense")], width, width)?,
            attention_norm: self.norm(&name("attention.output.LayerNorm"))?,
            up: self.linear(&[name("intermediate.dense")], width, inner)?,
            down: self.linear(&[name("output.dense")], inner, width)?,
            output_norm: self.norm(&name("output.LayerNorm"))?,
        })
    }

    /// Linear layers with one input, side by side. The file has each weight transposed.
    fn linear(&self, names: &[String], inputs: usize, outputs: usize) -> Result<Affine> {
        let all = |part: &str, shape: &[usize]| {
            let get = |name| self.model.weights.get(&format!("{name}.{part}"), shape);
            names.iter().map(get).collect::<Result<Vec<_>>>()
        };
        let (weights, biases) = (all("weight", &[outputs, inputs])?, all("bias", &[outputs])?);
        let row = |input| weights.iter().flat_map(move |it| it.column(input));
        Ok(Affine {
            weight: self.upload((0..inputs).flat_map(row))?,
            bias: self.upload(biases.iter().flat_map(|it| it.row(0)))?,
        })
    }

    fn norm(&self, name: &str) -> Result<Affine> {
        let shape = [self.model.config.hidden_size];
        let vector = |part: &str| {
            let tensor = self.model.weights.get(&format!("{name}.{part}"), &shape)?;
            self.upload(tensor.row(0))
        };
        Ok(Affine {
            weight: vector("weight")?,
            bias: vector("bias")?,
        })
    }
}
