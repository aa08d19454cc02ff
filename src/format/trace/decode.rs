//! One unit's frames, as the cycles in which each of its events held.

use std::collections::BTreeMap;
use std::ops::Range;

use super::frames::{Frame, Mode};
use crate::arch::TRACE_SLOTS;

#[derive(Debug, Default)]
pub(crate) struct Recording {
    /// By slot, in order. The first cycle after the unit's start is 1.
    pub spans: [Vec<Range<u64>>; TRACE_SLOTS],
    /// How often the event of a slot happened at an address, if the unit recorded those.
    pub samples: BTreeMap<(usize, u16), u64>,
    /// The cycle of its last frame.
    pub cycles: u64,
    /// More than one if it ran again, or lost events because it could not send them in time.
    pub starts: u64,
    /// Why the rest was not read.
    pub unread: Option<String>,
}

impl Recording {
    /// `None` if it has more spans than `room`, from which they are taken.
    pub(super) fn decode(bytes: &[u8], room: &mut usize) -> Option<Self> {
        let mut recording = Self::default();
        let (mut rest, mut mode, mut last) = (bytes, Mode::Time, Frame::Padding);
        while let [first, ..] = rest {
            let Some((frame, length)) = Frame::read(rest, mode) else {
                let place = bytes.len() - rest.len();
                recording.unread = Some(format!("its byte {place}, {first:#04x}, begins no frame"));
                break;
            };
            // A full buffer may end within a frame.
            let Some(after) = rest.get(length..) else {
                break;
            };
            rest = after;
            match frame {
                Frame::Start(Mode::Execution) => {
                    recording.unread = Some("it is in the mode `Execution`".into());
                    break;
                }
                Frame::Start(new) => {
                    recording.starts += 1;
                    (mode, last) = (new, Frame::Padding);
                }
                Frame::Padding => {}
                Frame::Repeat(count) => recording.add(last, count.into(), room)?,
                Frame::Events { .. } | Frame::Sample { .. } => {
                    last = frame;
                    recording.add(frame, 1, room)?;
                }
            }
        }
        Some(recording)
    }

    fn add(&mut self, frame: Frame, count: u64, room: &mut usize) -> Option<()> {
        let each = |slots: u8| (0..TRACE_SLOTS).filter(move |slot| (slots >> slot) & 1 == 1);
        match frame {
            _ if count == 0 => {}
            Frame::Sample { slots, address } => {
                each(slots).for_each(|it| *self.samples.entry((it, address)).or_default() += count);
            }
            Frame::Events { slots, delay } => {
                let (first, period) = (self.cycles + 1 + u64::from(delay), 1 + u64::from(delay));
                let (pulses, width) = if delay == 0 { (1, count) } else { (count, 1) };
                for slot in each(slots) {
                    for start in (0..pulses).map(|pulse| first + pulse * period) {
                        match self.spans[slot].last_mut() {
                            Some(span) if span.end == start => span.end += width,
                            _ => {
                                *room = room.checked_sub(1)?;
                                self.spans[slot].push(start..start + width);
                            }
                        }
                    }
                }
                self.cycles += count * period;
            }
            _ => {}
        }
        Some(())
    }
}
