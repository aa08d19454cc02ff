//! Tries each tool. Success gives a line that describes it, and failure gives the remedy.

use std::path::Path;

use super::hardware::unavailable;
use crate::os::{Runner, WorkFolder};
use crate::tools::aiecc::GETTING_AIEBU;
use crate::tools::{Compile, Tools, host};
use crate::{Error, ErrorKind, Generation, Result};

const KERNEL: &str = "#include <aie_api/aie.hpp>\nextern \"C\" void clear(int *x) { *x = 0; }\n";

pub fn aiecc(tools: &Tools) -> Result<String> {
    let aiecc = tools.aiecc()?;
    aiecc.command_line()?;
    Ok(describe(tools, aiecc.version(), aiecc.program))
}

pub fn peano(tools: &Tools) -> Result<String> {
    let peano = tools.peano()?;
    with_trial_kernel(&tools.work_folder()?, |compile, object| {
        peano.compile(compile, object).map(drop)
    })?;
    Ok(describe(tools, peano.version(), peano.root()))
}

pub fn aiebu(tools: &Tools) -> Result<String> {
    let found = tools.installation()?.aiebu.as_deref();
    let program = found.ok_or_else(|| not_found(tools, "aiebu-asm").help(GETTING_AIEBU))?;
    Ok(describe(tools, None, program))
}

/// The Python that runs designs' scripts.
pub fn iron(tools: &Tools) -> Result<String> {
    const REMEDY: &str = "only a design in Python needs it; `npu-build setup` installs it";
    let found = tools.installation()?.python.as_deref();
    let python = found.ok_or_else(|| not_found(tools, "python3").help(REMEDY))?;
    let command = tools.in_mlir_aie(python, true)?;
    if !tools
        .ask(command.args(["-B", "-c", "import aie.iron"]))?
        .succeeded()
    {
        let message = format!("`{}` cannot import `aie.iron`", python.display());
        return Err(unavailable(message).help(REMEDY));
    }
    Ok(describe(tools, None, python))
}

fn not_found(tools: &Tools, name: &str) -> Error {
    unavailable(format!("found no `{name}`{}", tools.location()))
}

fn describe(tools: &Tools, version: Option<&str>, path: &Path) -> String {
    let version = version.map(|it| format!("{it}, ")).unwrap_or_default();
    format!("{version}{}{}", path.display(), tools.location())
}

/// Compiles a kernel as the simulator would.
pub fn host_compiler() -> Result<String> {
    let compiler = host::HostCompiler::find(Runner::default())?;
    let program = compiler.command().program.display();
    let trial = with_trial_kernel(&WorkFolder::new()?, |compile, object| {
        let depfile = object.with_extension("d");
        let command = compiler.compiling(compile, Default::default(), object, &depfile)?;
        compiler.compile(&command, compile.source, &|| ()).map(drop)
    });
    trial.map_err(|cause| match cause.kind() {
        ErrorKind::Build => unavailable(format!("`{program}` cannot compile a kernel"))
            .note(cause.message())
            .help(host::GETTING_A_COMPILER),
        _ => cause,
    })?;
    Ok(format!("{}, {program}", compiler.version()))
}

/// Gives `compiler` a small kernel, and the path for its object.
fn with_trial_kernel(
    folder: &WorkFolder,
    compiler: impl FnOnce(&Compile<'_>, &Path) -> Result<()>,
) -> Result<()> {
    let compile = Compile {
        source: &folder.write("source/trial.cc", KERNEL)?,
        generation: Generation::Npu1,
        defines: &[],
        includes: &[],
        flags: &[],
        merge: false,
    };
    compiler(&compile, &folder.path().join("trial.o"))
}
