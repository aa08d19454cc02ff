//! What `inspect` says of a saved trace buffer.

use std::path::Path;

use super::options::{Found, InspectOptions, ReadDesign};
use crate::format::{Capture, Kind};
use crate::ops::output_files::FileGuard;
use crate::ops::trace::{Legend, TraceReport, refuse_picture};
use crate::{ControlCode, Design, Diagnostic, Error, ErrorKind, Result, Toolchain};

pub(super) fn describe(name: &str, words: &[u32], options: &InspectOptions) -> Result<TraceReport> {
    let guard = FileGuard::default();
    (options.file.iter().chain(&options.traced_design)).for_each(|it| guard.protect(it));
    let legend = (options.traced_design.as_ref()).map(|it| legend(it, options, &guard));
    let legend = legend.transpose()?.unwrap_or_default();
    let mut report = TraceReport::new(Capture::decode(name, words)?, &legend);
    if legend.units.is_empty() {
        let note = Diagnostic::new_note("a trace does not say which event each slot holds")
            .help("add `--design FILE` with its design, control code or build record, to see names and calls");
        report.diagnostics.push(note);
    }
    if let Some(timeline) = &options.timeline {
        refuse_picture(timeline)?;
        let destination = guard.claim(timeline)?;
        if guard.has_claimed_stdout() {
            let message = "the summary and the timeline cannot both go to stdout";
            return Err(Error::new(ErrorKind::Usage, message).help("save the timeline to a file"));
        }
        destination.write(|out| report.write_timeline(out, None))?;
    }
    Ok(report)
}

fn legend(path: &Path, options: &InspectOptions, guard: &FileGuard) -> Result<Legend> {
    let of_design = |design| {
        let toolchain = guard.watch(&Toolchain::from_env());
        let read = ReadDesign::new(design, &options.design, &toolchain)?;
        Legend::of_model(read.modelled().model.as_ref().map_err(Error::duplicate)?)
    };
    let legend = match Found::at(Some(path))? {
        Found::Design(design) => of_design(*design)?,
        Found::Artifact(artifact) => {
            let code = artifact.instructions().map(ControlCode::parse);
            Legend::of_artifact(&artifact, code.transpose()?.as_ref())
        }
        Found::File(name, bytes) => match Kind::of(&bytes) {
            Kind::Text | Kind::Unknown => of_design(Design::open(path)?)?,
            Kind::Xclbin | Kind::Pdi => {
                let message = format!("{name} does not say what is traced");
                return Err(
                    Error::new(ErrorKind::Usage, message).help("name its instructions instead")
                );
            }
            _ => Legend::of_code(&ControlCode::parse_named(&name, &bytes)?),
        },
    };
    if legend.units.is_empty() {
        let message = format!("`{}` sets up no trace", path.display());
        return Err(Error::new(ErrorKind::Usage, message)
            .help("name the design as it was built to make this trace, with the same arguments"));
    }
    Ok(legend)
}
