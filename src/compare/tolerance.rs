//! How far an output may be from its reference.

/// How far an output may be from what is expected.
///
/// By default, integers must be equal, and a float may be one step of its type away. A NaN matches
/// any NaN. Steps and margins are for floats, and if both are given, either is enough. A limit on
/// [`relative_l2`](Self::relative_l2) or [`cosine`](Self::cosine) judges floats or integers as a
/// whole, and single elements then count only if they have a limit too.
///
/// ```
/// use npu_build::Tolerance;
///
/// let comparison = Tolerance::default().rtol(0.01).compare(&[1.0_f32, 2.01], &[1.0, 2.0]);
/// assert!(comparison.passed(), "{comparison}");
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Tolerance {
    pub(crate) ulps: Option<u64>,
    pub(crate) atol: Option<f64>,
    pub(crate) rtol: Option<f64>,
    pub(crate) relative_l2: Option<f64>,
    pub(crate) cosine: Option<f64>,
}

impl Tolerance {
    /// Accepts a float that is at most this many steps of its type away.
    pub fn ulps(mut self, ulps: u64) -> Self {
        self.ulps = Some(ulps);
        self
    }

    /// Accepts a float within the margin `atol + rtol * |expected|`.
    pub fn atol(mut self, atol: f64) -> Self {
        self.atol = Some(atol);
        self
    }

    /// Sets the relative part of that margin.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.rtol = Some(rtol);
        self
    }

    /// Requires that the norm of the errors is at most this share of the reference's norm.
    pub fn relative_l2(mut self, most: f64) -> Self {
        self.relative_l2 = Some(most);
        self
    }

    /// Requires at least this cosine between the output and the reference.
    pub fn cosine(mut self, least: f64) -> Self {
        self.cosine = Some(least);
        self
    }

    pub(super) fn limits_elements(self) -> bool {
        self.ulps.is_some() || self.has_margin()
    }

    pub(super) fn limits_whole(self) -> bool {
        self.relative_l2.or(self.cosine).is_some()
    }

    pub(super) fn has_margin(self) -> bool {
        self.atol.or(self.rtol).is_some()
    }

    pub(super) fn margin(self, expected: f64) -> f64 {
        self.atol.unwrap_or(0.0) + self.rtol.unwrap_or(0.0) * expected.abs()
    }

    pub(super) fn accepts(self, ulps: u64, error: f64, expected: f64) -> bool {
        let by_default = !self.has_margin();
        ulps <= self.ulps.unwrap_or(by_default.into()) || error.abs() <= self.margin(expected)
    }
}
