//! The part of a program that its runs keep alive.

use std::sync::{Arc, Mutex};

use super::backend::{Backend, Image, LoadedCode};
use super::report::Timings;
use super::scratchpad::Scratchpad;
use super::signature::{Signature, SignatureSources};
use super::storage::{Region, Storage};
use crate::arch::{Direction, Footprint, Target};
use crate::artifact::Artifact;
use crate::diagnostic::Result;
use crate::format::ControlCode;

/// What a program shares with its variants.
#[derive(Debug)]
pub(super) struct LoadedImage {
    pub artifact: Artifact,
    pub image: Box<dyn Image>,
    pub backend: Arc<dyn Backend>,
    pub session: u64,
    /// Whether the caller gave `trust_control_code`.
    pub trusted: bool,
}

#[derive(Debug)]
pub(super) struct LoadedProgram {
    pub source: Arc<LoadedImage>,
    pub control_code: Option<ControlCode>,
    /// Whether that is the artifact's own, and not a variant's.
    pub original: bool,
    pub code: LoadedCode,
    pub signature: Signature,
    /// Only on an NPU, whose transfers can outlast a run.
    pub footprint: Option<Footprint>,
    pub timings: Mutex<Timings>,
}

impl LoadedProgram {
    pub fn new(
        source: Arc<LoadedImage>,
        control_code: Option<ControlCode>,
        original: bool,
    ) -> Result<Arc<Self>> {
        let is_npu = source.backend.target() == Target::Npu;
        // The simulator runs the design's sequence in place of its own control code.
        let executed = control_code.as_ref().filter(|_| is_npu || !original);
        let mut footprint = executed.map(ControlCode::footprint);
        let code = source.image.load_code(executed.zip(footprint.as_ref()))?;
        if let Some((footprint, index)) = footprint.as_mut().zip(source.image.packet_buffer()) {
            footprint.forget(index);
        }
        let scratchpad = match executed.zip(footprint.as_ref()).filter(|_| is_npu) {
            Some((code, footprint)) => Scratchpad::of(&source.artifact, code, footprint)?,
            None => None,
        };
        // The simulator has no control packets and no scratchpad, but checks each transfer as it runs.
        let is_for_elf = executed.is_some_and(ControlCode::needs_full_elf);
        let sources = SignatureSources {
            declared: source.artifact.parameters(),
            footprint: footprint.as_ref().filter(|_| is_npu || !is_for_elf),
            slots: source.image.slots(),
            scratchpad,
            original,
            trusted: source.trusted,
        };
        let scratch = |bytes: usize| {
            let memory = source.backend.allocate(bytes.max(1))?;
            Ok(Region {
                storage: Storage::new(memory, source.session, bytes),
                bytes: 0..bytes,
                direction: Direction::Out,
            })
        };
        Ok(Arc::new(Self {
            signature: Signature::new(source.session, sources, scratch)?,
            source,
            control_code,
            original,
            code,
            footprint: footprint.filter(|_| is_npu),
            timings: Mutex::default(),
        }))
    }
}
