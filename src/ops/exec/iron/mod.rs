//! Serves IRON programs. The client is toolchain/python, which their Python loads as it starts.

mod backend;
mod client;
mod designs;
mod files;
mod programs;
mod protocol;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use super::drop_in::DropIns;
use super::host::Host;
use crate::os::{Invocation, env, socket};
use crate::tools::HookPackage;
use crate::{Error, ErrorKind, Result};
use backend::Backend;
use client::Client;
use designs::Designs;
use protocol::{Answer, Question, Reply, Request};

/// The first byte that the client sends.
pub(super) const KIND: u8 = b'I';

/// IRON quotes this as it refuses to be imported, unless the hook has hidden it.
const UNHOOKED: &str = "this python is out of reach of npu-build exec: start it with no isolating \
                        flag, and add to the module path that it is given without replacing it";

/// What the IRON programs of one command share.
#[derive(Debug)]
pub(super) struct Iron {
    pub package: HookPackage,
    /// Chosen for the first that asks.
    backend: OnceLock<Result<Backend>>,
    designs: Designs,
}

impl Iron {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self {
            package: HookPackage::unpack(&host.folder)?,
            backend: OnceLock::new(),
            designs: Designs::default(),
        })
    }

    /// Makes each Python that the command starts load the hook.
    pub fn prepare(&self, host: &Host, command: Invocation) -> Invocation {
        let own = command.variables.iter().rfind(|it| it.0 == "PYTHONPATH");
        let inherited = own
            .map(|it| it.1.clone())
            .or_else(|| env::var("PYTHONPATH"));
        let mut path = self.package.folder.clone().into_os_string();
        path.extend(inherited.iter().flat_map(|it| [":".as_ref(), &**it]));
        // Earlier releases look in their cache before they compile, and leave our files in it.
        let cache = host.folder.path().join("iron");
        (command.env("PYTHONPATH", path).env("NPU_RUNTIME", UNHOOKED))
            .env("NPU_CACHE_HOME", &cache)
            .env("IRON_CACHE_HOME", cache)
    }

    /// Answers one process until it leaves. Its tensors and loaded designs go with it.
    pub fn serve(&self, host: &Host, drop_ins: &DropIns, stream: &UnixStream) {
        let mut client = None;
        for line in BufReader::new(stream).lines().map_while(io::Result::ok) {
            let (number, reply) = match serde_json::from_str::<Question>(&line) {
                Ok(question) => (
                    question.number,
                    self.answer(host, drop_ins, stream, &mut client, question),
                ),
                Err(cause) => {
                    let message = format!("cannot read what an IRON program asked for: {cause}");
                    return host.report(Error::new(ErrorKind::Invalid, message).diagnostics());
                }
            };
            let reply = reply.unwrap_or_else(|error| {
                host.record(error.diagnostics());
                let error = error.to_string();
                Reply::Failed { error }
            });
            if send(stream, number, reply).is_err() {
                return;
            }
        }
    }

    fn answer<'a>(
        &'a self,
        host: &'a Host,
        drop_ins: &'a DropIns,
        stream: &'a UnixStream,
        client: &mut Option<Client<'a>>,
        question: Question,
    ) -> Result<Reply> {
        let client = match client {
            Some(client) => client,
            None => {
                let mlir_aie = match &question.request {
                    Request::Open { mlir_aie } => mlir_aie.as_ref(),
                    _ => None,
                };
                let backend = self.backend.get_or_init(|| Backend::choose(host, mlir_aie));
                let backend = backend.as_ref().map_err(Error::duplicate)?;
                client.insert(Client::new(host, backend, drop_ins, &self.designs, stream))
            }
        };
        client.free(&question.freed);
        client.answer(question.request)
    }
}

fn send(mut stream: &UnixStream, number: u64, reply: Reply) -> io::Result<()> {
    let answer = Answer {
        number,
        has_file: matches!(reply, Reply::Allocated { .. }),
        reply,
    };
    let mut line = serde_json::to_vec(&answer)?;
    line.push(b'\n');
    let sent = match &answer.reply {
        Reply::Allocated { file, .. } => socket::send(stream.as_fd(), &line, &[file.as_fd()])?,
        _ => 0,
    };
    stream.write_all(&line[sent..])
}
