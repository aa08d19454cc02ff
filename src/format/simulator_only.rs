//! What `npu-build exec` writes in place of a PDI and of control code, when AMD's tools are missing.

use crate::diagnostic::{Error, ErrorKind};
#[cfg(feature = "cli")]
use crate::{ControlCode, Device, Instruction, os::Digest};

/// How such a PDI begins. Its design follows.
pub(crate) const PDI_TAG: &[u8] =
    b"Not for an NPU: `npu-build exec` wrote this for its simulator.\n";
/// The width of an xclbin with such a PDI. No NPU has as many, so a real driver refuses it.
pub(crate) const COLUMNS: usize = 255;

const CODE_TAG: &[u8; 8] = b"sim only";
/// After the header, the opcode and the size.
const CODE_TAG_OFFSET: usize = 24;

/// Control code that says only "run the sequence with this digest".
#[cfg(feature = "cli")]
pub(crate) fn code_naming(device: Device, sequence: Digest) -> Vec<u8> {
    /// No firmware has this instruction.
    const OPCODE: u32 = 0xff;
    let payload = [CODE_TAG, sequence.as_ref()].concat();
    let mut words = vec![OPCODE, 8 + payload.len() as u32];
    words.extend(
        payload
            .as_chunks()
            .0
            .iter()
            .map(|&it| u32::from_le_bytes(it)),
    );
    let mut code = ControlCode::new(device);
    code.push(Instruction::Other { words });
    code.to_bytes()
}

/// Whether [`code_naming`] made these bytes, though they may have been changed since.
pub(crate) fn is_code(bytes: &[u8]) -> bool {
    (bytes.get(CODE_TAG_OFFSET..)).is_some_and(|it| it.starts_with(CODE_TAG))
}

/// The error for such an xclbin anywhere but on the virtual NPU.
pub(crate) fn refusal(subject: &str) -> Error {
    let message = format!("{subject} is for the simulator only");
    Error::new(ErrorKind::Invalid, message)
        .note("`npu-build exec` wrote it, and had no Peano or no aiecc")
        .help("for an NPU, delete it and build it again with both")
        .help("`npu-build exec -- npu-build run --backend npu ...` runs it as it is")
}
