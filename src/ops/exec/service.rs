//! Serves a command's processes for as long as it runs.

use std::fs;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::device::{self, VirtualNpu};
use super::drop_in::{self, DropIns};
use super::host::{Host, Listener};
use super::iron::{self, Iron};
use super::options::ExecOptions;
use super::server::Server;
use crate::diagnostic::Code;
use crate::os::Invocation;
use crate::{BuildEvent, CancelToken, Diagnostic, Result, Toolchain};

/// Names the socket to the command.
const SOCKET_VARIABLE: &str = "NPU_BUILD_EXEC_SOCKET";

/// Each kind of client has a field here.
pub(super) struct Service {
    pub host: Host,
    pub iron: Iron,
    npu: Option<VirtualNpu>,
    drop_ins: DropIns,
    socket: std::path::PathBuf,
}

impl Service {
    /// Answers clients while `work` runs. What they have done is in the service afterwards.
    pub fn during<T>(
        options: ExecOptions,
        toolchain: &Toolchain,
        listener: Listener,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(T, Arc<Self>)> {
        for name in &options.design.allow {
            name.parse::<Code>()?;
        }
        let (server, folder) = Server::bind()?;
        let (ended, observer) = (CancelToken::new(), toolchain.observer.clone());
        // The host reports each finding, once for all builds.
        let toolchain = (toolchain.clone().cancel_token(ended.clone())).observe(move |event| {
            if !matches!(event, BuildEvent::Finding(_)) {
                observer.send(event);
            }
        });
        // The drop-ins find each other's work through the cache, so they need one while they last.
        let toolchain = match toolchain.cache.store() {
            Some(_) => toolchain,
            None => toolchain.cache_dir(folder.path().join("cache")),
        };
        let host = Host::new(options, toolchain, folder, listener);
        // A script of ours to run is IRON's alone.
        let (mut npu, mut drop_ins) = (None, DropIns::default());
        if host.options.script.is_none() {
            npu = VirtualNpu::new(&host)?;
            drop_ins = DropIns::install(&host, npu.is_some())?;
        }
        let service = Arc::new(Self {
            iron: Iron::new(&host)?,
            socket: server.path.clone(),
            npu,
            drop_ins,
            host,
        });
        let shared = Arc::clone(&service);
        let result = server.serve_during(
            move |stream| shared.serve(stream),
            || {
                let result = work(&service);
                ended.cancel();
                result
            },
        );
        // A thread that was left behind keeps the folder from being dropped.
        let _ = fs::remove_dir_all(service.host.folder.path());
        service.host.report(&service.drop_ins.left_behind());
        Ok((result?, service))
    }

    /// `command`, with the variables that lead its processes here.
    pub fn prepare(&self, command: Invocation) -> Invocation {
        let command = self
            .drop_ins
            .prepare(command.env(SOCKET_VARIABLE, &self.socket));
        let command = (self.npu.iter()).fold(command, |it, npu| npu.prepare(&self.host, it));
        self.iron.prepare(&self.host, command)
    }

    fn serve(&self, mut stream: &UnixStream) {
        let mut kind = [0];
        match stream.read_exact(&mut kind).map(|()| kind) {
            Ok([iron::KIND]) => self.iron.serve(&self.host, &self.drop_ins, stream),
            Ok([drop_in::KIND]) => self.drop_ins.serve(&self.host, stream),
            Ok([device::KIND]) if let Some(npu) = &self.npu => npu.serve(&self.host, stream),
            Ok([kind]) => {
                let message = format!("a client of the unknown kind {kind} was turned away");
                self.host.report([&Diagnostic::warning(message)]);
            }
            Err(_) => {}
        }
    }
}
