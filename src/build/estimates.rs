//! Gives each core the kernels that it links, to estimate what they need of its memories.

use super::plan::{Member, Plan, Planner};
use crate::check::estimates::{self, Contents, Estimate, Linked};
use crate::design::{CoreOutline, Model, Reading};
use crate::diagnostic::Diagnostic;
use crate::tools::host::is_foreign;

/// `objects` are the kernels as the host compiled them.
pub(super) fn findings(
    reading: &Reading,
    planner: Planner<'_>,
    plan: &Plan,
    objects: &[&[u8]],
) -> Vec<Diagnostic> {
    let Ok(model) = &reading.model else {
        return Vec::new();
    };
    let estimates = of_each_core(model, planner, plan, objects);
    estimates::findings(&reading.outline, model, &estimates)
}

fn of_each_core(
    model: &Model,
    planner: Planner<'_>,
    plan: &Plan,
    objects: &[&[u8]],
) -> Vec<Estimate> {
    let contents: Vec<_> = (objects.iter().map(|it| Contents::of(it, is_foreign))).collect();
    let linked = |core: &CoreOutline| {
        let members: Vec<&Member> = core.links.iter().flat_map(|&it| &plan.links[it]).collect();
        let entry = |&function: &usize| {
            let symbol = &planner.outline.functions[function].symbol;
            let definer = planner.definer(plan, &core.links, symbol)?;
            let index = members.iter().position(|&it| it == definer)?;
            Some((index, definer.source_name(symbol)))
        };
        Linked {
            objects: members.iter().map(|it| &contents[it.kernel]).collect(),
            entries: core.calls.iter().filter_map(entry).collect(),
        }
    };
    let cores = model.cores.iter().zip(&planner.outline.cores);
    (cores.map(|(core, outline)| Estimate::of(core, &linked(outline)))).collect()
}

#[cfg(feature = "cli")]
impl super::Toolchain {
    /// For each core of `model`, which is the reading's. It compiles the kernels for the host.
    pub(crate) fn estimate(
        &self,
        design: &super::Design,
        inputs: &super::Inputs,
        reading: &Reading,
        model: &Model,
    ) -> crate::Result<Vec<Estimate>> {
        use super::context::{Context, Log};
        use super::host_objects::compile_quietly;
        use super::plan::Symbols;

        let (tools, log) = (&self.tools(design), &Log::new(self, design, &inputs.source));
        let context = Context::outside_a_build(inputs, reading, tools, log);
        let compiler = context.host_compiler()?;
        let objects = (context.jobs()).map(context.kernels, |kernel| {
            let _slot = context.jobs().take(1);
            compile_quietly(&context, &compiler, kernel)
        })?;
        let symbols: Vec<_> = objects.iter().map(|it| Symbols::of(it)).collect();
        let planner = context.planner(context.kernels, &symbols);
        let objects: Vec<_> = objects.iter().map(|it| &**it).collect();
        Ok(of_each_core(model, planner, &planner.plan()?, &objects))
    }
}
