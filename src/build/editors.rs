//! How an editor should read a design's kernels, where there is no Peano.

use super::npu::{CompileCommand, compile_of};
use super::{Design, Kernel, Language, Toolchain};
use crate::arch::Generation;
use crate::tools::host::{Headers, HostCompiler};

impl Toolchain {
    /// Commands for clangd, against the simulator's headers. The cache holds those headers, so
    /// without one there are no commands.
    pub(crate) fn editor_commands(
        &self,
        design: &Design,
        generation: Generation,
    ) -> Vec<CompileCommand> {
        let Some(headers) = Headers::installed(&self.cache) else {
            return Vec::new();
        };
        let compiler = HostCompiler::for_editors(headers, self.tools(design).runner().clone());
        let describe = |kernel: &Kernel| {
            Language::of(&kernel.path)?;
            let kernel = design.effective(kernel).ok()?;
            let compile = compile_of(&kernel, generation, false);
            Some(CompileCommand {
                source: std::path::absolute(&kernel.path).ok()?,
                command: compiler.reading(&compile, design.instrumentation).ok()?,
            })
        };
        design.kernels.iter().filter_map(describe).collect()
    }
}
