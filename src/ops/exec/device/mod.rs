//! The virtual NPU: an amdxdna driver and its firmware, whose array is the simulator.
//!
//! toolchain/exec/device.c is preloaded into the command. It makes a connection for each `open` of
//! the device, and forwards its `ioctl`s and `mmap`s. A command runs while it is being submitted.

mod buffers;
mod call;
mod driver;
mod firmware;
mod packet;
mod queries;
mod submission;
mod sysfs;
mod unit;

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::host::Host;
use crate::os::{Invocation, env};
use crate::runtime::{is_virtual, uapi};
use crate::sim::{Pool, SharedMemory};
use crate::{CancelToken, Generation, Npu, Result, Target};
use call::Connection;
use driver::OpenFile;
pub(super) use unit::{Unit, unknown_full_elf};

/// The first byte that the client sends.
pub(super) const KIND: u8 = b'D';

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/device"));
const LIBRARY_NAME: &str = "virtual-npu.so";
const CORE_ROWS: u32 = 4;

/// What all the processes that open it share.
#[derive(Debug)]
pub(super) struct VirtualNpu {
    generation: Generation,
    model: &'static Model,
    pool: Arc<Pool>,
    contexts: Mutex<Vec<Weak<Mutex<uapi::ContextEntry>>>>,
    /// The buffers that are dma-bufs too, by the inodes of those.
    exported: Mutex<HashMap<u64, Weak<SharedMemory>>>,
}

/// What the driver says of one kind of NPU.
#[derive(Debug)]
struct Model {
    name: &'static str,
    revision: u8,
    columns: u16,
    heap_bytes: usize,
    /// Of the controller, and of the array.
    megahertz: [u32; 2],
}

impl VirtualNpu {
    /// `None` if the command is to have the machine's own NPU.
    pub fn new(host: &Host) -> Result<Option<Self>> {
        let options = &host.options;
        let asked = options.device.map(|it| it.generation());
        let has_npu = || {
            let own = Npu::list().get(options.npu.index).and_then(Npu::generation);
            own.is_some() && asked.is_none_or(|it| own == Some(it)) && !is_virtual()
        };
        if options.backend.map_or_else(has_npu, |it| it == Target::Npu) {
            return Ok(None);
        }
        let generation = asked.unwrap_or(Generation::Npu2);
        let npu = Self {
            generation,
            model: Model::of(generation),
            pool: Pool::new()?,
            contexts: Mutex::default(),
            exported: Mutex::default(),
        };
        host.folder.write(LIBRARY_NAME, LIBRARY)?;
        sysfs::lay_out(&host.folder, &npu)?;
        Ok(Some(npu))
    }

    /// Makes each program that the command starts find it.
    pub fn prepare(&self, host: &Host, mut command: Invocation) -> Invocation {
        let before = |name, mut first: std::ffi::OsString| {
            first.extend(env::var(name).iter().flat_map(|it| [":".as_ref(), &**it]));
            first
        };
        // AMD's Makefiles choose their device by this.
        if host.options.device.is_some() || env::var("NPU2").is_none() {
            command = command.env(
                "NPU2",
                u8::from(self.generation == Generation::Npu2).to_string(),
            );
        }
        let library = host.folder.path().join(LIBRARY_NAME);
        // AddressSanitizer would otherwise insist on being the first library.
        let sanitizer = before("ASAN_OPTIONS", "verify_asan_link_order=0".into());
        (command.env("LD_PRELOAD", before("LD_PRELOAD", library.into())))
            .env("ASAN_OPTIONS", sanitizer)
    }

    /// Serves one open device until it is closed. Its buffers and contexts go with it.
    pub fn serve(&self, host: &Host, stream: &UnixStream) {
        let closed = CancelToken::new();
        thread::scope(|scope| {
            scope.spawn(|| {
                // With no event asked for, only a hang-up is reported.
                let mut hang_up = [PollFd::new(stream.as_fd(), PollFlags::empty())];
                while poll(&mut hang_up, PollTimeout::NONE) == Err(Errno::EINTR) {}
                closed.cancel();
            });
            let mut connection = Connection::new(stream);
            let mut file = OpenFile::new(host, self, connection.process(), &closed);
            while let Some(mut call) = connection.receive() {
                let outcome = file.answer(&mut call);
                connection.reply(call, outcome);
            }
        });
    }
}

impl Model {
    fn of(generation: Generation) -> &'static Self {
        match generation {
            Generation::Npu1 => &Self {
                name: "RyzenAI-npu1",
                revision: 0,
                columns: 5,
                heap_bytes: 64 << 20,
                megahertz: [847, 1600],
            },
            Generation::Npu2 => &Self {
                name: "RyzenAI-npu4",
                revision: 0x10,
                columns: 8,
                heap_bytes: 512 << 20,
                megahertz: [1267, 1800],
            },
        }
    }
}

/// The driver's answer to a field that must be zero, and to much else.
fn require(is_valid: bool) -> nix::Result<()> {
    is_valid.then_some(()).ok_or(Errno::EINVAL)
}
