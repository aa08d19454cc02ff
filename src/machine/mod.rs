//! The array, at the level of locks, buffer descriptors and streams.

mod substrate;

use std::time::Instant;

pub(crate) use substrate::*;

use crate::design::Model;
use crate::diagnostic::{Diagnostic, Result};

/// A design with its FIFOs lowered to buffers, locks, descriptors and streams.
#[derive(Debug)]
pub(crate) struct Layout {
    pub buffers: Vec<TileBuffer>,
}

#[derive(Debug)]
pub(crate) struct TileBuffer {
    /// For messages, such as ``object 1 of FIFO @in``.
    pub name: String,
    /// At most 512 KiB.
    pub bytes: u64,
    pub span: crate::diagnostic::Span,
}

impl Layout {
    pub fn lower(model: &Model) -> Result<Self> {
        todo!("{model:?}")
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// Tries another legal order than the usual one.
    pub schedule_seed: Option<u64>,
    /// Keeps a timeline.
    pub record: bool,
}

/// One run of the sequence.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Launch<'a> {
    /// The bits of the scalar arguments, in order.
    pub scalars: &'a [u64],
    /// Compiled control code to execute in place of the sequence.
    pub control_code: Option<&'a [u8]>,
    pub deadline: Option<Instant>,
}

/// A loaded design. Its state lasts from launch to launch.
#[derive(Debug)]
pub(crate) struct Machine<'a> {
    model: &'a Model,
    layout: &'a Layout,
}

impl<'a> Machine<'a> {
    /// The substrate's tile buffers must start zeroed. The first launch writes initial values.
    pub fn new(model: &'a Model, layout: &'a Layout, options: Options) -> Self {
        todo!("{model:?} {layout:?} {options:?}")
    }

    /// Runs the sequence to its end, and returns the warnings. After an error, such as the report of
    /// a deadlock, the machine is of no further use.
    pub fn launch(
        &mut self,
        substrate: &mut impl Substrate,
        launch: Launch<'_>,
    ) -> Result<Vec<Diagnostic>> {
        todo!("{:?} {launch:?}", substrate.bytes(Memory::Host(0)))
    }

    /// What was recorded so far, in the Chrome JSON format that Perfetto opens.
    pub fn timeline(&self) -> String {
        todo!()
    }
}
