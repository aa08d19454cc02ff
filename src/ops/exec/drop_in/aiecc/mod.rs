//! `aiecc` and `aiecc.py`, with the command line of any release.
//!
//! We make the outputs that a host loads. The real aiecc is asked for any other afterwards.

mod command_line;
mod loaders;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Request, Sequel, real_tools};
use crate::build::{Output, rebase_aiecc_flags, tidied};
use crate::design::{self, Outline, Selection};
use crate::diagnostic::Source;
use crate::{Design, Error, ErrorKind, Kernel, Result};
use command_line::CommandLine;
use loaders::Loaders;

pub(super) fn run(request: Request<'_>) -> Result<Sequel> {
    let (line, host) = (&CommandLine::parse(request.arguments), request.host);
    let is_ours = line.foreign.is_none() && (line.has_loaders || !line.wanted.is_empty());
    let Some(input) = line.input.filter(|_| is_ours) else {
        return hand_over(request, line.foreign.or(line.other_output), &[]);
    };
    let sequel = line
        .other_output
        .map(|it| hand_over(request, Some(it), &line.selectors));
    let mut sequel = sequel.transpose()?.flatten();
    let input = request.folder.join(input);
    let source = Arc::new(tidied(Source::read(&input)?));
    let parts = parts(line, &source)?;
    let devices = Vec::from_iter(parts.iter().filter_map(|it| it.0.device_symbol.as_deref()));
    let loaders = sequel.take_if(|_| line.has_loaders);
    let loaders = loaders
        .map(|aiecc| Loaders::build(request, line, &aiecc, &devices))
        .transpose()?;

    for (selection, paths) in &parts {
        let outline = design::read(Arc::clone(&source), selection)?.outline;
        let needs_objects = paths.keys().any(|it| it.holds_kernels());
        let mut design =
            Design::open(&input)?.aiecc_flags(rebase_aiecc_flags(&line.flags, request.folder));
        design.kernels = objects(request, line, &source, &outline, needs_objects)?;
        design.selection = selection.clone();
        let design = request.configured(design);
        if let Some(loaders) = loaders.as_ref().filter(|_| outline.reconfigures) {
            host.report(
                &host
                    .toolchain
                    .file_loader(&design, &loaders.digests(selection))?
                    .warnings,
            );
        }
        if !paths.is_empty() {
            let paths = paths
                .iter()
                .map(|(&output, path)| (output, request.folder.join(path)));
            request
                .drop_ins
                .assemble(host, &host.toolchain, &design, &paths.collect())?;
        }
    }
    Ok(sequel)
}

/// The files that the design links, where aiecc would find them.
fn objects(
    request: Request<'_>,
    line: &CommandLine<'_>,
    source: &Source,
    outline: &Outline,
    are_needed: bool,
) -> Result<Vec<Kernel>> {
    let beside = Path::new(line.input.unwrap_or_default()).with_file_name("");
    let folders = [PathBuf::new(), line.work_folder(), beside].map(|it| request.folder.join(it));
    let mut kernels = Vec::new();
    for link in &outline.links {
        match folders
            .iter()
            .map(|it| it.join(&link.file))
            .find(|it| it.is_file())
        {
            Some(path) => kernels.push(Kernel::new(path).object(&link.file)),
            None if are_needed && !link.symbols.is_empty() => {
                let error = Error::new(ErrorKind::Design, format!("cannot find `{}`", link.file));
                return Err((error.label(source.place(link.spans[0]), "")).note(
                    "aiecc looks in the working directory, in `--tmpdir` and beside the design",
                ));
            }
            None => {}
        }
    }
    Ok(kernels)
}

type Part = (Selection, BTreeMap<Output, PathBuf>);

/// Each sequence of each device that is meant, with the files to write for it.
fn parts(line: &CommandLine<'_>, source: &Arc<Source>) -> Result<Vec<Part>> {
    let is_meant = |flag, symbol: &str| line.value(flag).is_none_or(|it| it == symbol);
    let (mut parts, mut taken) = (Vec::new(), BTreeSet::new());
    for device in design::devices(source)?
        .iter()
        .filter(|it| is_meant("device-name", &it.symbol))
    {
        let symbols = device.sequences.iter().map(|it| &*it.symbol);
        let mut sequences: Vec<_> = symbols
            .filter(|it| is_meant("sequence-name", it))
            .map(Some)
            .collect();
        if device.sequences.is_empty() {
            sequences.push(None);
        }
        for (index, sequence) in sequences.into_iter().enumerate() {
            let mut paths = line.paths(&device.symbol, sequence, index == 0);
            paths.retain(|&output, path| output != Output::PlacedDesign || !taken.contains(path));
            if let Some(path) = paths.values().find(|&it| !taken.insert(it.clone())) {
                let message = format!(
                    "several devices or sequences would be written to `{}`",
                    path.display()
                );
                return Err(Error::new(ErrorKind::Usage, message)
                    .help("put `{0}` in the name, or choose one with `--device-name` and `--sequence-name`"));
            }
            let selection = Selection {
                device_symbol: Some(device.symbol.clone()),
                sequence: sequence.map(str::to_owned),
                ..Selection::default()
            };
            parts.push((selection, paths));
        }
    }
    if parts.is_empty() {
        let message = format!("`{}` has no such device or sequence", source.name());
        return Err(Error::new(ErrorKind::Usage, message).help("`npu-build inspect` lists them"));
    }
    Ok(parts)
}

/// The real aiecc's command, without the words that are `done`. `word` is why it is needed.
fn hand_over(request: Request<'_>, word: Option<&str>, done: &[&str]) -> Result<Sequel> {
    let tools = real_tools(request.host);
    let installation = tools.installation()?;
    let peano = installation.peano.as_ref().map(|it| &it.root);
    let needs_peano = word.is_some_and(|it| it.contains("get") || it.contains("generate"));
    if installation.aiecc.is_none() || peano.is_none() && needs_peano {
        let what = word.map_or("a command with no design or no output".into(), |it| {
            format!("`{it}`")
        });
        return request.refuse("aiecc", &what, "the real aiecc and Peano");
    }
    let ours = request
        .host
        .folder
        .path()
        .join(super::ROOT)
        .join("peano")
        .display()
        .to_string();
    let real = peano.map_or(ours.clone(), |it| it.display().to_string());
    let words = request
        .arguments
        .iter()
        .filter(|it| !done.contains(&it.as_str()));
    let command = tools.aiecc()?.command()?.env("PEANO_INSTALL_DIR", &real);
    request.hand_over(
        &tools,
        command.args(words.map(|it| it.replace(&ours, &real))),
    )
}
