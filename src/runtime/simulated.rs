//! The simulator as a back end.

use super::Session;

impl Session {
    /// A session on the CPU simulator.
    pub fn simulator() -> Self {
        todo!()
    }
}
