//! An NPU and its driver, and what suits them. The back end on XRT shares this.

use std::sync::Arc;

use nix::errno::Errno;

use super::command::Health;
use super::errors::{self, wrong_generation};
use super::node::Node;
use super::protocol::{LIST_BYTES, MEMBER_HEADER_BYTES, State};
use super::{failure, status, uapi};
use crate::arch::{Device, Generation};
use crate::diagnostic::{Error, Result};
use crate::format::ControlCode;
use crate::runtime::backend::{Failure, MAX_CHAINED};
use crate::runtime::elf::Versions;
use crate::runtime::options::Hints;
use crate::runtime::{Npu, Priority};

/// A larger command can reach the firmware only in a list.
const MAILBOX_PAYLOAD_BYTES: usize = 76;
pub(in crate::runtime) const FULL_ELF_PAYLOAD_BYTES: usize = 48;

#[derive(Debug)]
pub(in crate::runtime) struct Hardware {
    pub npu: Npu,
    pub generation: Generation,
    pub(super) array: uapi::Array,
    pub(super) node: Arc<Node>,
}

impl Hardware {
    pub(super) fn new(npu: Npu, generation: Generation, node: Arc<Node>) -> Result<Arc<Self>> {
        let array = status::array(&node)?;
        tracing::debug!(%generation, driver = %node.version, "opened");
        Ok(Arc::new(Self {
            npu,
            generation,
            array,
            node,
        }))
    }

    #[cfg(feature = "xrt")]
    pub fn open_for_queries(npu: Npu) -> Result<Arc<Self>> {
        let generation = npu.supported_generation()?;
        let node = Arc::new(Node::open(npu.path())?);
        Self::new(npu, generation, node)
    }

    pub fn check_fits(&self, device: Device) -> Result<()> {
        if device.generation() != self.generation {
            return Err(wrong_generation(
                "the design",
                device.name(),
                self.generation,
            ));
        }
        self.check_columns("the design", device.columns())
    }

    pub(super) fn check_columns(&self, subject: &str, columns: usize) -> Result<()> {
        let available = self.array.cols;
        if columns <= available.into() {
            return Ok(());
        }
        let message = format!("{subject} needs {columns} columns, but this NPU has {available}");
        Err(errors::misfit(message, self.generation))
    }

    pub(super) fn check_generation(&self, code: &ControlCode) -> Result<()> {
        let built_for = match code.true_generation() {
            Some(generation) if generation == self.generation => return Ok(()),
            Some(generation) => generation.to_string(),
            None => "an unknown NPU".into(),
        };
        Err(wrong_generation(
            "the control code",
            &built_for,
            self.generation,
        ))
    }

    pub(super) fn versions(&self) -> Versions {
        let node = &self.node;
        let firmware: Option<uapi::Firmware> = node.query(uapi::INFO_FIRMWARE).ok();
        Versions {
            driver: (node.version.0, node.version.1),
            firmware: firmware.map(|it| [it.major, it.minor, it.patch, it.build]),
        }
    }

    /// Whether a launch can go as a plain command, and not as a chain of one.
    pub fn fits_alone(&self, is_full_elf: bool, payload_bytes: usize) -> bool {
        !is_full_elf && payload_bytes <= MAILBOX_PAYLOAD_BYTES
            || self.node.version.lists_every_command()
    }

    pub fn may_garble_chain_state(&self) -> bool {
        self.node.version.may_garble_chain_state()
    }

    /// Explains why the driver refused to create a context, though its heap had room.
    pub fn no_context(&self, cause: Errno, hints: Hints) -> Error {
        let is_hinted = cause != Errno::ENOSPC && hints.giga_operations != 0;
        status::no_context(&self.node, cause, is_hinted)
    }

    /// `health` counts only if the command timed out.
    pub fn describe_failure(&self, step: usize, state: State, health: Option<Health>) -> Failure {
        failure::describe(
            &self.node,
            step,
            state,
            health.filter(|_| state == State::TIMEOUT),
        )
    }
}

/// How many of the launches with these payloads one chain can carry.
pub(in crate::runtime) fn list_len(payload_bytes: impl Iterator<Item = usize>) -> usize {
    let mut bytes = 0;
    let fits = |payload: &usize| {
        bytes += MEMBER_HEADER_BYTES + payload;
        bytes <= LIST_BYTES
    };
    payload_bytes.take(MAX_CHAINED).take_while(fits).count()
}

pub(in crate::runtime) fn qos(hints: Hints) -> uapi::Qos {
    uapi::Qos {
        gops: hints.giga_operations,
        fps: hints.runs_per_second,
        latency: hints.latency_ms,
        priority: hints.priority.map_or(0, |priority| match priority {
            Priority::Realtime => uapi::PRIORITY_REALTIME,
            Priority::High => uapi::PRIORITY_HIGH,
            Priority::Normal => uapi::PRIORITY_NORMAL,
            Priority::Low => uapi::PRIORITY_LOW,
        }),
        ..Default::default()
    }
}
