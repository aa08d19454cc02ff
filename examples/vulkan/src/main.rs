//! The NPU brightens an image, a Vulkan shader inverts it where it lies, and the NPU brightens that.

mod gpu;
mod shader;

use npu_build::{Design, Generation, Session, Toolchain};

use gpu::Gpu;
use shader::Inverter;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const DESIGN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../brighten/npu");
const FRAMES: u8 = 3;

fn main() -> Result<()> {
    let session = Session::auto()?;
    let gpu = Gpu::open(session.npu().is_some())?;
    let npu = session.npu().map_or("the simulator".into(), |it| it.name());
    println!("{npu} and {} share a buffer {}", gpu.name, gpu.sharing);

    let generation = session.npu().and_then(|it| it.generation());
    let design = Design::open(format!("{DESIGN}/design.mlir"))?
        .kernel(format!("{DESIGN}/gain.cc"))
        .device(generation.unwrap_or(Generation::Npu2).device());
    let brighten = session.load(&Toolchain::from_env().build(&design, session.target())?)?;

    let pixels = brighten.parameters()[0].elements();
    let (mut input, mut output) = (session.alloc::<u8>(pixels)?, session.alloc::<u8>(pixels)?);
    let mut inverter = Inverter::new(&gpu, session.alloc(pixels)?)?;

    // Several frames would show it if either device saw an earlier one.
    for frame in 0..FRAMES {
        let image: Vec<u8> = (frame..=255).cycle().take(pixels).collect();
        input.upload(0, &image)?;

        brighten.run((&input, inverter.image()))?;
        inverter.run()?;
        brighten.run((inverter.image(), &mut output))?;

        let expected = image.iter().map(|&it| brighter(!brighter(it)));
        if !expected.eq(output.read()?.iter().copied()) {
            return Err(format!("frame {frame} is not what the CPU makes of it").into());
        }
    }
    println!("{FRAMES} frames of {pixels} pixels are right");
    Ok(())
}

/// What the design does to a pixel.
fn brighter(pixel: u8) -> u8 {
    pixel.saturating_add(pixel / 2)
}
