//! The command line.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use embed::{Encoder, Model, similarity};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use npu_build::{Device, Generation, Session, Target};

/// Embeds sentences with all-MiniLM-L6-v2, on an NPU if there is one and else on the simulator.
///
/// Prints how similar each sentence is to the first.
#[derive(Parser)]
struct Options {
    #[arg(required = true, value_name = "SENTENCE")]
    sentences: Vec<String>,
    /// Print the embeddings instead, as an array of arrays
    #[arg(long)]
    json: bool,
    /// Read the model from this folder, and not from Hugging Face
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// npu1 or npu2 [default: the NPU's generation, or npu2 on the simulator]
    #[arg(long)]
    device: Option<Device>,
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    match error.downcast_ref::<npu_build::Error>() {
        Some(report) => eprintln!("{report}"),
        None => eprintln!("error: {error:#}"),
    }
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    let model = match &options.model {
        Some(folder) => Model::open(folder)?,
        None => Model::download(&bar("Downloading")?)?,
    };
    let sentences = options.sentences.iter().map(|it| model.tokenize(it));
    let sentences = sentences.collect::<Result<Vec<_>>>()?;

    let session = Session::auto()?;
    let generation = match session.fits(Generation::Npu2.device()) {
        true => Generation::Npu2,
        false => Generation::Npu1,
    };
    let device = options.device.unwrap_or(generation.device());
    if session.target() == Target::Simulator {
        eprintln!("note: running on the simulator, as {}", device.name());
    }
    let lengths = sentences.iter().map(Vec::len);
    let mut encoder = Encoder::new(&session, device, &model, lengths, &bar("Building")?)?;

    let progress = bar("Embedding")?;
    progress.set_length(sentences.len() as u64);
    let embeddings = progress.wrap_iter(sentences.iter().map(|it| encoder.embed(it)));
    let embeddings = embeddings.collect::<Result<Vec<_>>>()?;

    let mut stdout = io::stdout().lock();
    if options.json {
        return Ok(writeln!(stdout, "{}", serde_json::to_string(&embeddings)?)?);
    }
    for (sentence, embedding) in options.sentences.iter().zip(&embeddings) {
        let cosine = similarity(&embeddings[0], embedding);
        writeln!(stdout, "{cosine:6.3}  {sentence}")?;
    }
    Ok(())
}

/// A bar on standard error, if that is a terminal.
fn bar(title: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg:>11} [{bar:40}] {percent:>3}%")?;
    let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
    Ok(bar
        .with_message(title)
        .with_finish(ProgressFinish::AndClear))
}
