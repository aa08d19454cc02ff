//! These run on an NPU if there is one, and otherwise on the simulator.

use brighten::{Brightener, gain};
use npu_build::{Chain, Result, Session};

fn brighter(pixel: u8) -> u8 {
    pixel.saturating_add(pixel / 2)
}

#[test]
fn an_image_of_any_size_is_brightened() -> Result<()> {
    let dark: Vec<u8> = (0..=255).cycle().take(40_000).collect();
    let mut image = dark.clone();
    Brightener::new(&Session::auto()?)?.brighten(&mut image)?;
    for (dark, bright) in dark.into_iter().zip(image) {
        assert_eq!(bright, brighter(dark), "for a pixel of {dark}");
    }
    Ok(())
}

#[test]
fn runs_are_started_and_chained_on_parts_of_buffers() -> Result<()> {
    const LEN: usize = gain::DARK_LEN;
    let session = Session::auto()?;
    let program = gain::load(&session)?;
    let halves = session.upload(&[[0; LEN], [40; LEN]].concat())?;
    let (mut a, mut b) = (session.alloc(LEN)?, session.alloc(LEN)?);

    let (dark, bright) = (halves.slice(LEN..), &mut a);
    program.start(gain::Args { dark, bright })?.wait()?;

    let mut chain = Chain::new();
    let (dark, bright) = (&a, &mut b);
    program.append_to(&mut chain, gain::Args { dark, bright })?;
    let (dark, bright) = (&b, &mut a);
    program.append_to(&mut chain, gain::Args { dark, bright })?;
    chain.run()?;

    assert_eq!(a.read()?, [brighter(brighter(brighter(40))); LEN]);
    Ok(())
}
