//! A hardware trace: the packets that the array's trace units send to a buffer of the host.
//!
//! A packet is a header and seven words. The words of one unit's packets, each read from its top
//! byte down, form that unit's *frames*.

#[cfg(feature = "cli")]
mod capture;
#[cfg(feature = "cli")]
mod decode;
mod encode;
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
mod frames;
#[cfg(feature = "cli")]
mod saved;

#[cfg(feature = "cli")]
pub(crate) use capture::{Capture, UnitTrace};
pub(crate) use encode::trace_payloads;
#[cfg(feature = "cli")]
pub(crate) use saved::{saved_words, words_from_trace_on};
