//! Stages the design, starts aiecc, respells the lines that it refuses, and collects the products.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::log::Log;
use super::{Assembled, Product, Run, STAGED, explain};
use crate::design::respell::Respelling;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Invocation, Outcome};
use crate::tools::launcher::Access;

const INTERMEDIATES: &str = "aie.prj";
const LOG: &str = "aiecc.log";

/// One start of aiecc.
struct Attempt {
    respelling: Respelling,
    command: Invocation,
    outcome: Outcome,
}

impl Run<'_> {
    pub fn finish(&self) -> Result<Assembled> {
        let attempt = self.best_attempt()?;
        let (source, staged) = (self.assembly.source, attempt.respelling.text());
        let text = &attempt.outcome.log();
        let log = Log {
            text,
            source,
            staged,
        };
        let note = attempt.respelling.note(source, self.aiecc.version());
        let products = match attempt.outcome.succeeded() {
            true => self
                .products()
                .map_err(|missing| explain::missing_product(self, missing, &log)),
            false => Err(explain::failure(self, &attempt.outcome, &log)),
        };
        match products {
            Ok(products) => Ok(Assembled {
                products,
                warnings: note.into_iter().chain(log.warnings()).collect(),
            }),
            Err(error) => {
                self.folder.keep();
                self.folder.write(STAGED, staged)?;
                attempt.outcome.save(&attempt.command, &self.path(LOG));
                let kept = format!(
                    "the full log, beside aiecc's files, is `{}`",
                    self.path(LOG).display()
                );
                Err(error.note(kept).and(note))
            }
        }
    }

    /// Respells for as long as aiecc refuses a line that has another spelling.
    ///
    /// Going by aiecc's errors works for releases that we do not know. If a respelling gets no
    /// further, the line had another fault, and the attempt before it is the one to report.
    fn best_attempt(&self) -> Result<Attempt> {
        let mut respelling = Respelling::new(self.assembly.text).with_patches();
        if self.aiecc.installation.aiecc_is_python() {
            respelling = respelling.with_objects_on_cores();
        }
        let mut best: Option<(usize, Attempt)> = None;
        loop {
            let attempt = self.attempt(respelling)?;
            let Some(line) = Log::misspelt_line(&attempt.outcome) else {
                return Ok(attempt);
            };
            let next = attempt.respelling.at_line(line);
            let is_stuck = |before: usize| line <= before && attempt.respelling.just_changed(line);
            let furthest = best.filter(|&(before, _)| is_stuck(before));
            let furthest = furthest.unwrap_or((line, attempt));
            match next {
                Some(next) => (respelling, best) = (next, Some(furthest)),
                None => return Ok(furthest.1),
            }
        }
    }

    fn attempt(&self, respelling: Respelling) -> Result<Attempt> {
        // Remove an earlier attempt's files, or they could be mistaken for this one's.
        let _ = fs::remove_dir_all(self.path(INTERMEDIATES));
        for product in self.assembly.products {
            let _ = fs::remove_file(self.path(product.naming().1));
        }
        self.folder.write(STAGED, respelling.text())?;
        let tools = self.aiecc.tools;
        let command = tools.launched(self.command()?, Access::writing(self.folder.path()))?;
        let outcome = tools.runner().run(&command)?;
        Ok(Attempt {
            respelling,
            command,
            outcome,
        })
    }

    fn command(&self) -> Result<Invocation> {
        let Self {
            command_line,
            assembly,
            ..
        } = self;
        let mut command = self.aiecc.command()?.current_dir(self.folder.path());
        command = command.args(command_line.switches(assembly.products));
        for &product in assembly.products {
            let (name_flag, file, what) = product.naming();
            command = command.writes(name_flag.map(|_| self.path(file)));
            match (command_line.selector(product), name_flag) {
                // Some releases put the PDI's name after that of their own folder.
                (Some(selector), Some(flag)) if product == Product::Pdi => {
                    command = command.arg(selector).joined(flag, file)
                }
                (Some(selector), Some(flag)) => {
                    command = command.arg(selector).joined(flag, self.path(file))
                }
                (Some(selector), None) => command = command.arg(selector),
                (None, Some(_)) => return Err(self.too_old(&format!("make the {what}"))),
                (None, None) => {}
            }
        }
        let choices = [
            ("--device-name", assembly.device_symbol),
            ("--sequence-name", assembly.sequence),
        ];
        for (flag, symbol) in choices {
            match symbol {
                Some(_) if !command_line.has(flag) => {
                    return Err(self.too_old("choose among several"));
                }
                Some(symbol) => command = command.arg(format!("{flag}={symbol}")),
                None => {}
            }
        }
        if assembly.has_cores {
            command = command.joined("--peano=", self.aiecc.tools.peano()?.root());
        }
        if command_line.has("--output-dir") {
            command = command.joined("--output-dir=", self.folder.path());
        }
        // The input goes last, since aiecc.py passes whatever follows it to the host compiler.
        Ok(command
            .joined("--tmpdir=", self.path(INTERMEDIATES))
            .arg(format!("-j{}", self.jobs.max(1)))
            .args(assembly.flags)
            .arg(self.path(STAGED)))
    }

    fn too_old(&self, task: &str) -> Error {
        let message = format!("`{}` is too old to {task}", self.aiecc.program.display());
        Error::new(ErrorKind::Unsupported, message).help("`npu-build setup` installs a current one")
    }

    /// The products, or the first that is missing although aiecc has reported success.
    fn products(&self) -> Result<BTreeMap<Product, Vec<u8>>, Product> {
        let mut products = BTreeMap::new();
        for &product in self.assembly.products {
            let file = product.naming().1;
            let intermediate = || fs::read(self.path(INTERMEDIATES).join(file));
            match fs::read(self.path(file)).or_else(|_| intermediate()) {
                Ok(bytes) if !bytes.is_empty() => drop(products.insert(product, bytes)),
                _ if product.is_design() => {}
                _ => return Err(product),
            }
        }
        Ok(products)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
