//! From kernels' objects to a library that the simulator can load.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{HEADERS_DIGEST, HostCompiler, Instrumentation, UNCOMPRESSED, gaps, headers};
use crate::cache::{Product, Work};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::{self, Invocation, Outcome, WorkFolder, env};
use crate::tools::messages::{Location, quoting};

/// The table of npu_sim/host.h. Names that contain this or [`MODEL`] are the simulator's own, and
/// all the kernels of a core must share them.
const CALLBACKS: &str = "npu_sim";
const MODEL: &str = "npu_model";

/// The kernels of one core.
#[derive(Debug)]
pub(crate) struct Link<'a> {
    /// Each with the new names of its symbols, by the old.
    pub objects: Vec<(&'a [u8], &'a BTreeMap<String, String>)>,
    /// What the design calls. As on the device, code that these do not reach is dropped.
    pub exports: &'a BTreeSet<&'a str>,
    pub instrumentation: Instrumentation,
}

impl HostCompiler {
    /// Returns a shared object, which is empty in a dry run.
    pub fn link(&self, link: &Link<'_>) -> Result<Vec<u8>> {
        let work = WorkFolder::new()?;
        let mut command = self.command.clone().arg("-shared").env("LC_ALL", "C");
        for (index, (bytes, renames)) in link.objects.iter().enumerate() {
            let object = work.write(format!("{index}.o"), bytes)?;
            let renames = renames.iter().filter(|(old, _)| !is_ours(old));
            let renames: Vec<_> = renames.map(|(old, new)| format!("{old}={new}")).collect();
            if !renames.is_empty() {
                let rename = |copy: Invocation, pair| copy.arg("--redefine-sym").arg(pair);
                self.tool(&renames.iter().fold(objcopy()?, rename).arg(&object))?;
            }
            command = command.arg(object);
        }
        if link.instrumentation.sanitize {
            command = command
                .arg(self.sanitizer(&work)?)
                .arg("-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset");
        }
        let library = work.path().join("kernels.so");
        let command = command
            .joined(
                "-Wl,--version-script=",
                work.write("exports", script(link.exports))?,
            )
            .args(["-Wl,--gc-sections", "-Wl,--no-undefined", UNCOMPRESSED])
            .args(headers::flags("ldflags.txt"))
            // Loading it is a quarter of the time that linking takes.
            .args((!self.is_clang()).then_some("-fno-use-linker-plugin"))
            .arg("-o")
            .arg(&library);
        let gaps = gaps::script(link.objects.iter().map(|it| it.0), is_ours);
        // gold and mold take no such script.
        let has_gaps = link.instrumentation.sanitize && !gaps.is_empty() && {
            let with_gaps = command.clone().arg("-T").arg(work.write("gaps", gaps)?);
            self.runner.run(&with_gaps)?.succeeded()
        };
        if !has_gaps {
            self.tool(&command)?;
        }
        os::read(&library)
    }

    /// Puts the object of sanitizer.c in `work`. Compiling it takes longer than most kernels do.
    fn sanitizer(&self, work: &WorkFolder) -> Result<PathBuf> {
        let flags = ["-O2", "-fPIC", "-fno-builtin", "-fvisibility=hidden"];
        let command = self.command.clone().args(flags).args(["-c", "-x", "c"]);
        let key = self.key("host sanitizer", &command, *HEADERS_DIGEST);
        let object = work.path().join("sanitizer.o");
        let compile = |_: &Work<'_>| {
            let headers = self.headers()?;
            let command = (command.joined("-I", headers.searched_last()))
                .arg(headers.sanitizer())
                .arg("-o")
                .arg(&object);
            self.tool(&command.writes([&object]))?;
            Ok(Product::new(()).file("object", os::read(&object)?))
        };
        let found = key.run(|_| self.runner.check_cancelled(), compile)?;
        work.write(&object, found.product.only_file())
    }

    fn tool(&self, command: &Invocation) -> Result<()> {
        let outcome = self.runner.run(command)?;
        outcome
            .succeeded()
            .then_some(())
            .ok_or_else(|| failure(&outcome))
    }
}

fn is_ours(symbol: &str) -> bool {
    symbol.contains(CALLBACKS) || symbol.contains(MODEL)
}

fn objcopy() -> Result<Invocation> {
    let found = ["objcopy", "llvm-objcopy"].iter().find_map(env::program);
    found.map(Invocation::new).ok_or_else(|| {
        let message = "renaming a kernel's symbols needs `objcopy`, which was not found";
        Error::new(ErrorKind::Unavailable, message).help("install binutils")
    })
}

/// A version script that exports these names alone. One that it cannot quote is no C function's.
fn script(exports: &BTreeSet<&str>) -> String {
    let is_quotable = |name: &&str| !name.contains(|c: char| c == '"' || c.is_control());
    let names = exports.iter().copied().filter(is_quotable).chain([
        CALLBACKS,
        "npu_sim_checks",
        "npu_sim_core_id",
        "npu_sim_modes",
        "npu_sim_work",
    ]);
    let names: String = names.map(|name| format!("\"{name}\"; ")).collect();
    format!("{{ global: {names}local: *; }};\n")
}

fn failure(outcome: &Outcome) -> Error {
    let log = outcome.log();
    let mut seen = BTreeSet::new();
    let undefined = log.lines().filter_map(undefined_reference);
    let reports = undefined.filter(|report| seen.insert(report.message.clone()));
    match Error::from_findings(ErrorKind::Build, reports) {
        Some(error) => error.help("pass the source that defines it as a further kernel"),
        None => {
            let message = "could not link the kernels for the simulator";
            quoting(Error::new(ErrorKind::Build, message), &log)
        }
    }
}

/// Reads ``k.cc:3: undefined reference to `f'``.
fn undefined_reference(line: &str) -> Option<Diagnostic> {
    let (head, name) = line.split_once(": undefined reference to `")?;
    let name = name.trim_end_matches('\'');
    let report = Diagnostic::error(format!("a kernel uses `{name}`, which nothing defines"));
    let head = head.rsplit_once("ld: ").map_or(head, |(_, after)| after);
    let head = head.split(":(").next().unwrap_or(head);
    Some(match Location::parse(head) {
        Some(location) => report.label(location.place(), "used here"),
        None => report,
    })
}
