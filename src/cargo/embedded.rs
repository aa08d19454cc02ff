//! The builds of a design that are embedded in a program, and the choice among them.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::arch::Target;
use crate::artifact::Artifact;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::runtime::{LoadOptions, Program, Session};

/// The contents of an artifact's files, the record last. Empty if there is no such build.
type Files = &'static [&'static [u8]];

/// Used only by generated code.
pub struct Embedded {
    name: &'static str,
    /// Each device's name, which is empty if unknown, and its build.
    npu: &'static [(&'static str, Files)],
    simulator: Files,
    /// Whether the user has yet to be told that there is no build for an NPU.
    needs_notice: AtomicBool,
}

impl Embedded {
    /// Without the `sim` feature, the simulator's build is left out of the program.
    pub const fn new(
        name: &'static str,
        npu: &'static [(&'static str, Files)],
        simulator: Files,
        needs_notice: bool,
    ) -> Self {
        Self {
            needs_notice: AtomicBool::new(needs_notice),
            name,
            npu,
            simulator: if cfg!(feature = "sim") {
                simulator
            } else {
                &[]
            },
        }
    }

    /// Loads the build that fits `session`.
    pub fn load(&self, session: &Session, options: &LoadOptions) -> Result<Program> {
        let files = match session.target() {
            Target::Npu => self.widest_that_fits(session),
            Target::Simulator => self.simulator,
        };
        let (record, parts) = files
            .split_last()
            .ok_or_else(|| self.missing_build(session))?;
        if self.needs_notice.swap(false, Ordering::Relaxed) {
            eprintln!(
                "warning: `{}` runs only on the simulator, since AMD's tools were missing when \
                 it was built; for an NPU, run `npu-build setup` and build again",
                self.name
            );
        }
        session.load_with(&Artifact::from_bytes(record, parts)?, options)
    }

    /// Fails if a buffer is longer than the design uses, since the rest would be silently ignored.
    pub fn check_length(name: &str, has: usize, takes: usize) -> Result<()> {
        if has <= takes {
            return Ok(());
        }
        let message = format!("argument `{name}` has {has} elements, but the design takes {takes}");
        Err(Error::new(ErrorKind::Argument, message).help(format!(
            "to use only those, pass `slice(..{takes})` or `slice_mut(..{takes})`"
        )))
    }

    fn widest_that_fits(&self, session: &Session) -> Files {
        let build = session.best_fit(self.npu, |(device, _)| device.parse().ok());
        build.map_or(&[], |&(_, files)| files)
    }

    fn missing_build(&self, session: &Session) -> Error {
        let (what, help) = match (session.target(), self.npu) {
            (Target::Simulator, _) => (
                "the simulator".into(),
                "call `.simulator(true)` in build.rs, and see that it gives no warning",
            ),
            (Target::Npu, []) => (
                "an NPU, since AMD's tools were missing".into(),
                "run `npu-build setup` and build again; or set NPU_BUILD_BACKEND=sim",
            ),
            (Target::Npu, builds) => {
                let devices: Vec<_> = builds.iter().map(|&(device, _)| device).collect();
                (
                    format!("this NPU, only for {}", devices.join(" and ")),
                    "add the device that `npu-build devices` shows to `devices` in npu.toml",
                )
            }
        };
        let message = format!("`{}` was not built for {what}", self.name);
        Error::new(ErrorKind::Unavailable, message).help(help)
    }
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Embedded").field(&self.name).finish()
    }
}
