//! Packs aiecc's PDI into an xclbin, as aiecc would with XRT's `xclbinutil`.

use std::path::Path;
use std::sync::Arc;

use super::flags::AieccFlags;
use crate::arch::MAX_HOST_BUFFERS;
use crate::design::{self, Reading, Selection};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, Instruction, NewKernel, Packer, parse_integer, simulator_only};

/// With fewer, a command is too short for the firmware to take in a chain.
const MIN_HOST_BUFFERS: usize = 5;

/// `code` is missing for a device with no sequence, or in a format that is not known.
pub(super) fn pack(
    reading: &Reading,
    flags: &AieccFlags,
    pdi: &[u8],
    code: Option<&ControlCode>,
) -> Result<Vec<u8>> {
    let (columns, array_columns) = match (reading.device(), code) {
        (Ok(device), _) => (device.columns(), device.generation().device().columns()),
        (Err(_), Some(code)) => (code.columns(), code.columns()),
        (Err(unknown), None) => return Err(unknown),
    };
    let columns = match pdi.starts_with(simulator_only::PDI_TAG) {
        true => simulator_only::COLUMNS,
        false => columns,
    };
    let words = flags.expanded()?;
    let value = |name| design::flag_value(&words, name).filter(|it| !it.is_empty());
    let kernel = NewKernel {
        name: value("xclbin-kernel-name").unwrap_or(NewKernel::DEFAULT_NAME),
        instance: value("xclbin-instance-name").unwrap_or(NewKernel::DEFAULT_INSTANCE),
        id: value("xclbin-kernel-id").map_or(Ok(NewKernel::FIRST_ID), kernel_id)?,
        buffers: host_buffers(reading, code)?,
        pdi,
        columns,
    };
    let packer = match value("xclbin-input").map(Path::new) {
        Some(path) => Packer::extending(&format!("`{}`", path.display()), &crate::os::read(path)?)?,
        None => Packer::new(columns, array_columns),
    };
    packer.pack(&kernel)
}

fn kernel_id(text: &str) -> Result<u64> {
    let id = parse_integer(text).and_then(|it| it.try_into().ok());
    id.ok_or_else(|| {
        let message = format!("`--xclbin-kernel-id` takes a number such as 0x902, not `{text}`");
        Error::new(ErrorKind::Usage, message)
    })
}

/// One for each argument of the sequence, and for any further buffer that its code patches in.
fn host_buffers(reading: &Reading, code: Option<&ControlCode>) -> Result<usize> {
    let declared = match reading.outline.sequence {
        Some(_) => reading.parameters.as_ref().map(Vec::len),
        None => siblings_arguments(reading),
    };
    let instructions = code.into_iter().flat_map(ControlCode::instructions);
    let patched = instructions.filter_map(|instruction| match instruction {
        Instruction::Patch { buffer, .. } => Some(buffer as usize + 1),
        _ => None,
    });
    let count = patched.chain(declared).fold(MIN_HOST_BUFFERS, usize::max);
    if count > MAX_HOST_BUFFERS {
        let message = format!(
            "the sequence takes {count} buffers, and an xclbin's kernel at most {MAX_HOST_BUFFERS}"
        );
        return Err(Error::new(ErrorKind::Design, message).help("join some of them into one"));
    }
    Ok(count)
}

/// A device with no sequence is run with that of another, and perhaps a buffer of control packets.
fn siblings_arguments(reading: &Reading) -> Option<usize> {
    let mut devices = reading.outline.devices.iter();
    let selection = Selection {
        device_symbol: Some(devices.find(|it| !it.sequences.is_empty())?.symbol.clone()),
        ..Selection::default()
    };
    let sibling = design::read(Arc::clone(&reading.source), &selection).ok()?;
    let takes_packets = reading.source.text().contains("@ctrlpkt");
    Some(sibling.parameters?.len() + usize::from(takes_packets))
}
