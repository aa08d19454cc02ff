//! What the driver says of the device and of itself.

use bytemuck::{bytes_of, cast_slice};
use nix::errno::Errno;

use super::call::Memory;
use super::{CORE_ROWS, VirtualNpu, require};
use crate::arch::{ROWS, TileKind};
use crate::os::locked;
use crate::runtime::uapi;

pub(super) const FIRMWARE: [u32; 4] = [0; 4];

const INFO_ARRAY_VERSION: u32 = 2;
const ARRAY_VERSION: [u32; 2] = [1, 1];
const ARRAY_CONTEXTS: u32 = 0;
const CONTEXT_ELEMENT_BYTES: usize = 144;

/// That of Linux 7.3, whose rules this driver follows.
pub(super) fn version(it: &mut uapi::Version, memory: &mut Memory) -> nix::Result<()> {
    const NAME: &[u8] = b"amdxdna_accel_driver";
    memory.output(it.name, it.name_len as usize, NAME);
    (it.version_major, it.version_minor, it.version_patchlevel) = (0, 10, 0);
    (it.name_len, it.date_len, it.desc_len) = (NAME.len() as u64, 0, 0);
    Ok(())
}

impl VirtualNpu {
    /// Those of all processes.
    pub(super) fn live_contexts(&self) -> Vec<uapi::ContextEntry> {
        let contexts = locked(&self.contexts);
        contexts
            .iter()
            .filter_map(|it| Some(*locked(&*it.upgrade()?)))
            .collect()
    }

    pub(super) fn info(&self, it: &mut uapi::GetInfo, memory: &mut Memory) -> nix::Result<()> {
        let (model, contexts) = (self.model, self.live_contexts());
        let reply: Vec<u8> = match it.param {
            uapi::INFO_ARRAY => bytes_of(&self.array()).into(),
            INFO_ARRAY_VERSION => bytes_of(&ARRAY_VERSION).into(),
            uapi::INFO_CLOCKS => bytes_of(&uapi::Clocks {
                mp_npu_clock: clock("MP-NPU Clock", model.megahertz[0]),
                h_clock: clock("H Clock", model.megahertz[1]),
            })
            .into(),
            uapi::INFO_CONTEXTS => cast_slice(&contexts).into(),
            uapi::INFO_FIRMWARE => bytes_of(&FIRMWARE).into(),
            uapi::INFO_POWER_MODE => bytes_of(&uapi::Power::default()).into(),
            uapi::INFO_RESOURCES => bytes_of(&uapi::Resources {
                npu_clk_max: model.megahertz[1].into(),
                npu_task_max: self.generation.contexts() as u64,
                npu_task_curr: contexts.len() as u64,
                ..Default::default()
            })
            .into(),
            _ => return Err(Errno::EOPNOTSUPP),
        };
        let written = memory.output(it.buffer, it.buffer_size as usize, &reply);
        if it.param == uapi::INFO_CONTEXTS {
            require(written == reply.len())?;
            it.buffer_size -= written as u32;
        }
        Ok(())
    }

    pub(super) fn list(&self, it: &mut uapi::GetArray, memory: &mut Memory) -> nix::Result<()> {
        require(it.pad == 0 && it.element_size > 0 && it.num_element > 0)?;
        let (size, mut elements): (_, Vec<Vec<u8>>) = match it.param {
            ARRAY_CONTEXTS => {
                let contexts = self.live_contexts().into_iter();
                (
                    CONTEXT_ELEMENT_BYTES,
                    contexts.map(|it| bytes_of(&it).into()).collect(),
                )
            }
            // There has been none: the simulator reports its faults itself.
            uapi::ARRAY_LAST_FAULT => (size_of::<uapi::Fault>(), vec![Vec::new()]),
            _ => return Err(Errno::EOPNOTSUPP),
        };
        let size = size.min(it.element_size as usize);
        elements.truncate(it.num_element as usize);
        elements.iter_mut().for_each(|it| it.resize(size, 0));
        memory.output(it.buffer, usize::MAX, &elements.concat());
        (it.element_size, it.num_element) = (size as u32, elements.len() as u32);
        Ok(())
    }

    fn array(&self) -> uapi::Array {
        let tiles = |kind: TileKind, row_start, row_count| uapi::Tiles {
            row_count,
            row_start,
            dma_channel_count: kind.limits().channels as u16,
            lock_count: kind.limits().locks as u16,
            ..Default::default()
        };
        uapi::Array {
            col_size: 0,
            cols: self.model.columns,
            rows: ROWS.into(),
            version: ARRAY_VERSION,
            core: tiles(TileKind::Core, 2, CORE_ROWS as u16),
            mem: tiles(TileKind::Memory, 1, 1),
            shim: tiles(TileKind::Shim, 0, 1),
        }
    }
}

fn clock(name: &str, freq_mhz: u32) -> uapi::Clock {
    let mut clock = uapi::Clock {
        freq_mhz,
        ..Default::default()
    };
    clock.name[..name.len()].copy_from_slice(name.as_bytes());
    clock
}
