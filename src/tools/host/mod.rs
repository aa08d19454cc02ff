//! The host's C++ compiler, which builds kernels for the simulator against our own headers.

mod bfloat16;
mod conditionals;
mod counting;
mod cpu;
mod gaps;
mod headers;
mod link;
mod precompiling;
mod refusals;
mod rewrite;
mod rewriting;
mod split;
mod tokens;
mod vectorising;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::thread;

pub(crate) use cpu::cpu_features;
#[cfg(feature = "sim")]
pub(crate) use gaps::SECTIONS_WITH_GAPS;
pub(crate) use link::Link;

use super::Compile;
use super::messages::{compiler_diagnostics, compiler_failure};
use super::preprocessor::{self, Flag, Role};
use crate::cache::{Cache, absolute};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result};
use crate::os::{Invocation, Runner, env};
pub(crate) use headers::{
    HEADERS_ALIAS, HEADERS_DIGEST, Headers, INSTALLED as INSTALLED_HEADERS, with_real_paths,
};

const USUAL_NAMES: [&str; 3] = ["g++", "clang++", "c++"];
/// How the flags begin that change what a source means, apart from the preprocessor's.
const FLAG_PREFIXES: [&str; 7] = [
    "-fsigned-char",
    "-funsigned-char",
    "-fno-signed-char",
    "-fno-unsigned-char",
    "-fshort-",
    "-fno-short-",
    "-fpack-struct",
];
/// Debugging information is read uncompressed, and some toolchains compress it unless told not to.
const UNCOMPRESSED: &str = "-gz=none";
/// The version of npu_sim/host.h. Saved libraries of every earlier one must keep running.
pub(crate) const ABI: u32 = 3;
pub(crate) const GETTING_A_COMPILER: &str =
    "install g++ 12 or later, as with `sudo apt install g++`, or name a compiler in CXX";

/// What a kernel is compiled with, beyond the checks that it always has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instrumentation {
    /// Checks every access to memory, and `assert`.
    pub sanitize: bool,
    /// Leaves the code unoptimised, with all that a debugger needs.
    pub debug: bool,
    /// Counts its work. Together with `sanitize`, the checks count as scalar work too.
    pub count: bool,
}

impl Default for Instrumentation {
    fn default() -> Self {
        Self {
            sanitize: true,
            debug: false,
            count: false,
        }
    }
}

/// Finding it starts no process and writes no file.
#[derive(Debug)]
pub(crate) struct HostCompiler {
    command: Invocation,
    runner: Runner,
    cache: Cache,
    banner: OnceLock<String>,
    headers: OnceLock<Result<Headers>>,
}

impl HostCompiler {
    /// The one that `CXX` names, or else the first of the usual ones on the path.
    pub fn find(runner: Runner) -> Result<Self> {
        let command = match env::text("CXX") {
            Some(words) => named_command(&words)
                .ok_or_else(|| missing(format!("cannot find `{words}`, which CXX names")))?,
            None => (USUAL_NAMES.iter().find_map(env::program))
                .map(Invocation::new)
                .ok_or_else(|| missing("the simulator needs a C++ compiler, and found none"))?,
        };
        Ok(Self {
            command,
            runner,
            cache: Cache::disabled(),
            banner: OnceLock::new(),
            headers: OnceLock::new(),
        })
    }

    /// One that is never started. Its commands tell clangd how a kernel is read.
    #[cfg(feature = "cli")]
    pub fn for_editors(headers: Headers, runner: Runner) -> Self {
        Self {
            command: Invocation::new("clang++"),
            runner,
            cache: Cache::disabled(),
            banner: String::from("clang").into(),
            headers: Ok(headers).into(),
        }
    }

    /// The program and any words after it in `CXX`.
    pub fn command(&self) -> &Invocation {
        &self.command
    }

    /// The files that it is: more than one for a command such as `ccache g++`.
    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        self.command.words().filter_map(env::program)
    }

    /// The first line of its `--version`.
    pub fn version(&self) -> &str {
        self.banner.get_or_init(|| {
            let answer = self.command.clone().arg("--version").ask();
            let text = answer.map(|it| it.stdout).unwrap_or_default();
            text.lines().next().unwrap_or_default().to_owned()
        })
    }

    /// Where the simulator's headers are for as long as `self` lives.
    pub fn headers_folder(&self) -> Result<&Path> {
        self.headers().map(Headers::folder)
    }

    /// The command that reads a kernel as the simulator does. What to make of it is left to add.
    pub fn reading(&self, compile: &Compile<'_>, extra: Instrumentation) -> Result<Invocation> {
        let headers = self.headers()?;
        let (language, flags) = match compile.source.extension() {
            Some(extension) if extension == "c" => ("c", "cflags.txt"),
            _ => ("c++", "cxxflags.txt"),
        };
        let own_flags = ["gcc-flags.txt", "clang-flags.txt"][usize::from(self.is_clang())];
        let architecture = compile.generation.facts().architecture_number;
        let command = (self.command.clone())
            .args(headers::flags(flags).chain(headers::flags(own_flags)))
            .arg(format!("-D__AIEARCH__={architecture}"))
            .args((!extra.sanitize && !extra.debug).then_some("-DNDEBUG"))
            .joined("-I", headers.searched_first())
            .joined("-isystem", headers.searched_last())
            .joined("-idirafter", headers.searched_last().join("aie_kernels"))
            .joined("-include", headers.prelude())
            .args(semantic_flags(compile.flags))
            .args(compile.defines.iter().map(|define| format!("-D{define}")));
        let include = |command: Invocation, folder| command.joined("-I", absolute(folder));
        let includes = compile.includes.iter().map(PathBuf::as_path);
        Ok((includes.fold(command, include))
            .args(["-fdiagnostics-color=never", "-x", language])
            .arg(absolute(compile.source))
            // The messages are parsed.
            .env("LC_ALL", "C"))
    }

    /// The command that makes `object`, and lists the headers that it read in `depfile`.
    pub fn compiling(
        &self,
        compile: &Compile<'_>,
        extra: Instrumentation,
        object: &Path,
        depfile: &Path,
    ) -> Result<Invocation> {
        let mut alias = OsString::from(self.headers_folder()?);
        alias.push(format!("={HEADERS_ALIAS}"));
        // Debugging information traces a fault to its line, and gives the checks the signatures.
        let level: &[&str] = match extra {
            // With version 5, ld 2.40 names the main file in place of the kernel's.
            Instrumentation { debug: true, .. } => &["-O0", "-gdwarf-4"],
            _ if self.is_clang() => &["-gdwarf-4"],
            _ => &["-gdwarf-4", "-fno-var-tracking"],
        };
        let checks =
            ["gcc-sanitize-flags.txt", "clang-sanitize-flags.txt"][usize::from(self.is_clang())];
        Ok((self.reading(compile, extra)?)
            .args(level)
            .args([UNCOMPRESSED, "-gno-split-dwarf"])
            .args(headers::flags(checks).filter(|_| extra.sanitize))
            .joined("-ffile-prefix-map=", alias)
            .args(["-fPIC", "-ffunction-sections", "-fdata-sections"])
            .args(if extra.count {
                &counting::FLAGS[..]
            } else {
                &["-c"]
            })
            .args(["-fstack-clash-protection", "-MD", "-MF"])
            .arg(depfile)
            .arg("-o")
            .arg(object))
    }

    /// Runs a command that compiles `source`, and returns the compiler's warnings.
    ///
    /// It calls `listed` each time that the compiler has listed the headers but has yet to compile.
    pub fn compile(
        &self,
        command: &Invocation,
        source: &Path,
        listed: &dyn Fn(),
    ) -> Result<Vec<Diagnostic>> {
        let (outcome, caveats) = self.run_fully_checked(command, source, listed)?;
        let folder = self.headers_folder()?;
        let tidy = |diagnostic| user_first(diagnostic, folder);
        if outcome.succeeded() {
            self.add_counting(command, source)?;
            let warnings = compiler_diagnostics(&outcome.log());
            let warnings = warnings.into_iter().map(tidy).filter_map(sorted_out);
            return Ok(warnings.chain(caveats).collect());
        }
        let refusals = refusals::refusals(&outcome.log(), folder);
        Err(
            Error::from_findings(ErrorKind::Build, refusals).unwrap_or_else(|| {
                let version = self.version();
                let note =
                    format!("the simulator compiles with {version}, against its own aie_api");
                compiler_failure(source, &outcome).map(tidy).note(note)
            }),
        )
    }

    fn headers(&self) -> Result<&Headers> {
        let unpacked = self.headers.get_or_init(|| {
            thread::scope(|scope| {
                // A command that needs the headers needs this too, and it takes as long.
                scope.spawn(|| self.version());
                Headers::unpack()
            })
        });
        unpacked.as_ref().map_err(Error::duplicate)
    }

    fn is_clang(&self) -> bool {
        self.version().contains("clang")
    }
}

/// A path, which may have spaces, or else a command line.
fn named_command(text: &str) -> Option<Invocation> {
    env::program(text).map(Invocation::new).or_else(|| {
        let words = shlex::split(text)?;
        let (program, arguments) = words.split_first()?;
        Some(Invocation::new(env::program(program)?).args(arguments))
    })
}

fn missing(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message).help(GETTING_A_COMPILER)
}

/// Of the flags meant for Peano, those that change what the source means.
fn semantic_flags(flags: &[String]) -> Vec<&OsStr> {
    let is_semantic = |flag: &Flag<'_>| match flag.role {
        Role::Setup | Role::PassedOn => false,
        Role::Other => (FLAG_PREFIXES.iter())
            .any(|it| flag.value.as_encoded_bytes().starts_with(it.as_bytes())),
        _ => !flag.value.is_empty(),
    };
    let own = preprocessor::flags(flags).filter(is_semantic);
    let passed_on = preprocessor::passed_on(flags).filter(is_semantic);
    let passed_on =
        (passed_on.flat_map(Flag::words)).flat_map(|it| ["-Xpreprocessor".as_ref(), it]);
    own.flat_map(Flag::words).chain(passed_on).collect()
}

/// Leads with the user's own lines, and gives ours a name that outlasts their folder.
fn user_first(mut diagnostic: Diagnostic, headers: &Path) -> Diagnostic {
    for label in &mut diagnostic.labels {
        if let Ok(within) = Path::new(&label.place.file).strip_prefix(headers) {
            label.place.file = Path::new(HEADERS_ALIAS).join(within).display().to_string();
        }
    }
    (diagnostic.labels).sort_by_key(|label| is_foreign(Path::new(&label.place.file)));
    diagnostic
}

/// Gives the warnings of unset locals their code, and drops those that do not hold on a core.
fn sorted_out(mut warning: Diagnostic) -> Option<Diagnostic> {
    match warning.message.rsplit_once(" [-W") {
        Some((message, flag)) if flag.contains("uninitialized") => {
            warning.message = message.to_owned();
            // Our headers move lanes that nobody uses.
            let is_ours = (warning.labels.iter()).any(|it| is_foreign(Path::new(&it.place.file)));
            // With unset locals filled, g++ gives the declaration as the place of the use too.
            warning.labels.dedup_by(|a, b| a.place == b.place);
            let note = "until it is set it holds junk, here as on a core";
            (!is_ours).then(|| warning.coded(Code::UnsetLocal).note(note))
        }
        _ => (!rewriting::is_narrowing(&warning.message)).then_some(warning),
    }
}

/// Whether a source file is the simulator's or the system's, and so not the user's.
pub(crate) fn is_foreign(file: &Path) -> bool {
    const FOLDERS: [&str; 3] = [HEADERS_ALIAS, "/usr/include", "/usr/lib"];
    /// Of a toolchain that is installed somewhere else.
    const WITHIN: [&str; 3] = ["/lib/clang/", "/lib/gcc/", "/sysroot/usr/include/"];
    let path = file.to_string_lossy();
    FOLDERS.iter().any(|it| file.starts_with(it))
        || WITHIN.iter().any(|it| path.contains(it))
        || file.iter().any(|it| it == INSTALLED_HEADERS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchains_headers_are_foreign_wherever_it_is() {
        for (file, expected) in [
            (
                "/usr/bin/../lib/gcc/x86_64/12/../../../../include/c++/12/array",
                true,
            ),
            ("/env/lib/gcc/x86_64-conda/16/include/c++/array", true),
            ("/env/x86_64-conda/sysroot/usr/include/string.h", true),
            ("/home/usr/include/kernel.h", false),
        ] {
            assert_eq!(is_foreign(file.as_ref()), expected, "{file}");
        }
    }

    #[test]
    fn only_flags_that_change_the_meaning_are_kept() {
        let flags = "-O3 -include a.h -mllvm -x -Xclang -DB -UA -isystem/inc -iquote".split(' ');
        let flags: Vec<_> = flags.map(String::from).collect();
        assert_eq!(
            semantic_flags(&flags),
            [
                "-include",
                "a.h",
                "-UA",
                "-isystem/inc",
                "-Xpreprocessor",
                "-DB"
            ]
        );
    }
}
