//! Builds the ready operators for the model's sizes, and loads them into one context.

use std::path::Path;
use std::thread;

use anyhow::Result;
use indicatif::ProgressBar;
use npu_build::{Artifact, Design, Device, Program, Session, Toolchain};

use crate::model::Config;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../designs/operators");

/// What the encoder runs for one padded length.
pub(crate) struct Operators {
    pub qkv: Program,
    pub attention: Program,
    pub output: Program,
    pub up: Program,
    pub down: Program,
    pub norm: Program,
}

/// The designs for one padded length, in the order of the fields of [`Operators`].
fn designs(config: &Config, rows: usize) -> Result<[Design; 6]> {
    let design = |name: &str, operator: &str, options: String| {
        let stem = Path::new(FOLDER).join(operator).join(operator);
        let design = Design::open(stem.with_extension("py"))?.script_args(options.split(' '));
        let name = format!("{name}_{rows}");
        anyhow::Ok(design.kernel(stem.with_extension("cc")).named(name))
    };
    let (width, inner) = (config.hidden_size, config.intermediate_size);
    let (heads, epsilon) = (config.num_attention_heads, config.layer_norm_eps);
    let size = width / heads.max(1);
    let linear = |k: usize, n: usize| format!("-M {rows} -K {k} -N {n} --bias");
    let attention = format!("--length {rows} --heads {heads} --head-size {size}");
    let norm = format!("--rows {rows} --width {width} --epsilon {epsilon} --residual");
    Ok([
        design("qkv", "gemm", linear(width, 3 * width))?,
        design("attention", "attention", attention)?,
        design("output", "gemm", linear(width, width))?,
        design("up", "gemm", linear(width, inner) + " --gelu")?,
        design("down", "gemm", linear(inner, width))?,
        design("norm", "norm", norm)?,
    ])
}

/// The operators for each of `lengths`. What has been built before comes from the cache.
pub(crate) fn load(
    session: &Session,
    device: Device,
    config: &Config,
    lengths: &[usize],
    progress: &ProgressBar,
) -> Result<Vec<Operators>> {
    let designs = lengths.iter().map(|&rows| designs(config, rows));
    let designs = designs.collect::<Result<Vec<_>>>()?.concat();
    progress.set_length(designs.len() as u64);

    // The toolchain limits how many compilers run at a time.
    let toolchain = Toolchain::from_env();
    let build = |design: Design| {
        let artifact = toolchain.build(&design.device(device), session.target());
        artifact.inspect(|_| progress.inc(1))
    };
    let artifacts = thread::scope(|scope| {
        let start = |design| scope.spawn(move || build(design));
        let builds: Vec<_> = designs.into_iter().map(start).collect();
        let results = builds.into_iter().map(|it| it.join().expect("no panic"));
        results.collect::<npu_build::Result<Vec<_>>>()
    })?;

    let fused = Artifact::fuse("encoder", &artifacts)?;
    let load = |[qkv, attention, output, up, down, norm]: &[Artifact; 6]| {
        Ok(Operators {
            qkv: session.load(qkv)?,
            attention: session.load(attention)?,
            output: session.load(output)?,
            up: session.load(up)?,
            down: session.load(down)?,
            norm: session.load(norm)?,
        })
    };
    fused.as_chunks().0.iter().map(load).collect()
}
