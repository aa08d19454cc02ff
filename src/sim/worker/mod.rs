//! The worker process: it loads one design, and runs it when told to.

mod abi;
mod checks;
mod core;
mod deferring;
mod executor;
mod host;
mod modes;
mod printing;
mod probes;
mod processor;
mod shadow;
mod stack;
mod statics;
mod threads;
mod traps;
mod turn;
mod watch;
mod written;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::SigSet;
use nix::unistd::getppid;

use self::checks::with_checker;
use self::executor::NativeExecutor;
use self::host::HostMemory;
use self::probes::Tap;
use super::channel::Channel;
use super::protocol::{GREETING, Order, Outcome, Reply, Run, Setup, SharedProgress};
use super::system::os_error;
use crate::check::{Launch, Options, Runner};
use crate::design::{self, Layout, Placement};
use crate::diagnostic::{Error, ErrorKind, Result, Source};

/// Serves the parent at the other end of `socket`, then ends the process.
pub(super) fn serve(socket: UnixStream) -> ! {
    let mut channel = Channel::new(socket);
    let work = std::panic::AssertUnwindSafe(|| load_and_run(&mut channel));
    let outcome = std::panic::catch_unwind(work).unwrap_or_else(|_| {
        let error = Error::new(ErrorKind::Run, "the simulator failed on a bug of its own");
        Err(error.help("please report this, with the design and the message above"))
    });
    if let Err(error) = outcome {
        let _ = channel.send(&Reply::Failed(error.into()), &[]);
    }
    traps::quit()
}

fn load_and_run(channel: &mut Channel) -> Result<()> {
    let lost = |cause| os_error("reach its parent", cause);
    let socket = channel.as_fd().try_clone_to_owned().map_err(lost)?;
    exit_with_parent(socket.try_clone().map_err(lost)?).map_err(lost)?;
    channel.send(&GREETING, &[]).map_err(lost)?;
    let setup: Setup<'_> = receive(channel).map_err(lost)?;
    traps::install(socket, setup.debugged).map_err(|cause| os_error("catch signals", cause))?;

    let mut files = channel.take_files();
    let tap_files = files.split_off(files.len() - setup.taps.len());
    let images: io::Result<Vec<_>> = files.drain(2..).map(contents).collect();
    let progress = SharedProgress::map(&files[0])?;

    let source = Arc::new(Source::new(&*setup.file, &*setup.text));
    let reading = design::read(source, &setup.selection)?;
    let model = reading.model?;
    let layout = Layout::lower(&model, Placement::default())?;
    let host = HostMemory::new(files.remove(1), setup.trial.is_some());
    let mut executor =
        NativeExecutor::new(&model, &reading.outline, &layout, &setup, progress, host)?;
    for (cores, image) in setup.cores.iter().zip(images.map_err(lost)?) {
        executor.load(cores, &image)?;
    }
    let taps = setup.taps.iter().zip(tap_files);
    executor.taps = taps
        .map(|(&fifo, file)| Tap::new(&layout, fifo, file))
        .collect();
    let options = Options {
        schedule_seed: setup.schedule_seed,
        record: setup.record.clone(),
        budget: None,
    };
    let mut runner = Runner::new(&model, &layout, options)?;
    runner.fill_trace_buffer();

    let mut reply = Reply::Done(Outcome::default());
    loop {
        channel.send(&reply, &[]).map_err(lost)?;
        reply = match receive(channel).map_err(lost)? {
            Order::Timeline => Reply::Timeline(runner.timeline()),
            Order::Profile => Reply::Profile(runner.profile().map(Box::new)),
            Order::Run(run) => launch(&mut runner, &mut executor, &run, channel.take_files())
                .map_or_else(|error| Reply::Failed(error.into()), Reply::Done),
        };
    }
}

fn launch(
    runner: &mut Runner<'_>,
    executor: &mut NativeExecutor<'_>,
    run: &Run,
    files: Vec<OwnedFd>,
) -> Result<Outcome> {
    executor.host.bind(&run.buffers)?;
    if run.reloads {
        runner.unload(executor);
    }
    let control_code = files.into_iter().next().map(contents).transpose();
    let control_code = control_code.map_err(|cause| os_error("read the control code", cause))?;
    let launch = Launch {
        scalars: Some(run.scalars.clone()),
        control_code,
    };
    let deadline = run.timeout.and_then(|it| Instant::now().checked_add(it));
    let outcome = runner.launch(executor, launch, deadline);
    executor.finish_calls();
    executor.check_all_canaries();
    (executor.taps.iter_mut().try_for_each(Tap::save))
        .map_err(|cause| os_error("keep a FIFO's data", cause))?;
    let found = executor.search.as_mut().and_then(|it| it.finding.take());
    let (suspicions, is_trial) = with_checker(|it| (it.take_suspicions(), it.trial.is_some()));
    Ok(Outcome {
        warnings: outcome?.into_iter().chain(found).collect(),
        suspicions,
        digest: if is_trial { executor.host.digest() } else { 0 },
    })
}

fn receive<T: serde::de::DeserializeOwned>(channel: &mut Channel) -> io::Result<T> {
    loop {
        match channel.receive(None) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            outcome => return outcome,
        }
    }
}

fn contents(file: OwnedFd) -> io::Result<Vec<u8>> {
    let file = File::from(file);
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

/// Ends this process once the parent has gone, even if a kernel is spinning.
///
/// `PR_SET_PDEATHSIG` would not do: it fires when the *thread* that started the worker ends.
fn exit_with_parent(socket: OwnedFd) -> io::Result<()> {
    const POLL_MILLISECONDS: u16 = 1000;
    let parent = getppid();
    let watch = move || {
        let _ = SigSet::all().thread_block();
        // With no event asked for, only a hang-up is reported. A fork of the parent can delay that.
        let mut hang_up = [PollFd::new(socket.as_fd(), PollFlags::empty())];
        while getppid() == parent && !matches!(poll(&mut hang_up, POLL_MILLISECONDS), Ok(1..)) {}
        traps::quit()
    };
    let thread = std::thread::Builder::new().name("exit-with-parent".into());
    thread.spawn(watch).map(drop)
}
