//! A build that only lists its commands.

use super::{Design, Event, Toolchain};
use crate::arch::Target;
use crate::diagnostic::Result;
use crate::os::Runner;

impl Toolchain {
    /// The commands that would build `design` for an NPU, were nothing cached.
    pub(crate) fn dry_run(&self, design: &Design) -> Result<Vec<String>> {
        let observer = self.observer.clone();
        let quiet = self.clone().no_cache().observe(move |event| {
            if let Event::Finding(_) = event {
                observer.send(event);
            }
        });
        Runner::record(|recorder| {
            let tools = quiet.tools_with(design, recorder);
            quiet.run_pipeline(&design.clone().no_check(), Target::Npu, &tools)?;
            Ok(())
        })
    }
}
