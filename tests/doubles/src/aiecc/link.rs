//! Linking the cores, by name alone.

use std::fs;
use std::path::{Path, PathBuf};

use super::Aiecc;
use super::design::{Design, captures};
use super::flags::NO_CHESS;
use crate::failure::{Failure, Result};
use crate::peano::archive;
use crate::peano::elf::Object;
use crate::release::{Driver, Release};

impl Aiecc<'_> {
    /// The contents of the files that go into the cores.
    pub(super) fn link(&self, design: &Design) -> Result<Vec<Vec<u8>>> {
        if !design.has_cores() {
            return Ok(Vec::new());
        }
        self.need_peano()?;
        let visible = match self.driver {
            // Python knows only the attribute on a core.
            Driver::Python => &design.without_declarations(),
            Driver::Native | Driver::Graph => design,
        };
        let (mut linked, mut defined) = (Vec::new(), Vec::new());
        for name in visible.linked_files() {
            let path = self.find(name)?;
            let file = fs::read(&path)?;
            defined.extend(self.definitions(visible, &path, &file)?);
            linked.push(file);
        }
        for symbol in design.called_symbols() {
            if !defined.iter().any(|it| it == symbol) {
                let cause =
                    format!("undefined symbol: {symbol}\n>>> referenced by LLVMDialectModule");
                return Err(self.link_failure(&cause));
            }
        }
        Ok(linked)
    }

    fn need_peano(&self) -> Result {
        let declines_chess = NO_CHESS.iter().all(|flag| self.flags.has(flag));
        if self.release < Release::PEANO_BY_DEFAULT && !declines_chess {
            let cause = "aiecc: tool 'xchesscc_wrapper' not found";
            return Err(self.failure_at("chesslinked_{0}.ll", "input.mlir", cause));
        }
        let peano = self.flags.value("--peano").map(Path::new);
        if !peano.is_some_and(|peano| peano.join("bin/opt").is_file()) {
            let cause = "opt: error: unrecognized architecture 'aie2p'";
            return Err(self.failure_at("opted_{0}.ll", "input.mlir", cause));
        }
        Ok(())
    }

    /// The first place that has the file. A failure names the last.
    fn find(&self, name: &str) -> Result<PathBuf> {
        let mut places = vec![Path::new(".").join(name)];
        if self.driver != Driver::Python {
            let input = Path::new(self.flags.input.unwrap_or_default());
            places.extend([
                self.flags.work_folder().join(name),
                input.with_file_name("").join(name),
            ]);
        }
        let last = places[places.len() - 1].display();
        let absent = format!("cannot open {last}: No such file or directory");
        let found = places.into_iter().find(|place| place.is_file());
        found.ok_or_else(|| self.link_failure(&absent))
    }

    fn definitions(&self, design: &Design, path: &Path, file: &[u8]) -> Result<Vec<String>> {
        let text = String::from_utf8_lossy(file);
        if design.merges_kernels() && text.contains("define ") {
            let functions = captures(r#"define .*@"?([^"(]+)"#, &text);
            return Ok(functions.into_iter().map(String::from).collect());
        }
        let mut symbols = Vec::new();
        for member in archive::members(file)? {
            let object = Object::parse(&member)?;
            if object.architecture != design.architecture() {
                let cause = format!("{} is incompatible with the core", path.display());
                return Err(self.link_failure(&cause));
            }
            symbols.extend(object.symbols);
        }
        Ok(symbols)
    }

    fn link_failure(&self, cause: &str) -> Failure {
        let log =
            format!("ld.lld: error: {cause}\nclang: error: ld.lld command failed with exit code 1");
        self.failure_at("elfs_{0}.elf", "main_core_0_2", &log)
    }
}
