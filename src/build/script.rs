//! Designs whose scripts have run already.

use std::sync::Arc;

use super::design::Origin;
use super::{Design, Toolchain, is_script};
use crate::diagnostic::Result;
use crate::tools::ScriptDesign;

impl Toolchain {
    /// Runs the design's script, if it has one, up to its first design. Builds and checks of the
    /// result do not run it again.
    pub(crate) fn run_script(&self, design: &Design) -> Result<Design> {
        let mut design = design.clone();
        if let Some(script) = design.path().filter(|it| is_script(it)) {
            let (arguments, device) = (&design.script_arguments, design.selection.device);
            let printed = self.tools(&design).run_script(script, arguments, device)?;
            design.printed = Some(Arc::new(printed));
        }
        Ok(design)
    }

    /// A design that a running script has described, with the options of `script` if it is given.
    pub(crate) fn launched_design(
        &self,
        described: &ScriptDesign,
        script: Option<&Design>,
    ) -> Result<Design> {
        let unnamed = Design::from_file("design".into());
        let base = script.unwrap_or(&unnamed);
        let name = described.name.as_ref().unwrap_or(&base.name);
        let printed = self.tools(base).described(name, described)?;
        let text = || Origin::Text(Arc::clone(&printed.mlir));
        Ok(Design {
            name: name.clone(),
            origin: script.map_or_else(text, |it| it.origin.clone()),
            // Those that the user gave are for the first design.
            parameter_names: Vec::new(),
            printed: Some(Arc::new(printed)),
            ..base.clone()
        })
    }
}

impl Design {
    /// Whether [`Toolchain::run_script`] has stopped its script on the way to a launch.
    pub(crate) fn is_launched_by_script(&self) -> bool {
        self.printed.as_ref().is_some_and(|it| it.launches)
    }
}
