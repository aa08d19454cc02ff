//! Times one sentence on the simulator, beside a plain loop that makes as many products.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use embed::{Encoder, Model};
use indicatif::ProgressBar;
use npu_build::{Generation, Session};

const SENTENCE: &str = "The cat sat on the mat.";
const TARGET: Duration = Duration::from_secs(2);

fn median(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let time = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    };
    let mut times = (0..5).map(time).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2])
}

/// The linear layers for 32 tokens in float32, as one product for each of the six layers.
fn plain_loop() -> Result<Duration> {
    let (rows, depth, columns) = (32, 384, 12 * 384);
    let (a, b) = (vec![1_f32; rows * depth], vec![1_f32; depth * columns]);
    let mut c = vec![0_f32; rows * columns];
    median(|| {
        for _ in 0..6 {
            for (a, c) in black_box(&a).chunks(depth).zip(c.chunks_mut(columns)) {
                for (a, b) in a.iter().zip(black_box(&b).chunks(columns)) {
                    c.iter_mut().zip(b).for_each(|(c, b)| *c += a * b);
                }
            }
        }
        black_box(&c);
        Ok(())
    })
}

fn main() -> Result<()> {
    let (model, peer) = (Model::download(&ProgressBar::hidden())?, plain_loop()?);
    let (tokens, quiet) = (model.tokenize(SENTENCE)?, ProgressBar::hidden());
    for generation in [Generation::Npu1, Generation::Npu2] {
        let (session, device) = (Session::simulator(), generation.device());
        let mut encoder = Encoder::new(&session, device, &model, [tokens.len()], &quiet)?;
        let time = median(|| encoder.embed(&tokens).map(drop))?;
        let ratio = time.div_duration_f64(peer);
        let verdict = if time < TARGET { "met" } else { "MISSED" };
        println!(
            "{generation}: {time:.2?} a sentence, {ratio:.1} times a plain loop's {peer:.2?}; \
             under {TARGET:?}: {verdict}"
        );
    }
    Ok(())
}
