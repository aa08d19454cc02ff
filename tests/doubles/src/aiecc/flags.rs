//! The flags that each release takes.

use std::collections::HashMap;
use std::path::Path;

use super::product::Product;
use crate::failure::{Failure, Result};
use crate::release::{Driver, Release};

/// Those whose values reach every output.
const SHAPING: [&str; 5] = [
    "--opt-level",
    "--dynamic-objFifos",
    "--xclbin-kernel-name",
    "--expand-load-pdis",
    "--device-name",
];
const OTHERS: [&str; 8] = [
    "--unified",
    "--xclbin-kernel-id",
    "--peano",
    "--tmpdir",
    "-j",
    "--sequence-name",
    "--verbose",
    "--xclbin-input",
];
/// Until Peano became the default, cores need both.
pub const NO_CHESS: [&str; 2] = ["--no-xchesscc", "--no-xbridge"];

#[derive(Default)]
pub struct Flags<'a> {
    pub input: Option<&'a str>,
    values: HashMap<&'a str, &'a str>,
}

impl<'a> Flags<'a> {
    pub fn parse(release: Release, words: &[&'a str]) -> Result<Self> {
        let (driver, known) = (release.driver(), known(release));
        let mut flags = Self::default();
        for &word in words {
            if !word.starts_with('-') {
                flags.input = Some(word);
                // Python leaves all that follows to the host's compiler.
                if driver == Driver::Python {
                    break;
                }
                continue;
            }
            let jobs = word.strip_prefix("-j").map(|count| ("-j", count));
            let (name, value) = jobs.or(word.split_once('=')).unwrap_or((word, ""));
            if !known.contains(&name) {
                return Err(unknown(driver, word));
            }
            flags.values.insert(name, value);
        }
        Ok(flags)
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.values.get(name).copied()
    }

    pub fn work_folder(&self) -> &'a Path {
        Path::new(self.value("--tmpdir").unwrap_or("design.prj"))
    }

    pub fn shaping(&self) -> [Option<&'a str>; SHAPING.len()] {
        SHAPING.map(|name| self.value(name))
    }
}

pub fn print_help(release: Release) {
    let title = match release.driver() {
        Driver::Python => "usage: aiecc",
        Driver::Native => "OVERVIEW: AIE Compiler Driver",
        Driver::Graph => "OVERVIEW: aiecc declarative driver",
    };
    println!("{title}");
    let is_late = release >= Release::PLACES_AFTER_COMPILING;
    if !is_late {
        println!("  --unified  - Compile all cores of a device together into one shared object");
    }
    // At first the graph's selectors were taken, but not listed.
    for flag in known(release)
        .iter()
        .filter(|it| is_late || !it.starts_with("--get-"))
    {
        println!("  {flag}=<value>  - ...");
    }
}

fn known(release: Release) -> Vec<&'static str> {
    let driver = release.driver();
    let mut flags = [&SHAPING[..], &OTHERS].concat();
    for product in Product::ALL {
        flags.extend([product.selector(driver), product.naming_flag()]);
    }
    if release < Release::PEANO_BY_DEFAULT {
        flags.extend(NO_CHESS);
    }
    if release >= Release::PLACES_AFTER_COMPILING {
        flags.push("--get-input-with-symbols");
    }
    if driver == Driver::Graph {
        flags.extend(["--no-progress", "--output-dir"]);
        flags.extend(["--get", "--get-input-with-addresses"]);
    } else {
        flags.extend(["--no-compile", "--no-compile-host"]);
    }
    flags
}

fn unknown(driver: Driver, word: &str) -> Failure {
    match driver {
        Driver::Python => Failure {
            message: format!("aiecc: error: unrecognized arguments: {word}"),
            status: 2,
        },
        Driver::Graph if word.starts_with("--get-") => Failure::new(format!(
            "aiecc: unknown output selector '{word}'; available selectors are:"
        )),
        Driver::Native | Driver::Graph => Failure::new(format!(
            "aiecc: Unknown command line argument '{word}'.  Try: 'aiecc --help'"
        )),
    }
}
