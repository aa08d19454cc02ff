//! One Python process: its tensors, its loaded designs, and its launches.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::backend::Backend;
use super::designs::Designs;
use super::programs::Programs;
use super::protocol::{Reply, Request, Tensor};
use crate::ops::exec::drop_in::DropIns;
use crate::ops::exec::host::Host;
use crate::runtime::SharedBuffer;
use crate::{Error, ErrorKind, Report, Result, Run};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long `check` lets a script launch without coming to a new design. It may never end.
const CHECK_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Client<'a> {
    host: &'a Host,
    backend: &'a Backend,
    drop_ins: &'a DropIns,
    designs: &'a Designs,
    stream: &'a UnixStream,
    programs: Programs,
    buffers: HashMap<u64, SharedBuffer>,
    allocations: u64,
    last_load: Instant,
}

impl<'a> Client<'a> {
    pub fn new(
        host: &'a Host,
        backend: &'a Backend,
        drop_ins: &'a DropIns,
        designs: &'a Designs,
        stream: &'a UnixStream,
    ) -> Self {
        Self {
            host,
            backend,
            drop_ins,
            designs,
            stream,
            programs: Programs::new(backend.session.clone(), host.options.timeout),
            buffers: HashMap::new(),
            allocations: 0,
            last_load: Instant::now(),
        }
    }

    pub fn free(&mut self, buffers: &[u64]) {
        buffers.iter().for_each(|it| drop(self.buffers.remove(it)));
    }

    pub fn answer(&mut self, request: Request) -> Result<Reply> {
        let (host, backend) = (self.host, self.backend);
        match request {
            Request::Open { .. } => Ok(Reply::Opened {
                device: backend.device,
            }),
            Request::Allocate { bytes } => {
                let (buffer, file, offset) = SharedBuffer::new(&backend.session, bytes)?;
                self.allocations += 1;
                self.buffers.insert(self.allocations, buffer);
                Ok(Reply::Allocated {
                    memory: self.allocations,
                    file,
                    offset,
                })
            }
            Request::Build { design, outputs } => {
                self.designs
                    .build(host, backend, self.drop_ins, &design, &outputs)
            }
            Request::Load {
                xclbin,
                insts,
                kernel,
            } => {
                let artifact = self.designs.open(host, backend, &xclbin, &insts, &kernel)?;
                host.announce(&backend.description);
                let program = self.programs.add(artifact, kernel)?;
                self.last_load = Instant::now();
                Ok(Reply::Loaded { program })
            }
            Request::Launch { program, arguments } => self.launch(program, &arguments),
            Request::Unload {} => {
                self.programs.unload_all();
                Ok(Reply::Unloaded {})
            }
        }
    }

    fn launch(&mut self, index: usize, tensors: &[Tensor]) -> Result<Reply> {
        if self.host.options.checks_each_design && self.last_load.elapsed() > CHECK_PATIENCE {
            let message = format!("it was stopped, after {CHECK_PATIENCE:?} with no new design");
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        let program = self.programs.loaded(index)?;
        let unknown = || {
            Error::new(
                ErrorKind::Argument,
                "a tensor is not in the device's memory",
            )
        };
        let (mut arguments, mut written) = (Vec::new(), Vec::new());
        for (index, tensor) in tensors.iter().enumerate() {
            let buffer = self.buffers.get(&tensor.memory).ok_or_else(unknown)?;
            if tensor.has_changed {
                buffer.synchronise();
            }
            // Like XRT, pass over tensors that the sequence has no use for.
            if let Some(parameter) = program.parameters().get(index) {
                arguments.push(buffer.argument(tensor.bytes.clone()).ok_or_else(unknown)?);
                written.extend(parameter.direction().is_written().then_some(buffer));
            }
        }
        self.host.count_launch();
        let outcome = program
            .start(arguments)
            .and_then(|run| finish(run, self.stream));
        written.into_iter().for_each(SharedBuffer::synchronise);
        let report = outcome?;
        self.host.report(report.warnings());
        Ok(Reply::Launched {
            nanoseconds: report.elapsed().as_nanos() as u64,
        })
    }
}

/// Cancels the run if the client stops waiting for it: it then leaves, or asks for something else.
fn finish(run: Run, client: &UnixStream) -> Result<Report> {
    while !run.wait_for(POLL_INTERVAL) {
        let mut watched = [PollFd::new(client.as_fd(), PollFlags::POLLIN)];
        if poll(&mut watched, PollTimeout::ZERO) == Ok(1) {
            run.cancel();
        }
    }
    run.wait()
}
