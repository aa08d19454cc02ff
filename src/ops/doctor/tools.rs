//! Tries each tool. Success gives a line that describes it, and failure gives the remedy.

use std::path::Path;

use super::aiecc::GETTING_AIEBU;
use super::launcher::Access;
use super::{Compile, Tools};
use crate::arch::Generation;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Invocation, Outcome, WorkFolder};

const KERNEL: &str = "#include <aie_api/aie.hpp>\nextern \"C\" void clear(int *x) { *x = 0; }\n";

impl Tools {
    pub fn examine_aiecc(&self) -> Result<String> {
        let aiecc = self.aiecc()?;
        aiecc.dialect()?;
        Ok(self.describe(aiecc.version(), aiecc.program()))
    }

    pub fn examine_peano(&self) -> Result<String> {
        let peano = self.peano()?;
        with_trial_kernel(&self.work_folder()?, |compile, object| {
            peano.compile(compile, object).map(drop)
        })?;
        Ok(self.describe(peano.version(), peano.root()))
    }

    pub fn examine_aiebu(&self) -> Result<String> {
        let found = self.installation()?.aiebu.as_deref();
        Ok(self.describe(None, self.required("aiebu-asm", found, GETTING_AIEBU)?))
    }

    /// The Python that runs designs' scripts.
    pub fn examine_iron(&self) -> Result<String> {
        const REMEDY: &str = "only a design in Python needs it; `npu-build setup` installs it";
        let python = self.required("python3", self.installation()?.python.as_deref(), REMEDY)?;
        let command = self.in_mlir_aie(python, true)?;
        if !self
            .ask(command.args(["-B", "-c", "import aie.iron"]))?
            .succeeded()
        {
            let message = format!("`{}` cannot import `aie.iron`", python.display());
            return Err(unavailable(message).help(REMEDY));
        }
        Ok(self.describe(None, python))
    }

    fn ask(&self, command: Invocation) -> Result<Outcome> {
        self.launched(command, Access::default())?.ask()
    }

    fn required<'a>(&self, name: &str, found: Option<&'a Path>, remedy: &str) -> Result<&'a Path> {
        found.ok_or_else(|| {
            unavailable(format!("found no `{name}`{}", self.whereabouts())).help(remedy)
        })
    }

    fn describe(&self, version: Option<&str>, path: &Path) -> String {
        let version = version.map(|it| format!("{it}, ")).unwrap_or_default();
        format!("{version}{}{}", path.display(), self.whereabouts())
    }
}

/// Compiles a kernel as the simulator would.
#[cfg(feature = "sim")]
pub(crate) fn examine_host_compiler() -> Result<String> {
    let compiler = super::host::HostCompiler::find(crate::os::Runner::default())?;
    let program = compiler.command().program.display();
    let trial = with_trial_kernel(&WorkFolder::new()?, |compile, object| {
        let depfile = object.with_extension("d");
        let command = compiler.compiling(compile, Default::default(), object, &depfile)?;
        compiler.compile(&command, compile.source).map(drop)
    });
    trial.map_err(|cause| match cause.kind() {
        ErrorKind::Build => unavailable(format!("`{program}` cannot compile a kernel"))
            .note(cause.message())
            .help(super::host::GETTING_A_COMPILER),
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

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}
