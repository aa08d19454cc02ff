//! What the machine runs on when kernels are skipped: whatever they or a DMA may write is unknown.

use crate::arch::Memory;
use crate::design::ir::Value;
use crate::design::{Call, Executor, KernelStep, Layout};
use crate::diagnostic::Diagnostic;
use crate::machine::{Memories, Snapshot};

#[derive(Clone, Debug, Hash)]
enum Contents {
    /// All zero; most buffers are never looked at.
    Untouched,
    Known(Vec<u8>),
    Unknown,
}

#[derive(Debug)]
pub(super) struct CheckExecutor<'a> {
    layout: &'a Layout,
    buffers: Vec<Contents>,
}

impl<'a> CheckExecutor<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            buffers: vec![Contents::Untouched; layout.buffers.len()],
        }
    }
}

impl Memories for CheckExecutor<'_> {
    const HAS_DATA: bool = false;

    fn bytes(&mut self, memory: Memory) -> Option<&mut [u8]> {
        let Memory::Tile(index) = memory else {
            return None;
        };
        let contents = &mut self.buffers[index as usize];
        if let Contents::Untouched = contents {
            *contents =
                Contents::Known(vec![0; self.layout.buffers[index as usize].bytes as usize]);
        }
        match contents {
            Contents::Known(bytes) => Some(bytes),
            _ => None,
        }
    }

    fn forget(&mut self, memory: Memory) {
        if let Memory::Tile(index) = memory {
            self.buffers[index as usize] = Contents::Unknown;
        }
    }

    fn snapshot(&self, snapshot: &mut Snapshot) {
        snapshot.exact(&self.buffers);
    }
}

impl Executor for CheckExecutor<'_> {
    fn call(&mut self, call: Call<'_>) -> Result<KernelStep, Box<Diagnostic>> {
        for argument in call.arguments {
            if let Value::Address(memory, _) = *argument {
                self.forget(memory);
            }
        }
        Ok(KernelStep::Returned(Value::Unknown))
    }

    fn resume(&mut self, _: usize, _: &[u8]) -> Result<KernelStep, Box<Diagnostic>> {
        unreachable!("a kernel that is skipped never waits")
    }
}
