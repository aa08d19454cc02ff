//! Runs the ready designs, and checks each against the CPU: `cargo run --example designs [NAME]`.
//!
//! It uses an NPU if there is one, and otherwise the simulator.

mod hosts;

use std::env;

use fastrand::Rng;
use npu_build::{Generation, Session, Toolchain};

fn main() -> hosts::Result<()> {
    let wanted = env::args().nth(1);
    let is_wanted = |name| wanted.as_deref().is_none_or(|wanted| wanted == name);
    let chosen: Vec<_> = hosts::ALL.iter().filter(|it| is_wanted(it.0)).collect();
    if chosen.is_empty() {
        let names = hosts::ALL.map(|(name, _)| name).join(", ");
        return Err(format!("there is no such design; choose from {names}").into());
    }

    let (session, toolchain) = (Session::auto()?, Toolchain::from_env());
    let generation = match session.fits(Generation::Npu2.device()) {
        true => Generation::Npu2,
        false => Generation::Npu1,
    };
    for (name, host) in chosen {
        let artifact = toolchain.build(&hosts::design(name, generation)?, session.target())?;
        let output = host(&session, &session.load(&artifact)?, &mut Rng::with_seed(0))?;
        println!("{name}: {output} ({:?})", session.target());
    }
    Ok(())
}
