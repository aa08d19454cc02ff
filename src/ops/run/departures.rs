//! Where the kernels that the simulator runs are not those of the build that it stands for.

use std::path::Path;

use crate::artifact::{Artifact, KernelRecord};
use crate::diagnostic::{Code, Diagnostic};

/// Files are matched by name, since a build may have been moved.
pub(super) fn between(built: &Artifact, simulated: &Artifact) -> Vec<Diagnostic> {
    let (design, before, now) = (built.name(), &built.provenance, &simulated.provenance);
    let files = now.files.iter().filter_map(|(path, digest)| {
        let name = Path::new(path).file_name();
        let mut namesakes = before
            .files
            .iter()
            .filter(|it| Path::new(it.0).file_name() == name)
            .peekable();
        let has_changed = namesakes.peek().is_some() && namesakes.all(|it| it.1 != digest);
        has_changed.then(|| format!("`{path}` has changed since `{design}` was built"))
    });
    let others = now.kernels.iter().filter(|it| !before.kernels.contains(it));
    let defines = others.filter_map(|kernel| {
        let original = before.kernels.iter().find(|it| it.name == kernel.name)?;
        let (name, given, recorded) = (&kernel.name, defines_of(kernel), defines_of(original));
        Some(format!(
            "`{name}` is simulated with {given}, but `{design}` was built with {recorded}"
        ))
    });
    let error = |message| {
        (Diagnostic::error(message).coded(Code::OtherKernel))
            .help("this run says nothing of the xclbin: build again, or give the build's own sources and flags")
            .help("to simulate these kernels all the same, pass `--allow other-kernel`")
    };
    files.chain(defines).map(error).collect()
}

fn defines_of(kernel: &KernelRecord) -> String {
    let flags: Vec<_> = kernel.defines.iter().map(|it| format!("-D{it}")).collect();
    match flags.is_empty() {
        true => "no -D flag".to_owned(),
        false => format!("`{}`", flags.join(" ")),
    }
}
