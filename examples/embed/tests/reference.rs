//! The example against embeddings from another implementation: see make_reference.py.

use std::process::Command;

use embed::{Encoder, Model, similarity};
use indicatif::ProgressBar;
use npu_build::{Generation, Session};
use serde::Deserialize;

const LEAST_COSINE: f32 = 0.995;

#[derive(Deserialize)]
struct Case {
    sentence: String,
    tokens: usize,
    embedding: Vec<f32>,
}

impl Case {
    fn all() -> Vec<Self> {
        serde_json::from_str(include_str!("reference.json")).unwrap()
    }

    #[track_caller]
    fn assert_matches(&self, embedding: &[f32]) {
        assert_eq!(embedding.len(), self.embedding.len());
        assert!((similarity(embedding, embedding) - 1.0).abs() < 1e-4);
        // The reference is stored with four decimals, so its length is not quite 1.
        let length = similarity(&self.embedding, &self.embedding).sqrt();
        let cosine = similarity(embedding, &self.embedding) / length;
        println!("{:3} tokens: a cosine of {cosine:.5}", self.tokens);
        assert!(cosine >= LEAST_COSINE, "{cosine}: {:?}", self.sentence);
    }
}

fn check(generation: Generation, cases: &[Case]) {
    let (model, session) = (
        Model::download(&ProgressBar::hidden()).unwrap(),
        Session::simulator(),
    );
    let (lengths, quiet) = (cases.iter().map(|it| it.tokens), ProgressBar::hidden());
    let mut encoder = Encoder::new(&session, generation.device(), &model, lengths, &quiet).unwrap();
    // The longest comes first, so that it leaves something in the padding of the others.
    for case in cases.iter().rev() {
        let before = session.counts().dispatches;
        let tokens = model.tokenize(&case.sentence).unwrap();
        case.assert_matches(&encoder.embed(&tokens).unwrap());
        assert!((1..=8).contains(&(session.counts().dispatches - before)));
    }
    assert_eq!(session.counts().context_switches, 0);
}

#[test]
#[ignore = "is slow without --release"]
fn every_length_matches_on_both_generations() {
    check(Generation::Npu1, &Case::all());
    check(Generation::Npu2, &Case::all());
}

#[test]
fn a_short_sentence_matches_on_npu2() {
    check(Generation::Npu2, &Case::all()[2..3]);
}

#[test]
fn sentences_are_cut_as_the_reference_cuts_them() {
    let model = Model::download(&ProgressBar::hidden()).unwrap();
    for case in Case::all() {
        let tokens = model.tokenize(&case.sentence).unwrap();
        assert_eq!(tokens.len(), case.tokens);
        assert_eq!([tokens[0], tokens[case.tokens - 1]], [101, 102]);
    }
}

fn embed() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_embed"));
    command.env("NPU_BUILD_BACKEND", "sim");
    command
}

#[test]
fn the_program_prints_only_an_array_of_embeddings() {
    let case = &Case::all()[0];
    let arguments = ["--device", "npu1", "--json", &case.sentence];
    let output = embed().args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let [embedding]: [Vec<f32>; 1] = serde_json::from_slice(&output.stdout).unwrap();
    case.assert_matches(&embedding);
}

#[test]
fn a_folder_without_the_model_is_named() {
    let output = embed().args(["--model", "src", "word"]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.starts_with("error: cannot read src/config.json: "));
    assert_eq!((output.status.code(), output.stdout), (Some(1), vec![]));
}
