//! What toolchain/python's client asks, and what it is told: a line of JSON each.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::tools::ScriptDesign;
use crate::{Artifact, Device, Parameter};

#[derive(Debug, Deserialize)]
pub(super) struct Question {
    /// The answer repeats it.
    pub number: u64,
    /// The memory that the client has dropped since its last question.
    pub freed: Vec<u64>,
    pub request: Request,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// Comes first.
    Open {
        /// The installation that the client's IRON belongs to.
        mlir_aie: Option<PathBuf>,
    },
    Allocate {
        bytes: usize,
    },
    Build {
        design: Box<ScriptDesign>,
        outputs: Outputs,
    },
    Load {
        xclbin: PathBuf,
        insts: PathBuf,
        kernel: String,
    },
    Launch {
        program: usize,
        arguments: Vec<Tensor>,
    },
    Unload {},
}

/// Where the script wants a build's files. With none, it only wants to launch the design.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) struct Outputs {
    pub xclbin: Option<PathBuf>,
    pub insts: Option<PathBuf>,
    pub elf: Option<PathBuf>,
    pub full_elf: Option<PathBuf>,
    pub pdi: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Tensor {
    pub memory: u64,
    pub bytes: Range<usize>,
    /// Whether the client may have written to the memory since its last launch.
    pub has_changed: bool,
}

#[derive(Debug, Serialize)]
pub(super) struct Answer {
    pub number: u64,
    pub has_file: bool,
    #[serde(flatten)]
    pub reply: Reply,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Reply {
    Opened {
        device: Device,
    },
    Allocated {
        memory: u64,
        #[serde(skip)]
        file: OwnedFd,
        offset: u64,
    },
    Built {
        folder: PathBuf,
        xclbin: PathBuf,
        insts: PathBuf,
        /// Empty if the design was not understood.
        buffers: Vec<DeclaredBuffer>,
    },
    Loaded {
        program: usize,
    },
    Launched {
        nanoseconds: u64,
    },
    Unloaded {},
    Failed {
        error: String,
    },
}

#[derive(Debug, Serialize)]
pub(super) struct DeclaredBuffer {
    #[serde(rename = "type")]
    declared_type: String,
    /// 0 if the type does not say.
    bytes: u64,
}

impl DeclaredBuffer {
    pub fn all_of(artifact: &Artifact) -> Vec<Self> {
        let parameters = artifact.parameters().unwrap_or_default().iter();
        let describe = |it: &Parameter| Self {
            declared_type: it.declared_type.clone(),
            bytes: match it.declared_type.is_empty() || it.declared_type.contains('?') {
                true => 0,
                false => it.shape().iter().product::<u64>() * it.element().size() as u64,
            },
        };
        parameters
            .filter(|it| !it.is_scalar())
            .map(describe)
            .collect()
    }
}
