//! An open device.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::backend::Backend;
use super::fork::ProcessLocal;
use super::{Buffer, Element, LoadOptions, Program};
use crate::arch::{Device, Target};
use crate::artifact::{Artifact, Extra, NpuImage};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, Kind};

const BACKEND_VARIABLE: &str = "NPU_BUILD_BACKEND";

/// An open NPU, or the simulator: where buffers come from and programs are loaded.
///
/// Clones and threads share it. Its buffers and programs may outlive it.
///
/// ```no_run
/// use npu_build::{Artifact, Session};
///
/// let session = Session::open(0)?;
/// let program = session.load(&Artifact::open("build/design.json")?)?;
/// let input = session.upload(&[7_i32; 1024])?;
/// let mut output = session.alloc::<i32>(1024)?;
/// program.run((&input, &mut output))?;
/// println!("{:?}", output.read()?);
/// # Ok::<(), npu_build::Error>(())
/// ```
#[derive(Clone)]
pub struct Session {
    pub(super) backend: ProcessLocal<Arc<dyn Backend>>,
    pub(super) id: u64,
}

impl Session {
    pub(super) fn new(backend: impl Backend) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            backend: ProcessLocal::new(Arc::new(backend)),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// Opens what `NPU_BUILD_BACKEND` names: `npu`, which is the default, `sim`, or `auto` for an
    /// NPU if one is available and the simulator if not.
    pub fn from_env() -> Result<Self> {
        Self::named_or("npu")
    }

    /// As [`from_env`](Self::from_env), but with `auto` as the default. This suits tests.
    ///
    /// If the machine has an NPU that cannot be used, it says why on standard error, once.
    /// Without the feature `sim`, it can open only an NPU.
    pub fn auto() -> Result<Self> {
        Self::named_or("auto")
    }

    fn named_or(default: &str) -> Result<Self> {
        let name = std::env::var_os(BACKEND_VARIABLE).filter(|it| !it.is_empty());
        match &*name
            .as_ref()
            .map_or(default.into(), |it| it.to_string_lossy())
        {
            "npu" => Self::open(0),
            #[cfg(feature = "sim")]
            "sim" => Ok(Self::simulator()),
            #[cfg(feature = "sim")]
            "auto" => Self::open(0).or_else(|error| match error.kind() {
                ErrorKind::Unavailable => {
                    report_fallback(&error);
                    Ok(Self::simulator())
                }
                _ => Err(error),
            }),
            #[cfg(not(feature = "sim"))]
            "auto" => Self::open(0),
            #[cfg(not(feature = "sim"))]
            "sim" => {
                let message =
                    format!("{BACKEND_VARIABLE} is `sim`, but this program has no simulator");
                Err(Error::new(ErrorKind::Unavailable, message)
                    .help("enable npu-build's `sim` feature"))
            }
            other => {
                let message = format!("{BACKEND_VARIABLE} names the unknown back end `{other}`");
                Err(Error::new(ErrorKind::Usage, message).help("use `npu`, `sim` or `auto`"))
            }
        }
    }

    /// What designs must be built for to run here.
    pub fn target(&self) -> Target {
        self.backend.target()
    }

    /// Whether a design for `device` can run here. The simulator takes any.
    pub fn fits(&self, device: Device) -> bool {
        self.admit(device).is_ok()
    }

    /// As [`Self::fits`], with the reason why not.
    pub(crate) fn admit(&self, device: Device) -> Result<()> {
        self.backend.admit(device)
    }

    /// A buffer of `len` zeros.
    pub fn alloc<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len
            .checked_mul(size_of::<T>())
            .filter(|&it| it <= isize::MAX as usize / 2);
        let bytes = bytes.ok_or_else(|| {
            let message = format!("a buffer cannot hold {len} elements of {}", T::TYPE);
            Error::new(ErrorKind::Argument, message)
        })?;
        Ok(Buffer::new(
            self.backend.local()?.allocate(bytes.max(1))?,
            self.id,
            len,
        ))
    }

    /// A buffer with a copy of `elements`.
    pub fn upload<T: Element>(&self, elements: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(elements.len())?;
        buffer.upload(0, elements)?;
        Ok(buffer)
    }

    /// Loads a built design.
    ///
    /// An artifact is a program, with the reach of this process: load only those that you trust.
    /// Its record is believed, so the checks of a run catch mistakes, and not forged files.
    pub fn load(&self, artifact: &Artifact) -> Result<Program> {
        self.load_with(artifact, &LoadOptions::new())
    }

    /// Loads a built design, with a choice of kernel or hints for the driver.
    ///
    /// On an NPU, programs with the same xclbin and hints share one context.
    pub fn load_with(&self, artifact: &Artifact, options: &LoadOptions) -> Result<Program> {
        let target = self.target();
        if !artifact.runs_on(target) || (target == Target::Npu && artifact.instructions().is_none())
        {
            return Err(cannot_run(artifact, target));
        }
        if let Some(device) = artifact.device() {
            self.admit(device)?;
        }
        let control_code = artifact.instructions().map(ControlCode::parse).transpose();
        let control_code = match target {
            Target::Npu => control_code?,
            Target::Simulator => control_code.unwrap_or_default(),
        };
        Program::load(self, Arc::new(artifact.clone()), control_code, options)
    }
}

/// Artifacts that other tools built.
impl Artifact {
    /// Reads an xclbin and its instructions, with all that a build record beside them says of them.
    pub fn open_xclbin(xclbin: impl AsRef<Path>, instructions: impl AsRef<Path>) -> Result<Self> {
        let paths = [xclbin.as_ref(), instructions.as_ref()];
        Self::for_files(paths[0], paths[1])?
            .identified(|index| format!("`{}`", paths[index].display()))
    }

    /// The contents of an xclbin and of its instructions.
    pub fn from_xclbin_bytes(xclbin: &[u8], instructions: &[u8]) -> Result<Self> {
        let image = NpuImage {
            xclbin: xclbin.into(),
            insts: instructions.into(),
            placed_design: None,
        };
        let artifact = Self {
            name: "design".into(),
            npu: Some(image),
            ..Self::empty()
        };
        artifact.identified(|index| ["the first file", "the second file"][index].into())
    }

    /// Refuses files of the wrong kind while they can still be named.
    fn identified(self, name: impl Fn(usize) -> String) -> Result<Self> {
        let files = self
            .npu
            .iter()
            .flat_map(|image| [&image.xclbin, &image.insts]);
        for (index, (bytes, wanted)) in files.zip([Kind::Xclbin, Kind::ControlCode]).enumerate() {
            let kind = Kind::of(bytes);
            if kind != wanted {
                return Err(kind.refusal(&name(index), wanted.description()));
            }
        }
        Ok(self)
    }
}

/// Tells the user of a machine with an NPU why it is not used.
#[cfg(feature = "sim")]
fn report_fallback(reason: &Error) {
    use std::io::Write;

    static REPORTED: std::sync::Once = std::sync::Once::new();
    tracing::info!("using the simulator: {}", reason.message());
    if !super::Npu::is_present() {
        return;
    }
    let warning =
        crate::Diagnostic::warning("npu-build is using the simulator, not this machine's NPU")
            .note(reason.message());
    let warning = (reason.diagnostics()[0].remedies())
        .fold(warning, |warning, remedy| warning.help(remedy))
        .help(format!(
            "set {BACKEND_VARIABLE} to `sim` to choose the simulator, or to `npu` to fail"
        ));
    // Few programs collect logs, and `cargo test` hides what `eprintln!` prints.
    REPORTED.call_once(|| _ = writeln!(std::io::stderr(), "{warning}"));
}

fn cannot_run(artifact: &Artifact, target: Target) -> Error {
    let name = artifact.name();
    let rebuild = "build its design for `session.target()`";
    let (kind, message, help) = match target {
        Target::Simulator => (
            ErrorKind::Invalid,
            "was not built for the simulator",
            rebuild,
        ),
        Target::Npu if artifact.extra(Extra::FullElf).is_some() => (
            ErrorKind::Unsupported,
            "needs the full-ELF flow, which is not supported yet",
            "run the ELF with XRT",
        ),
        Target::Npu if artifact.runs_on(target) => (
            ErrorKind::Invalid,
            "has no control code to run",
            "give the design an `aie.runtime_sequence`",
        ),
        Target::Npu => (ErrorKind::Invalid, "was not built for an NPU", rebuild),
    };
    Error::new(kind, format!("`{name}` {message}")).help(help)
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.target()).finish()
    }
}
