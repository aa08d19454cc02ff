//! Opening a session and loading a design on it, for a caller that launches it itself.

use super::design_options::DesignOptions;
use super::output_files::FileGuard;
use super::subject::Subject;
use crate::runtime::{Chosen, NpuChoice, fallback_warning};
use crate::{Artifact, Design, Diagnostic, Program, Result, Session, Target, Toolchain};

/// With no `backend`, takes the simulator if that NPU is unavailable. The warning then says why,
/// unless the machine has none.
pub fn open_session(
    backend: Option<Target>,
    npu: NpuChoice,
) -> Result<(Session, Option<Diagnostic>)> {
    Ok(match Session::choose(backend, npu, |_| Ok(()))? {
        Chosen::Npu(session, ()) => (session, None),
        Chosen::Simulator(reason) => {
            let warning = reason.as_ref().and_then(fallback_warning);
            (Session::simulator(), warning)
        }
    })
}

/// Loads whatever `run` takes. Of a project's devices, the simulator takes the first.
pub fn load(
    options: &DesignOptions,
    session: &Session,
    toolchain: &Toolchain,
) -> Result<(Program, Artifact)> {
    let subject = Subject::find(options, &FileGuard::default())?;
    let build =
        |design: Design| toolchain.build(&design.count_work(options.count_work), Target::Simulator);
    let (artifact, instructions) = match session.target() {
        Target::Npu => (subject.for_npu(session, toolchain)?, None),
        Target::Simulator => subject.for_simulator(subject.devices()[0], build)?,
    };
    subject.check_same_kernels(&artifact)?;
    let program = session.load(&artifact)?;
    let program = match instructions {
        Some(code) => program.variant(code)?,
        None => program,
    };
    Ok((program, artifact))
}
