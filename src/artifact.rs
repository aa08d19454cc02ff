//! What a build leaves and a session loads.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::design::Selection;
use crate::diagnostic::{Diagnostic, Source};
use crate::signature::Parameter;
use crate::target::Device;

/// A built design, ready for a session to load.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub(crate) name: String,
    pub(crate) device: Option<Device>,
    /// `None` if the design was not understood.
    pub(crate) parameters: Option<Vec<Parameter>>,
    /// What the simulator runs, and what explains a timeout on an NPU.
    pub(crate) design: Option<Arc<Source>>,
    pub(crate) selection: Selection,
    pub(crate) npu: Option<NpuImage>,
    pub(crate) simulator: Option<SimulatorImage>,
    pub(crate) warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
pub(crate) struct NpuImage {
    pub xclbin: Arc<[u8]>,
    pub insts: Arc<[u8]>,
    /// The design as aiecc placed it, whose channels and addresses `insts` refers to.
    pub placed_design: Option<Arc<Source>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SimulatorImage {
    pub libraries: Vec<KernelLibrary>,
}

/// The kernels of one or more cores, compiled for this machine.
#[derive(Clone, Debug)]
pub(crate) struct KernelLibrary {
    /// A shared object.
    pub image: Arc<[u8]>,
    /// The library's name for each function, by the design's name for it.
    pub symbols: BTreeMap<String, String>,
    /// Indices into the outline's cores. Each loads a copy of its own.
    pub cores: Vec<usize>,
}
