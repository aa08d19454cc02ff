//! A tile's control port, through which packets on a stream write and read its registers.

use super::array::{ControlPort, Machine};
use super::cores::Cores;
use super::events::Observer;
use super::memory::Memories;
use super::scheduler::{Attempt, Wait};
use crate::arch::{Memory, Packet, Position, Register, WORD_BYTES};
use crate::diagnostic::{Error, ErrorKind, Result};

const WRITE: u32 = 0;
const READ: u32 = 1;

impl<O: Observer> Machine<O> {
    /// A packet is the stream's header, a word that says what to do where, and a write's data.
    pub(super) fn run_control_port<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
        index: usize,
    ) -> Result<Wait> {
        let port @ ControlPort { sink, span, .. } = self.control_ports[index];
        while let Some(&order) = self.streams.sinks[sink].inbox.get(1) {
            if !M::HAS_DATA {
                let error = Error::new(
                    ErrorKind::Unsupported,
                    "what these control packets do depends on their data",
                );
                return Err(error
                    .label(self.config.place(span), "")
                    .help("`npu-build run --backend sim` runs them"));
            }
            let inbox = &self.streams.sinks[sink].inbox;
            if [inbox[0], order].iter().any(|it| it.count_ones() % 2 == 0) {
                let error = Error::new(
                    ErrorKind::Run,
                    format!(
                        "a control packet's header has even parity: {:#010x} {order:#010x}",
                        inbox[0]
                    ),
                );
                return Err(error
                    .label(self.config.place(span), "")
                    .help("set bit 31 of a header so that it has an odd number of ones"));
            }
            self.packet_decoder.span = span;
            let position = self.config.tiles[port.tile].position;
            let position = position.ok_or_else(|| {
                self.config
                    .unsupported(span, "a control packet for an unplaced tile")
            })?;
            let count = (order >> 20 & 3) as usize + 1;
            let addresses = (order & 0xf_fffc..)
                .step_by(WORD_BYTES)
                .take(count)
                .map(|it| position.address(it));
            let length = match order >> 22 & 3 {
                WRITE if inbox.len() < 2 + count => break,
                WRITE => {
                    let data: Vec<_> = inbox.range(2..).copied().zip(addresses).collect();
                    data.into_iter().try_for_each(|(value, address)| {
                        self.write(cores, memories, address, value)
                    })?;
                    2 + count
                }
                READ => {
                    let data = addresses
                        .map(|it| self.read(memories, it))
                        .collect::<Result<Vec<_>>>()?;
                    if let Err(wait) = self.reply(port, position, (order >> 24 & 0x1f) as u8, &data)
                    {
                        return Ok(wait);
                    }
                    2
                }
                _ => {
                    return Err(self.config.unsupported(
                        span,
                        "a control packet that is neither a plain write nor a read",
                    ));
                }
            };
            self.streams.sinks[sink].inbox.drain(..length);
            self.streams.wake_writers(sink, &mut self.scheduler);
        }
        Ok(Wait::Data(Some(sink)))
    }

    /// Writes a register, as the sequence would.
    fn write<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
        address: u32,
        value: u32,
    ) -> Result<()> {
        self.packet_decoder.write(address, Some(value), u32::MAX)?;
        for (action, span) in std::mem::take(&mut self.packet_decoder.actions.list) {
            let what = "a control packet for a full queue, or for a descriptor that is in use,";
            (self.act(cores, memories, &action, span)?)
                .map_err(|_| self.config.unsupported(span, what))?;
        }
        Ok(())
    }

    fn read(&self, memories: &mut impl Memories, address: u32) -> Result<u32> {
        let decoder = &self.packet_decoder;
        match Register::at(address) {
            (position, Register::Memory(byte)) => {
                let (buffer, byte) = decoder.buffer_at(position, byte.into())?;
                let bytes = memories.bytes(Memory::Tile(buffer)).unwrap_or_default();
                let word = bytes.iter().skip(byte as usize).take(WORD_BYTES);
                Ok(word.rfold(0, |word, &byte| word << 8 | u32::from(byte)))
            }
            (position, Register::Lock(id)) => {
                let lock = decoder.lock_numbered(decoder.tile(position)?, id)?;
                Ok(self.locks.value(lock) as u32)
            }
            _ => Err(decoder.unsupported(format!(
                "a control packet that reads register {:#x}",
                address & 0xf_ffff
            ))),
        }
    }

    fn reply(&mut self, port: ControlPort, position: Position, id: u8, data: &[u32]) -> Attempt {
        let source = port.source.ok_or(Wait::Route(None))?;
        let header = Packet { id, kind: 0 }.header(Some(position));
        self.streams
            .send_header(source, header, &mut self.scheduler)?;
        for sink in self.streams.receivers(source).to_vec() {
            self.streams
                .post(sink, data.iter().copied(), &mut self.scheduler);
        }
        self.streams.end_packet(source, &mut self.scheduler);
        Ok(())
    }
}
