//! aiecc's command lines, each refusing what the real one refuses and failing as it fails.
//!
//! The outputs are well formed, do nothing, and are a function of all that reaches the real ones.

mod design;
mod flags;
mod link;
mod product;
mod spelling;

use std::fs;
use std::path::Path;

use crate::failure::{Failure, Result, fail};
use crate::release::{Driver, Release};
use crate::salt::Salt;
use design::Design;
use flags::Flags;
use product::Product;

const PLACED_DESIGN: &str = "input_with_addresses.mlir";

pub fn run(release: Release, salt: &Salt, words: &[&str]) -> Result {
    if words.contains(&"--help") {
        flags::print_help(release);
        return Ok(());
    }
    let flags = Flags::parse(release, words)?;
    let aiecc = Aiecc {
        release,
        driver: release.driver(),
        salt,
        flags,
    };
    aiecc.make_work_folder()?;
    if aiecc.driver == Driver::Graph && !aiecc.flags.has("--no-progress") {
        eprint!("\r(1/30) [0/1] placed.mlir");
    }
    aiecc.build(&aiecc.read_design()?)
}

struct Aiecc<'a> {
    release: Release,
    driver: Driver,
    salt: &'a Salt,
    flags: Flags<'a>,
}

impl Aiecc<'_> {
    fn make_work_folder(&self) -> Result {
        let folder = self.flags.work_folder();
        fs::create_dir_all(folder)?;
        if folder.read_dir()?.next().is_some() {
            return Err(self.failure("aiecc: the leftovers of an earlier run are in the way"));
        }
        Ok(())
    }

    fn read_design(&self) -> Result<Design> {
        let input = self.flags.input.unwrap_or_default();
        let Ok(text) = fs::read_to_string(input) else {
            fail!("aiecc: could not open input file '{input}'");
        };
        let design = Design::new(&text);
        let Some(refusal) = spelling::first_refusal(self.release, &design.text) else {
            return Ok(design);
        };
        let spelling::Refusal {
            place,
            complaint,
            line,
        } = refusal;
        if self.driver == Driver::Python {
            println!("Unable to parse module assembly:\nerror: \"-\":{place}: {complaint}");
            return Err(Failure::silent());
        }
        Err(self.failure(&format!(
            "{input}:{place}: error: {complaint}\n{line}\n\
             aiecc: PassPipeline could not obtain input module"
        )))
    }

    fn build(&self, design: &Design) -> Result {
        if self.driver != Driver::Graph {
            fs::write(self.flags.work_folder().join(PLACED_DESIGN), &design.text)?;
        }
        if self.driver == Driver::Python {
            self.need("aie-translate")?;
        }
        let mut wanted = Product::ALL.to_vec();
        wanted.retain(|product| self.flags.has(product.selector(self.driver)));
        let linked = if self.builds_cores(&wanted) {
            self.link(design)?
        } else {
            Vec::new()
        };

        match design.count_devices(self.flags.value("--device-name")) {
            0 => wanted.clear(),
            2.. if self.driver == Driver::Graph && !wanted.contains(&Product::FullElf) => {
                let clash =
                    "aiecc: edge 'aie.xclbin' produced duplicate output path './aie.xclbin'";
                return Err(self.failure(clash));
            }
            _ => {}
        }
        for product in wanted {
            self.write(product, design, &linked)?;
        }
        for stage in ["addresses", "symbols"] {
            if self.flags.has(&format!("--get-input-with-{stage}")) {
                let folder = Path::new(self.flags.value("--output-dir").unwrap_or("."));
                fs::write(
                    folder.join(format!("input_with_{stage}.mlir")),
                    &design.text,
                )?;
            }
        }
        if self.driver == Driver::Native {
            println!("Compilation completed successfully");
        }
        Ok(())
    }

    fn builds_cores(&self, wanted: &[Product]) -> bool {
        match self.driver {
            Driver::Python | Driver::Native => !self.flags.has("--no-compile"),
            Driver::Graph => {
                wanted != [Product::Insts]
                    || self.release >= Release::PLACES_AFTER_COMPILING
                        && self.flags.has("--get-input-with-addresses")
            }
        }
    }

    fn need(&self, tool: &str) -> Result {
        which::which(tool).map(drop).map_err(|_| self.missing(tool))
    }

    fn missing(&self, tool: &str) -> Failure {
        self.failure(&format!(
            "aiecc: ShellCommand: tool '{tool}' not found in search paths or PATH"
        ))
    }

    fn failure(&self, cause: &str) -> Failure {
        self.failure_at("placed.mlir", "input.mlir", cause)
    }

    /// The cause, and the lines with which this driver ends every failure.
    fn failure_at(&self, edge: &str, key: &str, cause: &str) -> Failure {
        Failure::new(match self.driver {
            Driver::Python => cause.into(),
            Driver::Native => format!("{cause}\nCompilation failed"),
            Driver::Graph => format!(
                "{cause}\naiecc: edge '{edge}' (key '{key}') failed\naiecc: pipeline failed"
            ),
        })
    }
}
