//! The NPU as a back end, through the ioctls of Linux's amdxdna driver.

#![allow(unsafe_code)]

mod clflush;
mod command;
mod context;
mod discover;
mod errors;
mod failure;
mod fd_thread;
mod heap;
mod kernel;
mod mapping;
mod memory;
mod node;
mod status;
mod uapi;
mod unchecked;
mod version;

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use context::{Blueprint, HardwareContext};
pub use discover::Npu;
pub(crate) use discover::{identifier, on_the_bus};
use heap::Heap;
use kernel::{Interface, Kernel};
pub(super) use mapping::HostView;
use memory::Allocator;
use node::Node;
pub use status::{ContextStatus, NpuStatus, PowerMode};

use super::backend::{Allocation, Backend, Loaded, Request};
use super::options::Hints;
use super::queue::Queue;
use super::{Session, lock};
use crate::arch::{Device, Generation, Target};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::Xclbin;

impl Session {
    /// Opens an NPU. The first, and usually the only one, is 0.
    pub fn open(index: usize) -> Result<Self> {
        Xdna::open(Npu::by_index(index)?).map(Self::new)
    }

    /// Opens the NPU with this device node, such as `/dev/accel/accel0`.
    pub fn open_path(path: impl AsRef<Path>) -> Result<Self> {
        Xdna::open(Npu::by_path(path.as_ref())?).map(Self::new)
    }

    /// The NPU that it runs on; `None` for the simulator.
    pub fn npu(&self) -> Option<&Npu> {
        self.xdna().map(|xdna| &xdna.npu)
    }

    fn xdna(&self) -> Option<&Xdna> {
        (&**self.backend as &dyn Any).downcast_ref()
    }
}

#[derive(Debug)]
struct Xdna {
    npu: Npu,
    generation: Generation,
    array: uapi::Array,
    node: Arc<Node>,
    heap: Arc<Heap>,
    allocator: Arc<Allocator>,
    contexts: Mutex<Vec<LiveContext>>,
}

#[derive(Debug)]
struct LiveContext {
    xclbin: Arc<[u8]>,
    hints: Hints,
    queue: Weak<Queue>,
}

impl Xdna {
    fn open(npu: Npu) -> Result<Self> {
        let _span = tracing::debug_span!("open", path = %npu.path().display()).entered();
        let generation = npu.supported_generation()?;
        let node = Arc::new(Node::open_for_contexts(npu.path())?);
        let heap = Heap::new(&node, generation)?;
        let array = status::array(&node)?;
        tracing::debug!(%generation, driver = %node.version, "opened");
        let (allocator, contexts) = (Allocator::new(&node), Mutex::default());
        Ok(Self {
            npu,
            generation,
            array,
            node,
            heap,
            allocator,
            contexts,
        })
    }

    fn admit_columns(&self, subject: &str, columns: usize) -> Result<()> {
        let available = self.array.cols;
        if columns <= available.into() {
            return Ok(());
        }
        let message = format!("{subject} needs {columns} columns, but this NPU has {available}");
        Err(Error::new(ErrorKind::Invalid, message).help(rebuild(self.generation)))
    }

    /// Contexts are scarce, so the programs of one xclbin share one.
    fn context(&self, file: &Arc<[u8]>, blueprint: Blueprint<'_>) -> Result<Arc<Queue>> {
        let mut contexts = lock(&self.contexts);
        contexts.retain(|context| context.queue.strong_count() > 0);
        let alike = contexts
            .iter()
            .filter(|it| it.hints == blueprint.hints && it.xclbin == *file);
        if let Some(queue) = alike.filter_map(|it| it.queue.upgrade()).next() {
            return Ok(queue);
        }
        let queue = Queue::new(HardwareContext::create(&self.node, &self.heap, blueprint)?);
        contexts.push(LiveContext {
            xclbin: Arc::clone(file),
            hints: blueprint.hints,
            queue: Arc::downgrade(&queue),
        });
        Ok(queue)
    }
}

impl Backend for Xdna {
    fn target(&self) -> Target {
        Target::Npu
    }

    fn admit(&self, device: Device) -> Result<()> {
        if device.generation() != self.generation {
            return Err(wrong_generation(
                "the design",
                device.name(),
                self.generation,
            ));
        }
        self.admit_columns("the design", device.columns())
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        self.allocator.allocate(bytes)
    }

    fn load(
        &self,
        Request {
            artifact,
            control_code,
            options,
        }: Request<'_>,
    ) -> Result<Loaded> {
        let (image, control_code) = (artifact.npu.as_ref().zip(control_code))
            .expect("the session has seen an xclbin and control code");
        let xclbin = Xclbin::parse(
            &format!("the xclbin of `{}`", artifact.name()),
            &image.xclbin,
        )?;
        let partition = xclbin.partition.as_ref().ok_or_else(|| {
            let message = format!("the xclbin of `{}` is not for an NPU", artifact.name());
            Error::new(ErrorKind::Invalid, message)
                .note("it has no AIE partition, so it may be an FPGA's")
        })?;
        self.admit_columns("the xclbin", partition.columns)?;
        let interface = Interface::of(
            &xclbin,
            options.kernel.as_deref(),
            partition.columns,
            self.generation,
        )?;
        interface.admit_header(control_code)?;
        let blueprint = Blueprint {
            file: &image.xclbin,
            xclbin: &xclbin,
            partition,
            core_rows: self.array.core.row_count.into(),
            hints: options.hints,
        };
        let queue = self.context(&image.xclbin, blueprint)?;
        let code = Kernel::boxed(&self.heap, Arc::new(interface), control_code)?;
        Ok(Loaded { queue, code })
    }
}

fn wrong_generation(subject: &str, built_for: &str, generation: Generation) -> Error {
    let message = format!("{subject} was built for {built_for}, but this NPU is an {generation}");
    Error::new(ErrorKind::Invalid, message).help(rebuild(generation))
}

fn rebuild(generation: Generation) -> String {
    format!("build the design with `--device {generation}`")
}
