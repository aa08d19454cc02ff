//! A hardware trace in the design's own names: its summary, and its timeline.

mod legend;
mod report;
mod timeline;

pub(super) use legend::Legend;
pub(super) use report::TraceReport;
pub(super) use timeline::refuse_picture;
