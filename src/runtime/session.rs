//! An open device, and the choice of one.

use std::cmp::Reverse;
use std::fmt;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::backend::{Backend, ContextKey};
use super::contexts::Contexts;
use super::fork::ProcessLocal;
use super::loaded::{LoadedImage, LoadedProgram};
use super::npu::NpuChoice;
use super::queue::Queue;
#[cfg(feature = "sim")]
use super::simulator::{Simulator, SimulatorOptions};
use super::xdna::Xdna;
#[cfg(feature = "xrt")]
use super::xrt::Xrt;
use super::{Buffer, Counts, Element, LoadOptions, Npu, Program};
use crate::arch::{Device, Target};
use crate::artifact::Artifact;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::locked;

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
    backend: ProcessLocal<Arc<dyn Backend>>,
    id: u64,
    /// Contexts are scarce, so programs share one where they can.
    queues: Arc<Mutex<Vec<SharedQueue>>>,
    contexts: Arc<Contexts>,
}

type SharedQueue = (ContextKey, Weak<Queue>);

/// What [`Session::choose`] decided.
pub(crate) enum Chosen<T> {
    Npu(Session, T),
    /// With the reason why no NPU would do, unless the simulator was asked for.
    Simulator(Option<Error>),
}

impl Session {
    fn new(backend: impl Backend + 'static) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            backend: ProcessLocal::new(Arc::new(backend)),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            queues: Arc::default(),
            contexts: Arc::default(),
        }
    }

    /// Opens an NPU. The first, and usually the only one, is 0.
    pub fn open(index: usize) -> Result<Self> {
        Xdna::open(Npu::by_index(index)?).map(Self::new)
    }

    /// Opens the NPU with this device node, such as `/dev/accel/accel0`.
    pub fn open_path(path: impl AsRef<Path>) -> Result<Self> {
        Xdna::open(Npu::by_path(path.as_ref())?).map(Self::new)
    }

    /// Opens an NPU through XRT, for a machine where XRT must own the device. Everything works as
    /// after [`open`](Self::open).
    ///
    /// XRT is loaded now: from `XILINX_XRT` if that is set, or else from the system's libraries or
    /// `/opt/xilinx/xrt`. A missing or unsuitable one is [unavailable](ErrorKind::Unavailable).
    #[cfg(feature = "xrt")]
    pub fn open_xrt(index: usize) -> Result<Self> {
        Xrt::open(Npu::by_index(index)?).map(Self::new)
    }

    pub(crate) fn open_npu(npu: NpuChoice) -> Result<Self> {
        match npu.through_xrt {
            false => Self::open(npu.index),
            #[cfg(feature = "xrt")]
            true => Self::open_xrt(npu.index),
            #[cfg(not(feature = "xrt"))]
            true => {
                let message =
                    format!("{BACKEND_VARIABLE} is `xrt`, but this program cannot load XRT");
                Err(Error::new(ErrorKind::Unavailable, message)
                    .help("enable npu-build's `xrt` feature"))
            }
        }
    }

    /// A session on the CPU simulator, which runs artifacts built for [`Target::Simulator`].
    ///
    /// Each loaded program has a process of its own, so a kernel that crashes or never returns only
    /// fails its run.
    #[cfg(feature = "sim")]
    pub fn simulator() -> Self {
        Self::simulator_with(SimulatorOptions::new())
    }

    /// As [`simulator`](Self::simulator), with options.
    #[cfg(feature = "sim")]
    pub fn simulator_with(options: SimulatorOptions) -> Self {
        Self::new(Simulator::new(options))
    }

    /// Opens what `NPU_BUILD_BACKEND` names: `npu`, which is the default, `xrt`, `sim`, or `auto`
    /// for an NPU if one is available and the simulator if not.
    pub fn from_env() -> Result<Self> {
        Self::from_env_or(Some(Target::Npu))
    }

    /// As [`from_env`](Self::from_env), but with `auto` as the default. This suits tests.
    ///
    /// If the machine has an NPU that cannot be used, it says why on standard error, once.
    /// Without the feature `sim`, it can open only an NPU.
    pub fn auto() -> Result<Self> {
        Self::from_env_or(None)
    }

    fn from_env_or(default: Option<Target>) -> Result<Self> {
        let name = std::env::var_os(BACKEND_VARIABLE).unwrap_or_default();
        let backend = match &*name.to_string_lossy() {
            "" => default,
            "npu" | "xrt" => Some(Target::Npu),
            "sim" => Some(Target::Simulator),
            "auto" => None,
            other => {
                let message = format!("{BACKEND_VARIABLE} names the unknown back end `{other}`");
                return Err(
                    Error::new(ErrorKind::Usage, message).help("use `npu`, `xrt`, `sim` or `auto`")
                );
            }
        };
        let npu = NpuChoice {
            index: 0,
            through_xrt: name == "xrt",
        };
        match Self::choose(backend, npu, |_| Ok(()))? {
            Chosen::Npu(session, ()) => Ok(session),
            #[cfg(feature = "sim")]
            Chosen::Simulator(reason) => {
                reason.inspect(report_fallback);
                Ok(Self::simulator())
            }
            #[cfg(not(feature = "sim"))]
            Chosen::Simulator(reason) => Err(reason.unwrap_or_else(|| {
                let message =
                    format!("{BACKEND_VARIABLE} is `sim`, but this program has no simulator");
                Error::new(ErrorKind::Unavailable, message).help("enable npu-build's `sim` feature")
            })),
        }
    }

    /// Chooses the back end. If the user named none, it takes the simulator when that NPU, or
    /// anything that `prepare` needs for it, is [unavailable](ErrorKind::Unavailable).
    pub(crate) fn choose<T>(
        backend: Option<Target>,
        npu: NpuChoice,
        prepare: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Chosen<T>> {
        // The virtual NPU is the simulator too, but would need AMD's tools to build for.
        let is_virtual = || cfg!(feature = "sim") && super::npu::is_virtual();
        if backend.map_or_else(is_virtual, |it| it == Target::Simulator) {
            return Ok(Chosen::Simulator(None));
        }
        match Self::open_npu(npu).and_then(|session| Ok((prepare(&session)?, session))) {
            Ok((prepared, session)) => Ok(Chosen::Npu(session, prepared)),
            Err(error) if backend.is_none() && error.kind() == ErrorKind::Unavailable => {
                Ok(Chosen::Simulator(Some(error)))
            }
            Err(error) => Err(error),
        }
    }

    /// Chooses the device: the first of the widest candidates that fit. One whose device is unknown
    /// fits, but comes last.
    pub(crate) fn best_fit<'a, T>(
        &self,
        candidates: &'a [T],
        device: impl Fn(&T) -> Option<Device>,
    ) -> Option<&'a T> {
        let devices = candidates.iter().map(|it| (it, device(it)));
        let fitting = devices.filter(|(_, device)| device.is_none_or(|it| self.fits(it)));
        let widest = fitting.min_by_key(|(_, device)| Reverse(device.map(Device::columns)));
        widest.map(|(candidate, _)| candidate)
    }

    /// The NPU that it runs on; `None` for the simulator.
    pub fn npu(&self) -> Option<&Npu> {
        self.backend.npu()
    }

    /// What designs must be built for to run here.
    pub fn target(&self) -> Target {
        self.backend.target()
    }

    /// Whether a design for `device` can run here. The simulator takes any.
    pub fn fits(&self, device: Device) -> bool {
        self.check_fits(device).is_ok()
    }

    /// As [`Self::fits`], with the reason why not.
    pub(crate) fn check_fits(&self, device: Device) -> Result<()> {
        self.backend.check_fits(device)
    }

    /// A buffer of `len` zeros.
    pub fn alloc<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes > isize::MAX as usize / 2 {
            let message = format!("a buffer cannot hold {len} elements of {}", T::TYPE);
            return Err(Error::new(ErrorKind::Argument, message));
        }
        let memory = self.backend.local()?.allocate(bytes.max(1))?;
        Ok(Buffer::new(memory, self.id, len))
    }

    /// A buffer on the memory of a dma-buf, such as one that a GPU exported.
    ///
    /// Use [`Buffer::flush`] and [`Buffer::invalidate`] around the other device's work.
    ///
    /// # Safety
    /// While a view from [`Buffer::read`] lives, nothing else may write to the memory; and while one
    /// from [`Buffer::write`] does, nothing else may use it. That includes other buffers on it.
    #[allow(unsafe_code)]
    pub unsafe fn import<T: Element>(&self, dma_buf: impl AsFd) -> Result<Buffer<T>> {
        let (memory, bytes) = self.backend.local()?.import(dma_buf.as_fd())?;
        let buffer = Buffer::new(memory, self.id, bytes / size_of::<T>());
        buffer.flush()?;
        Ok(buffer)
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
    /// The checks of a run rely on its record, so they catch mistakes but not forged files.
    pub fn load(&self, artifact: &Artifact) -> Result<Program> {
        self.load_with(artifact, &LoadOptions::new())
    }

    /// Loads a built design, with a choice of kernel or hints for the driver.
    ///
    /// Fused designs share one context, and on an NPU so do programs with the same file and hints.
    /// A session can load more programs than the device has contexts: it evicts the one that was
    /// used least recently, and that program's next run starts on a fresh array. See
    /// [`LoadOptions::keep_state`].
    pub fn load_with(&self, artifact: &Artifact, options: &LoadOptions) -> Result<Program> {
        let _span = tracing::debug_span!("load", program = artifact.name()).entered();
        let (start, backend, target) = (Instant::now(), self.backend.local()?, self.target());
        let options = &LoadOptions {
            kernel: (options.kernel.as_deref().or(artifact.kernel())).map(str::to_owned),
            ..*options
        };
        let artifact = &*artifact.for_kernel(options.kernel.as_deref())?;
        let has_code = artifact.instructions().is_some() || artifact.elf_with_code().is_some();
        if !artifact.runs_on(target) || (target == Target::Npu && !has_code) {
            return Err(cannot_run(artifact, target));
        }
        if let Some(device) = artifact.device() {
            self.check_fits(device)?;
        }
        let control_code = artifact.control_code();
        let control_code = match target {
            Target::Npu => control_code?,
            Target::Simulator => control_code.unwrap_or_default(),
        };
        let image = backend.open_image(artifact, control_code.as_ref(), options)?;
        let source = Arc::new(LoadedImage {
            artifact: artifact.clone(),
            image,
            backend: Arc::clone(backend),
            session: self.id,
            trusted: options.trusted,
        });
        let queue = self.queue_for(&source)?;
        let loaded = LoadedProgram::new(source, control_code, true)?;
        if options.keeps_state {
            queue.keep_state()?;
        }
        let elapsed = start.elapsed();
        locked(&loaded.timings).load = elapsed;
        tracing::debug!(?elapsed, "loaded");
        Ok(Program::new(queue, loaded, None))
    }

    /// What it has asked of the device so far.
    pub fn counts(&self) -> Counts {
        self.contexts.counts()
    }

    fn queue_for(&self, source: &Arc<LoadedImage>) -> Result<Arc<Queue>> {
        let open = || Queue::open(Arc::clone(source), &self.contexts);
        let Some(key) = source.image.context_key() else {
            return open();
        };
        let mut queues = locked(&self.queues);
        queues.retain(|(_, queue)| queue.strong_count() > 0);
        let mut alike = queues.iter().filter(|it| it.0 == key);
        if let Some(queue) = alike.find_map(|it| it.1.upgrade()) {
            return Ok(queue);
        }
        let queue = open()?;
        queues.push((key, Arc::downgrade(&queue)));
        Ok(queue)
    }
}

/// Why the simulator was taken and what to do about it, if the machine has an NPU.
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) fn fallback_warning(reason: &Error) -> Option<Diagnostic> {
    let cause = &reason.diagnostics()[0];
    Npu::is_present().then(|| cause.leading_to("running on the simulator, not on the NPU"))
}

#[cfg(feature = "sim")]
fn report_fallback(reason: &Error) {
    use std::io::Write;

    static REPORTED: std::sync::Once = std::sync::Once::new();
    tracing::info!("using the simulator: {}", reason.message());
    if let Some(warning) = fallback_warning(reason) {
        let help = format!("to choose npu-build's simulator, set {BACKEND_VARIABLE}=sim");
        // Few programs collect logs, and `cargo test` hides what `eprintln!` prints.
        REPORTED.call_once(|| _ = writeln!(std::io::stderr(), "{}", warning.help(help)));
    }
}

fn cannot_run(artifact: &Artifact, target: Target) -> Error {
    let error = |kind, what| Error::new(kind, format!("`{}` {what}", artifact.name()));
    let invalid = |what| error(ErrorKind::Invalid, what);
    let rebuild = "build its design for `session.target()`";
    if target == Target::Simulator {
        invalid("was not built for the simulator").help(rebuild)
    } else if artifact.runs_on(target) {
        invalid("has no control code to run").help("give the design an `aie.runtime_sequence`")
    } else {
        invalid("was not built for an NPU").help(rebuild)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.target()).finish()
    }
}
