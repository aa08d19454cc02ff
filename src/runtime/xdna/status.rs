//! An NPU's state and settings, as its driver gives them.

use std::fmt;

use nix::errno::Errno;
use serde::Serialize;

use super::errors::{self, refused};
use super::node::Node;
use super::uapi;
use crate::arch::Generation;
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::runtime::Npu;
use crate::runtime::backend::no_free_context;

/// More than any driver allows.
const MAX_CONTEXTS: usize = 64;
/// npu1 allows the fewest contexts.
const LOWEST_CONTEXT_LIMIT: usize = Generation::Npu1.contexts();

/// An NPU's state at one moment. What its driver cannot tell is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NpuStatus {
    /// The driver's version, such as `0.10`.
    pub driver: String,
    /// The firmware's version.
    pub firmware: Option<String>,
    /// The columns of the array.
    pub columns: usize,
    /// The rows of cores in each column.
    pub core_rows: usize,
    /// The clock of the NPU's controller, in MHz.
    pub controller_mhz: Option<u32>,
    /// The clock of the array, in MHz.
    pub array_mhz: Option<u32>,
    /// How the clocks are chosen.
    pub power_mode: Option<PowerMode>,
    /// How many contexts all processes together may have.
    pub context_limit: Option<usize>,
    /// The contexts of all processes.
    pub contexts: Vec<ContextStatus>,
}

/// One loaded xclbin of some process.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ContextStatus {
    /// The process that holds it.
    pub pid: i64,
    /// That process's name, if it can be seen from here.
    pub process: Option<String>,
    /// The first of its columns.
    pub first_column: usize,
    /// How many columns it has.
    pub columns: usize,
    /// The commands that it has been given.
    pub submitted: u64,
    /// The commands that it has finished.
    pub completed: u64,
}

/// How an NPU's clocks are chosen, for all processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PowerMode {
    /// By the programs' hints, or the top clock if they give none.
    Default,
    /// The lowest clock.
    Low,
    /// A medium clock.
    Medium,
    /// The top clock.
    High,
    /// The top clock, with no power saving. It can be set only while no context exists.
    Turbo,
}

impl PowerMode {
    /// In the order of the driver's numbers.
    pub(crate) const ALL: [Self; 5] = [
        Self::Default,
        Self::Low,
        Self::Medium,
        Self::High,
        Self::Turbo,
    ];
}

impl fmt::Display for PowerMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Npu {
    /// Asks the driver about it.
    pub fn status(&self) -> Result<NpuStatus> {
        let node = Node::open(self.path())?;
        let array = array(&node)?;
        let firmware: Option<uapi::Firmware> = node.query(uapi::INFO_FIRMWARE).ok();
        let clocks: Option<uapi::Clocks> = node.query(uapi::INFO_CLOCKS).ok();
        let power: Option<uapi::Power> = node.query(uapi::INFO_POWER_MODE).ok();
        let resources: Option<uapi::Resources> = node.query(uapi::INFO_RESOURCES).ok();
        Ok(NpuStatus {
            driver: node.version.to_string(),
            firmware: firmware
                .map(|it| format!("{}.{}.{}.{}", it.major, it.minor, it.patch, it.build)),
            columns: array.cols.into(),
            core_rows: array.core.row_count.into(),
            controller_mhz: clocks.map(|it| it.mp_npu_clock.freq_mhz),
            array_mhz: clocks.map(|it| it.h_clock.freq_mhz),
            power_mode: power
                .and_then(|it| PowerMode::ALL.get(usize::from(it.power_mode)).copied()),
            context_limit: resources.map(|it| it.npu_task_max as usize),
            contexts: contexts(&node).map_err(|cause| refused("list the contexts", cause))?,
        })
    }

    /// Sets its power mode, for all processes. Only root may.
    pub fn set_power_mode(&self, mode: PowerMode) -> Result<()> {
        let value = uapi::Power {
            power_mode: mode as u8,
            pad: [0; 7],
        };
        let operation = format!("set the power mode to {mode}");
        let outcome = Node::open(self.path())?.set(uapi::STATE_POWER_MODE, &value);
        outcome.map_err(|cause| match cause {
            Errno::EACCES | Errno::EPERM => {
                errors::of_kind(ErrorKind::Unavailable, &operation, cause)
                    .help("the mode affects every user, so it takes root: try `sudo`")
            }
            Errno::EINVAL if mode == PowerMode::Turbo => {
                errors::of_kind(ErrorKind::Run, &operation, cause)
                    .help("turbo can be set only while no process has a design loaded")
            }
            _ => refused(&operation, cause),
        })
    }
}

pub(super) fn array(node: &Node) -> Result<uapi::Array> {
    node.query(uapi::INFO_ARRAY)
        .map_err(|cause| refused("describe the array", cause))
}

pub(super) fn contexts(node: &Node) -> nix::Result<Vec<ContextStatus>> {
    let mut entries = [uapi::ContextEntry::default(); MAX_CONTEXTS];
    // Drivers disagree on the size that they return, so unused entries are told by their zeros.
    node.query_into(uapi::INFO_CONTEXTS, &mut entries)?;
    let describe = |entry: &uapi::ContextEntry| ContextStatus {
        pid: entry.pid,
        process: std::fs::read_to_string(format!("/proc/{}/comm", entry.pid))
            .ok()
            .map(|it| it.trim().into()),
        first_column: entry.start_col as usize,
        columns: entry.num_col as usize,
        submitted: entry.command_submissions,
        completed: entry.command_completions,
    };
    Ok(entries
        .iter()
        .filter(|it| it.context_id != 0 || it.pid != 0)
        .map(describe)
        .collect())
}

/// Explains why the driver refused to create a context.
pub(super) fn no_context(node: &Node, cause: Errno, hinted: bool) -> Error {
    let live = contexts(node).unwrap_or_default();
    let is_full = match cause {
        // One of AMD's own drivers says `ENOENT` at the limit.
        Errno::ENOSPC | Errno::ENOENT | Errno::ENODEV | Errno::EBUSY => !live.is_empty(),
        Errno::EINVAL => {
            node.version.may_not_count_contexts() && !hinted && live.len() >= LOWEST_CONTEXT_LIMIT
        }
        _ => false,
    };
    let error = match cause {
        _ if is_full => no_free_context().caused_by(cause),
        Errno::EINVAL if hinted => errors::of_kind(ErrorKind::Run, "create a context", cause)
            .help("the hints may ask for more than the NPU can do"),
        _ => refused("create a context", cause),
    };
    if live.is_empty() {
        return error;
    }
    error
        .note(format!("contexts are held by {}", holders(live)))
        .help("end one of those processes, or drop a program that was loaded with `keep_state`")
}

fn holders(mut live: Vec<ContextStatus>) -> String {
    live.sort_by_key(|context| context.pid);
    let describe = |held: &[ContextStatus]| {
        let (pid, count) = (held[0].pid, counted(held.len(), "context"));
        let name = held[0].process.as_ref().map(|name| format!(" `{name}`"));
        format!("process {pid}{} ({count})", name.unwrap_or_default())
    };
    let all: Vec<_> = live.chunk_by(|a, b| a.pid == b.pid).map(describe).collect();
    all.join(", ")
}
