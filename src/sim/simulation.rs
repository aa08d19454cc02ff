//! The parent's side of a worker.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::process::Child;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use super::channel::Channel;
use super::crash::{Crash, debugger_has_ended};
use super::pool::{Pool, SharedMemory};
use super::process;
use super::protocol::{
    GREETING, HostBuffer, Limit, NonFinite, Order, Outcome, Progress, Reply, Run, STOP, Setup,
    SharedProgress, Trial,
};
use super::report::{Reporter, Sources};
use super::system::{Window, anonymous_file, os_error};
use super::trials::Trials;
use crate::artifact::Artifact;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::process::check_interrupt;
use crate::os::{CancelToken, env};
use crate::profile::{Profile, ProfileOptions};
use crate::tools::host::{ABI, cpu_features};

const THREADS: &str = "NPU_BUILD_SIM_THREADS";
/// Limits for a caller who sets none. The driver gives a whole run 2 s on an NPU.
const DEFAULT_RUN_LIMIT: Duration = Duration::from_secs(300);
const DEFAULT_KERNEL_LIMIT: Duration = Duration::from_secs(10);
const LOAD_LIMIT: Duration = Duration::from_secs(30);
/// How often the parent looks at a silent worker.
const TICK: Duration = Duration::from_millis(100);
/// How long a worker may take to notice its deadline, or to report its fault.
const GRACE: Duration = Duration::from_secs(3);

/// How to simulate.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub schedule_seed: Option<u64>,
    /// Keeps a timeline, and a profile of each run.
    pub record: Option<ProfileOptions>,
    /// A command to start the worker under, if not empty. There are no time limits then.
    pub debugger: Vec<OsString>,
    /// The `npu-build` of this release to start as the worker, in place of the host program.
    pub worker: Option<PathBuf>,
    /// FIFOs by their indices, each with a file for what it carries in the latest run.
    pub taps: Vec<(u32, Arc<File>)>,
    /// Warns of the call in which such a value first appears.
    pub sought: Option<NonFinite>,
    /// Discards what kernels print.
    pub is_silent: bool,
}

impl Settings {
    fn worker_note(&self) -> String {
        match &self.worker {
            Some(program) => format!("the worker is `{}`", program.display()),
            None => "the worker is this program, started again through /proc/self/exe".into(),
        }
    }
}

/// A host buffer.
#[derive(Clone, Debug)]
pub(crate) struct Region<'a> {
    pub memory: &'a SharedMemory,
    pub range: Range<usize>,
    /// If not, a transfer that writes to it fails the run.
    pub writable: bool,
}

/// One run of the sequence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Invocation<'a> {
    /// By parameter; `None` for a scalar.
    pub buffers: &'a [Option<Region<'a>>],
    pub scalars: &'a [u64],
    pub control_code: Option<&'a [u8]>,
    pub timeout: Option<Duration>,
    pub cancel: &'a CancelToken,
}

/// A loaded design. Its state lasts from run to run, and is reset by a run that fails.
#[derive(Debug)]
pub(crate) struct Simulation {
    loaded: Loaded,
    worker: Option<Worker>,
    trials: Trials,
    /// How long trials have taken since [`Self::take_trial_time`].
    trial_time: Duration,
}

#[derive(Debug)]
struct Loaded {
    sources: Sources,
    pool: Arc<Pool>,
    settings: Settings,
    is_fused: bool,
}

impl Simulation {
    /// Its runs take buffers of `pool`.
    pub fn load(artifact: &Artifact, pool: Arc<Pool>, settings: Settings) -> Result<Self> {
        let refuse = |why: String| {
            let message = format!("the simulator cannot load `{}`: {why}", artifact.name);
            Error::new(ErrorKind::Invalid, message).help("build it again, on this machine")
        };
        let (Some(design), Some(image)) = (&artifact.design, &artifact.simulator) else {
            return Err(refuse("its design is missing".into()));
        };
        if let Some(library) = image.libraries.iter().find(|it| it.abi > ABI) {
            let versions = format!("their ABI is {}; this one runs up to {ABI}", library.abi);
            return Err(refuse("a newer npu-build compiled its kernels".into()).note(versions));
        }
        let present = cpu_features();
        let mut needed = image.libraries.iter().flat_map(|it| &it.cpu_features);
        if let Some(feature) = needed.find(|it| !present.contains(&it.as_str())) {
            return Err(refuse(format!("its kernels need a CPU with {feature}")));
        }
        let loaded = Loaded {
            sources: Sources {
                design: Arc::clone(design),
                selection: artifact.selection.clone(),
                image: image.clone(),
            },
            pool,
            settings,
            is_fused: artifact.fused.is_some(),
        };
        let worker = Some(Worker::start(&loaded, None)?);
        Ok(Self {
            loaded,
            worker,
            trials: Trials::default(),
            trial_time: Duration::ZERO,
        })
    }

    /// Makes the next run start on a fresh array, whose memory another design has used.
    pub fn reload(&mut self) -> &mut Self {
        self.worker.iter_mut().for_each(|it| it.must_reload = true);
        self
    }

    /// Runs the sequence, and returns the warnings. Whatever the outcome, nothing touches the
    /// buffers afterwards.
    pub fn run(&mut self, invocation: Invocation<'_>) -> Result<Vec<Diagnostic>> {
        let worker = match self.worker.take().filter(|worker| !worker.has_failed) {
            Some(worker) => worker,
            None => Worker::start(&self.loaded, None)?,
        };
        let worker = self.worker.insert(worker);
        worker.has_failed = true;
        let (loaded, started) = (&self.loaded, Instant::now());
        let Outcome {
            mut warnings,
            suspicions,
            ..
        } = worker.run(loaded, invocation)?;
        let elapsed = started.elapsed();

        let mut arguments = DefaultHasher::new();
        (invocation.scalars, invocation.control_code).hash(&mut arguments);
        let mut run_trial = |trial| {
            // Junk may keep a loop from ending.
            let timeout = Some(elapsed * 20 + DEFAULT_KERNEL_LIMIT);
            let outcome = Worker::start(loaded, Some(trial))?.run(
                loaded,
                Invocation {
                    timeout,
                    ..invocation
                },
            );
            outcome.map(|it| it.digest)
        };
        let judged = (self.trials).judge(
            worker.reporter(loaded),
            suspicions,
            arguments.finish(),
            &mut run_trial,
        );
        self.trial_time += started.elapsed() - elapsed;
        warnings.extend(judged?);
        worker.has_failed = false;
        let allowed = &loaded.sources.image.checks.allowed;
        warnings.retain(|it| it.code.as_ref().is_none_or(|code| !allowed.contains(code)));
        Ok(warnings)
    }

    /// The time that runs have spent after their end, which no timeout counts.
    pub fn take_trial_time(&mut self) -> Duration {
        std::mem::take(&mut self.trial_time)
    }

    /// What has happened since loading, in the JSON that Perfetto opens. It survives a deadlock,
    /// but not a kernel's fault.
    pub fn timeline(&mut self) -> Option<String> {
        match self.ask(&Order::Timeline)? {
            Reply::Timeline(timeline) => timeline,
            _ => None,
        }
    }

    /// Of the latest run, if that ended.
    pub fn profile(&mut self) -> Option<Profile> {
        match self.ask(&Order::Profile)? {
            Reply::Profile(profile) => profile.map(|it| *it),
            _ => None,
        }
    }

    fn ask(&mut self, order: &Order) -> Option<Reply<'static>> {
        let worker = (self.worker.as_mut()).filter(|_| self.loaded.settings.record.is_some())?;
        worker.channel.send(order, &[]).ok()?;
        (worker.await_reply(&self.loaded, DEFAULT_RUN_LIMIT, None, &CancelToken::new())).ok()
    }
}

#[derive(Debug)]
struct Worker {
    child: Child,
    channel: Channel,
    progress: SharedProgress,
    debugged: bool,
    /// Its machine has failed, and is kept only for its timeline.
    has_failed: bool,
    must_reload: bool,
}

impl Worker {
    fn start(loaded: &Loaded, trial: Option<Trial>) -> Result<Self> {
        let Loaded {
            sources, settings, ..
        } = loaded;
        let debugger = if trial.is_some() {
            &[][..]
        } else {
            &settings.debugger
        };
        let libraries = sources.image.libraries.iter();
        let images: Vec<_> = (libraries.clone())
            .map(|library| anonymous_file("npu-kernels", &library.image))
            .collect::<io::Result<_>>()
            .map_err(|cause| os_error("hold the kernels", cause))?;
        let progress_file = anonymous_file("npu-progress", &[0; size_of::<Progress>()])
            .map_err(|cause| os_error("create shared memory", cause))?;
        let progress = SharedProgress::map(&progress_file)?;
        let is_silent = trial.is_some() || settings.is_silent;
        let (child, socket) = process::start(settings.worker.as_deref(), debugger, is_silent)
            .map_err(|cause| cannot_start(settings, cause))?;
        let mut worker = Self {
            child,
            channel: Channel::new(socket),
            progress,
            debugged: !debugger.is_empty(),
            has_failed: false,
            must_reload: false,
        };
        worker
            .await_greeting()
            .map_err(|error| error.note(settings.worker_note()))?;

        let taps = if trial.is_some() {
            &[][..]
        } else {
            &settings.taps
        };
        let setup = Setup {
            file: sources.design.name().into(),
            text: sources.design.text().into(),
            selection: sources.selection.clone(),
            abi: libraries.clone().map(|it| it.abi).min().unwrap_or(ABI),
            cores: libraries.map(|it| it.cores.clone()).collect(),
            schedule_seed: settings.schedule_seed,
            record: settings.record.clone().filter(|_| trial.is_none()),
            debugged: worker.debugged,
            is_fused: loaded.is_fused,
            threads: threads()?,
            checks: sources.image.checks.clone(),
            taps: taps.iter().map(|it| it.0).collect(),
            sought: settings.sought.filter(|_| trial.is_none()),
            trial,
        };
        let mut files = vec![progress_file.as_fd(), loaded.pool.as_fd()];
        files.extend(images.iter().map(AsFd::as_fd));
        files.extend(taps.iter().map(|it| it.1.as_fd()));
        worker.send(&setup, &files)?;
        worker.await_reply(loaded, LOAD_LIMIT, None, &CancelToken::new())?;
        Ok(worker)
    }

    /// Makes sure that the process is a worker, and of this release.
    fn await_greeting(&mut self) -> Result<()> {
        let mut ticks = 0..LOAD_LIMIT.div_duration_f32(TICK) as u32;
        let received = loop {
            match self.channel.receive::<String>(Some(TICK)) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    if !self.debugged && ticks.next().is_none() {
                        break None;
                    }
                }
                received => break received.ok(),
            }
        };
        check_interrupt()?;
        let error = |what: &str| {
            let message = format!("the simulator's worker {what}");
            Error::new(ErrorKind::Unavailable, message)
        };
        match received {
            Some(greeting) if greeting == GREETING => Ok(()),
            Some(other) => Err(error(&format!("is {other}, but this is {GREETING}"))),
            None if self.debugged => Err(debugger_has_ended()),
            None => Err(error("did not start")),
        }
    }

    fn run(&mut self, loaded: &Loaded, invocation: Invocation<'_>) -> Result<Outcome> {
        let (run_limit, kernel_limit) = match invocation.timeout {
            Some(timeout) => (timeout, None),
            None => (DEFAULT_RUN_LIMIT, Some(DEFAULT_KERNEL_LIMIT)),
        };
        let describe = |region: &Region<'_>| HostBuffer {
            window: Window {
                offset: region.memory.offset,
                bytes: region.memory.bytes,
                writable: region.writable,
            },
            range: region.range.clone(),
        };
        let buffers = invocation.buffers.iter();
        let order = Order::Run(Run {
            buffers: (buffers.map(|it| it.as_ref().map(describe))).collect(),
            scalars: invocation.scalars.to_vec(),
            reloads: std::mem::take(&mut self.must_reload),
            timeout: (!self.debugged).then_some(run_limit),
        });
        let control_code = (invocation.control_code)
            .map(|code| anonymous_file("npu-control-code", code))
            .transpose()
            .map_err(|cause| os_error("hold the control code", cause))?;
        let files: Vec<_> = control_code.iter().map(AsFd::as_fd).collect();
        self.send(&order, &files)?;
        match self.await_reply(loaded, run_limit, kernel_limit, invocation.cancel)? {
            Reply::Done(outcome) => Ok(outcome),
            _ => Err(self.collect_crash(loaded, None, None)),
        }
    }

    fn send(&self, message: &impl serde::Serialize, files: &[BorrowedFd<'_>]) -> Result<()> {
        match self.channel.send(message, files) {
            // `await_reply` will find out why the worker has gone.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            sent => sent.map_err(|cause| os_error("reach its worker", cause)),
        }
    }

    /// Waits for a reply. Time is counted in ticks, so that a suspended laptop breaks no limit.
    fn await_reply(
        &mut self,
        loaded: &Loaded,
        run_limit: Duration,
        kernel_limit: Option<Duration>,
        cancel: &CancelToken,
    ) -> Result<Reply<'static>> {
        let (mut waited, mut in_kernel, mut last_call_id) = (Duration::ZERO, Duration::ZERO, None);
        loop {
            let since = Instant::now();
            match self.channel.receive((!self.debugged).then_some(TICK)) {
                Ok(Reply::Failed(failure)) => return Err(failure.into()),
                Ok(first @ Reply::Fault(_)) => {
                    return Err(self.collect_crash(loaded, Some(first), None));
                }
                Ok(reply) => return Ok(reply),
                Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => {
                    return Err(self.collect_crash(loaded, None, None));
                }
                Err(_) if self.debugged => continue,
                // The terminal's signals do not reach the worker.
                Err(_) => cancel.check().inspect_err(|_| _ = self.end())?,
            }
            let tick = since.elapsed().min(2 * TICK);
            let call_id = self.progress.kernel_call_id();
            let stuck = call_id.is_some() && call_id == last_call_id;
            in_kernel = if stuck {
                in_kernel + tick
            } else {
                Duration::ZERO
            };
            (waited, last_call_id) = (waited + tick, call_id);

            // Outside a kernel the machine notices its own deadline, and has more to tell.
            let grace = if stuck { Duration::ZERO } else { GRACE };
            let limit = match kernel_limit {
                Some(limit) if in_kernel >= limit => Limit::Kernel(limit),
                _ if waited >= run_limit.saturating_add(grace) => Limit::Run(run_limit),
                _ => continue,
            };
            let _ = nix::sys::signal::kill(Pid::from_raw(self.child.id() as i32), STOP);
            return Err(self.collect_crash(loaded, None, Some(limit)));
        }
    }

    /// Reads what a failing worker still sends, ends it, and explains.
    fn collect_crash(
        &mut self,
        loaded: &Loaded,
        first: Option<Reply<'_>>,
        limit: Option<Limit>,
    ) -> Error {
        let mut crash = Crash {
            limit,
            debugged: self.debugged,
            ..Crash::default()
        };
        let timeout = (!self.debugged).then_some(GRACE);
        let rest = std::iter::from_fn(|| self.channel.receive(timeout).ok());
        for reply in first.into_iter().chain(rest) {
            match reply {
                Reply::Fault(fault) => crash.fault = Some(fault),
                Reply::Frame(offset) => crash.frames.push(offset),
                _ => {}
            }
        }
        crash.site = self.progress.running();
        crash.status = self.end();
        crash.explain(self.reporter(loaded))
    }

    fn reporter<'a>(&self, loaded: &'a Loaded) -> Reporter<'a> {
        Reporter {
            sources: &loaded.sources,
            arena: self
                .progress
                .arena
                .load(std::sync::atomic::Ordering::Relaxed),
        }
    }

    fn end(&mut self) -> Option<std::process::ExitStatus> {
        // A debugger has the terminal, and ends when its user says so.
        if self.debugged {
            self.channel.close();
        } else if let Ok(None) = self.child.try_wait() {
            // Had the host reaped it, its number could be another process's by now.
            let _ = self.child.kill();
        }
        self.child.wait().ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

fn threads() -> Result<usize> {
    let count = match env::text(THREADS) {
        None => thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
        Some(text) => text.trim().parse().map_err(|_| {
            let message = format!("{THREADS} is `{text}`, which is not a number of threads");
            Error::new(ErrorKind::Usage, message).help("set it to 1 or more, or unset it")
        })?,
    };
    Ok(count.get())
}

fn cannot_start(settings: &Settings, cause: io::Error) -> Error {
    match settings.debugger.first() {
        Some(program) => {
            let message = format!("cannot start the debugger `{}`: {cause}", program.display());
            Error::new(ErrorKind::Unavailable, message).help("check that it is on PATH")
        }
        None => os_error("start its worker", cause).note(settings.worker_note()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Source;

    fn load_with(worker: Option<&str>, debugger: &[&str]) -> Result<Simulation> {
        let design = Source::new("empty.mlir", "module { aie.device(npu2) {} }");
        let artifact = Artifact {
            design: Some(Arc::new(design)),
            simulator: Some(Default::default()),
            ..Artifact::empty()
        };
        let settings = Settings {
            worker: worker.map(PathBuf::from),
            debugger: debugger.iter().map(OsString::from).collect(),
            ..Settings::default()
        };
        Simulation::load(&artifact, Pool::new()?, settings)
    }

    #[test]
    fn a_named_worker_must_be_one_and_of_this_release() {
        load_with(std::env::current_exe().unwrap().to_str(), &[]).unwrap();
        let error = load_with(Some("true"), &[]).unwrap_err().to_string();
        assert!(error.contains("did not start") && error.contains("`true`"));
        let greet = r#"echo '"npu-build 0.0.1"' >&$NPU_BUILD_SIM_WORKER"#;
        let error = load_with(None, &["bash", "-c", greet]).unwrap_err();
        assert!(error.to_string().contains("is npu-build 0.0.1"), "{error}");
    }
}
