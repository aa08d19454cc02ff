//! How the versions of the driver differ.

/// The driver's major and minor version. Linux 6.14 has 0.0, and AMD's legacy driver says 1.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DriverVersion(pub i32, pub i32);

impl DriverVersion {
    const LEGACY: Self = Self(1, 0);

    /// Whether closing any copy of the descriptor destroys its contexts.
    pub fn destroys_contexts_on_close(self) -> bool {
        self < Self(0, 6)
    }

    pub fn can_grow_heap(self) -> bool {
        self > Self(0, 0)
    }

    /// Whether it is known to put a single command into a list. Its option for that is readable only
    /// by root.
    pub fn lists_every_command(self) -> bool {
        (Self(0, 7)..Self::LEGACY).contains(&self)
    }

    /// Whether a failed chain may get four bits of the firmware's status as its state, which can
    /// spell success.
    pub fn may_garble_chain_state(self) -> bool {
        !(Self(0, 10)..Self::LEGACY).contains(&self)
    }

    /// Whether it ever gives a hung command the state `TIMEOUT`.
    pub fn may_report_timeouts(self) -> bool {
        self >= Self(0, 6)
    }

    /// Whether it may leave a hung command in the state `NEW`.
    pub fn may_leave_hangs_new(self) -> bool {
        self < Self(0, 7)
    }

    /// Whether it may leave the limit on contexts to the firmware, whose refusals all look alike.
    pub fn may_not_count_contexts(self) -> bool {
        self < Self(0, 10)
    }

    /// What decides how long a run may take.
    pub fn time_limit(self) -> &'static str {
        match self {
            _ if self >= Self::LEGACY => "amdxdna's option `timeout_in_sec` sets the limit",
            _ if self >= Self(0, 10) => "amdxdna's option `tdr_timeout_ms` sets the limit",
            _ => "this version of amdxdna has a fixed limit of 60 s",
        }
    }
}

impl std::fmt::Display for DriverVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
