//! Turns a run's scalars into the words of a full ELF's scratchpad, and checks where they lead.

use super::backend::Value;
use crate::arch::{Footprint, Parameter, VaryingTransfer};
use crate::artifact::Artifact;
use crate::design::{Reading, ScratchpadParameter};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::ControlCode;

#[derive(Debug)]
pub(super) struct Scratchpad {
    words: usize,
    /// They are the program's last scalars.
    parameters: Vec<ScratchpadParameter>,
    varying: Vec<VaryingTransfer>,
}

impl Scratchpad {
    /// `None` if the code has none. Without a design, each word is a parameter.
    pub fn of(
        artifact: &Artifact,
        code: &ControlCode,
        footprint: &Footprint,
    ) -> Result<Option<Self>> {
        let words = code.scratchpad_words();
        if words == 0 {
            return Ok(None);
        }
        let parameters = match artifact.parameters() {
            Some(_) => declared(artifact)?,
            None => (0..words as u8).map(ScratchpadParameter::of_word).collect(),
        };
        Ok(Some(Self {
            words,
            parameters,
            varying: footprint.varying.clone(),
        }))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|it| &*it.name)
    }

    /// Appends its words to `values`, which end with a value for each of `entries`.
    pub fn append(&self, entries: &[Parameter], values: &mut Vec<Value>) -> Result<()> {
        let (first, end) = (values.len() - entries.len(), values.len());
        values.resize(end + self.words, Value::Scalar(0));
        let (given, words) = values[first..].split_at_mut(entries.len());
        let scalars = entries.iter().zip(&*given).filter(|it| it.0.is_scalar());
        for (parameter, (_, value)) in self.parameters.iter().rev().zip(scalars.rev()) {
            let value = parameter.value_of(value.bits())?;
            if let Some(word) = parameter.word.and_then(|it| words.get_mut(usize::from(it))) {
                *word = Value::Scalar(parameter.encode(value as u64).into());
            }
        }
        let word = |index: u8| Some(words.get(usize::from(index))?.bits() as u32);
        for transfer in &self.varying {
            let name = entries[transfer.buffer].name();
            let has = given[transfer.buffer]
                .region()
                .map_or(0, |it| it.bytes.len());
            let message = match transfer.extent(word) {
                Some(needs) if needs <= has as u64 => continue,
                Some(needs) => format!(
                    "argument `{name}` has {has} bytes, but with these scalars the run reaches {needs}"
                ),
                None => format!(
                    "the scalars move a transfer of argument `{name}` by an amount that is negative or over 32 bits"
                ),
            };
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(())
    }
}

/// Those that the design uses, in the words that aiecc has given them.
fn declared(artifact: &Artifact) -> Result<Vec<ScratchpadParameter>> {
    let scratchpad = |reading: Reading| Some(reading.model.ok()?.scratchpad);
    let Some(own) = artifact.read_design().and_then(scratchpad) else {
        let name = artifact.name();
        let message =
            format!("the scratchpad parameters of `{name}` cannot be read from its design");
        return Err(Error::new(ErrorKind::Unsupported, message)
            .help("open a copy of its ELF with no record beside it, which takes the scratchpad's words as they are"));
    };
    let placed = artifact.read_placed_design().and_then(scratchpad);
    let placed = placed.map(|it| it.parameters).unwrap_or_default();
    let used = own.used().map(|parameter| {
        let same = placed.iter().find(|it| it.name == parameter.name);
        ScratchpadParameter {
            word: same.unwrap_or(parameter).word,
            name: parameter.name.clone(),
            ..*parameter
        }
    });
    Ok(used.collect())
}
