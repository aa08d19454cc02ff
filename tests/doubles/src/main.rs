//! The one program behind the tests' doubles of AMD's tools and of a container engine.
//!
//! ```text
//! doubles install HOME RELEASE                   lays the tools out as their wheels do
//! doubles start HOME RELEASE FILE ARGUMENT...    is what each of those files runs
//! doubles engine ARGUMENT...                     stands in for `podman`
//! ```

mod aiecc;
mod engine;
mod failure;
mod install;
mod peano;
mod release;
mod salt;
mod start;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use failure::{Result, fail};

fn main() -> ExitCode {
    let words: Vec<_> = env::args().skip(1).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match run(&words) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(words: &[&str]) -> Result {
    match words {
        ["install", home, release] => install::install(Path::new(home), release.parse()?),
        ["start", home, release, file, arguments @ ..] => {
            let (home, file) = (Path::new(home), Path::new(file));
            start::start(home, release.parse()?, file, arguments)
        }
        ["engine", arguments @ ..] => engine::run(arguments),
        _ => fail!("doubles: expected `install`, `start` or `engine`, with its arguments"),
    }
}
