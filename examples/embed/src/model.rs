//! The model's files: its sizes, its tokenizer and its weights.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::ProgressBar;
use npu_build::bf16;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use crate::download;

const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// Longer input is cut, as sentence-transformers cuts it for this model.
pub(crate) const MAX_TOKENS: usize = 256;

/// The sizes in config.json.
#[derive(Debug, Deserialize)]
pub(crate) struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub layer_norm_eps: f64,
    pub max_position_embeddings: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub type_vocab_size: usize,
    pub vocab_size: usize,
}

/// The model, in the host's memory.
pub struct Model {
    pub(crate) config: Config,
    pub(crate) weights: Weights,
    tokenizer: Tokenizer,
}

impl Model {
    /// Gets the model from Hugging Face, unless an earlier call has.
    pub fn download(progress: &ProgressBar) -> Result<Self> {
        Self::from_files(|name| download::file(REPOSITORY, name, progress))
    }

    /// Reads config.json, tokenizer.json and model.safetensors from a folder.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::from_files(|name| Ok(folder.join(name)))
    }

    fn from_files(find: impl Fn(&str) -> Result<PathBuf>) -> Result<Self> {
        Ok(Self {
            config: read(&find("config.json")?, |it| Ok(serde_json::from_slice(&it)?))?,
            tokenizer: read(&find("tokenizer.json")?, |it| {
                tokenizers::from_bytes(it).map_err(|cause| anyhow!(cause))
            })?,
            weights: read(&find("model.safetensors")?, Weights::new)?,
        })
    }

    /// The tokens of a sentence, with the two that mark its ends. There are at most 256.
    pub fn tokenize(&self, sentence: &str) -> Result<Vec<u32>> {
        // tokenizer.json itself would pad and cut to 128.
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        options.truncation = Override::With(TruncationParams::new(MAX_TOKENS));
        let encodings = self.tokenizer.encode(sentence, &options).wait();
        Ok(encodings.map_err(|cause| anyhow!(cause))?[0].ids().to_vec())
    }
}

fn read<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    let parsed = fs::read(path).map_err(Into::into).and_then(parse);
    parsed.with_context(|| format!("cannot read {}", path.display()))
}

/// A safetensors file.
pub(crate) struct Weights {
    file: Vec<u8>,
    index: Metadata,
}

impl Weights {
    fn new(file: Vec<u8>) -> Result<Self> {
        let (_, index) = SafeTensors::read_metadata(&file)?;
        Ok(Self { file, index })
    }

    /// The tensor `name`, which must have this shape.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor<'_>> {
        let missing = || format!("the model has no `{name}`; is it a copy of {REPOSITORY}?");
        let info = self.index.info(name).with_context(missing)?;
        ensure!(
            info.dtype == Dtype::F32 && info.shape == shape,
            "the model's `{name}` is {} {:?}, and must be F32 {shape:?}",
            info.dtype,
            info.shape
        );
        let data = &self.file[self.file.len() - self.index.data_len()..];
        let (start, end) = info.data_offsets;
        Ok(Tensor {
            elements: data[start..end].as_chunks().0,
            width: shape[shape.len() - 1],
        })
    }
}

/// A vector or a row-major matrix of floats.
#[derive(Clone, Copy)]
pub(crate) struct Tensor<'a> {
    elements: &'a [[u8; 4]],
    width: usize,
}

impl Tensor<'_> {
    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        let elements = &self.elements[row * self.width..][..self.width];
        elements.iter().map(|&it| f32::from_le_bytes(it))
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f32> {
        let elements = self.elements[column..].iter().step_by(self.width);
        elements.map(|&it| f32::from_le_bytes(it))
    }
}

pub(crate) fn rounded(values: impl Iterator<Item = f32>) -> Vec<bf16> {
    values.map(bf16::from_f32).collect()
}
