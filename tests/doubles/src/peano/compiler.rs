//! clang++. The host's g++ reads the source, so headers, errors and symbols are real.

use std::fs;
use std::process::{Command, Stdio};

use super::elf::{Architecture, Object};
use crate::failure::{Failure, Result, fail};
use crate::salt::Salt;

/// Passed on to g++, with the next word.
const WITH_A_VALUE: &[&str] = &[
    "-x",
    "-MF",
    "-include",
    "-isystem",
    "-iquote",
    "-I",
    "-D",
    "-Xpreprocessor",
];
/// Prefixes of the flags that are passed on alone.
const PASSED_ON: &[&str] = &[
    "-D",
    "-U",
    "-I",
    "--include",
    "--sysroot=",
    "-std=",
    "-W",
    "-MD",
    "-fmacro-prefix-map=",
];
/// Prefixes of the flags that only change the digest.
const CODE_ONLY: &[&str] = &[
    "-O",
    "-g",
    "-ffunction-sections",
    "-fdata-sections",
    "-fstack-size-section",
];
const NEEDED_FOR_CXX: [&str; 2] = ["-std=c++20", "-D__AIE_API_AIE_ADF_HPP__"];

pub fn compile(salt: &Salt, words: &[&str]) -> Result {
    if words.contains(&"--version") {
        println!("clang version 21.0.0 (a test double of llvm-aie)");
        return Ok(());
    }
    let job = Job::parse(words)?;
    if words.contains(&"-E") {
        return Ok(fs::write(
            job.output,
            job.host(&["-E", "-dD", job.source])?,
        )?);
    } else if words.contains(&"c++-header") {
        let text = job.host(&["-E", job.source])?;
        return Ok(fs::write(job.output, format!("{}\n{text}", job.source))?);
    }
    let assembly = job.host_assembly()?;
    let object = Object {
        architecture: job.architecture,
        code: salt.digest((&assembly, &job.code_flags)),
        symbols: assembly.iter().filter_map(|it| exported(it)).collect(),
    };
    let contents = if words.contains(&"-emit-llvm") {
        llvm_ir(&object).into()
    } else {
        object.to_bytes()
    };
    Ok(fs::write(job.output, contents)?)
}

struct Job<'a> {
    architecture: Architecture,
    source: &'a str,
    output: &'a str,
    /// It holds the path of a header, and then the text that the header gave.
    precompiled: Option<&'a str>,
    host_flags: Vec<&'a str>,
    code_flags: Vec<&'a str>,
}

impl<'a> Job<'a> {
    fn parse(words: &[&'a str]) -> Result<Self> {
        let (mut architecture, mut output, mut precompiled) = (None, None, None);
        let (mut sources, mut host_flags, mut code_flags) = (vec![], vec![], vec![]);
        let mut rest = words.iter().copied();
        while let Some(word) = rest.next() {
            let is_among = |prefixes: &[&str]| prefixes.iter().any(|it| word.starts_with(it));
            let mut value = || match rest.next() {
                Some(value) => Ok(value),
                None => fail!("clang++: error: argument to '{word}' is missing"),
            };
            match word {
                "-c" | "-S" | "-emit-llvm" | "-E" | "-dD" | "-Xclang" | "-fno-pch-timestamp" => {}
                "-include-pch" => precompiled = Some(value()?),
                "-o" => output = Some(value()?),
                "--target=aie2-none-unknown-elf" => architecture = Some(Architecture::Aie2),
                "--target=aie2p-none-unknown-elf" => architecture = Some(Architecture::Aie2p),
                // These name clang's warnings, which g++ would remark on.
                _ if word.starts_with("-Wno-") => {}
                _ if WITH_A_VALUE.contains(&word) => host_flags.extend([word, value()?]),
                _ if is_among(PASSED_ON) => host_flags.push(word),
                _ if is_among(CODE_ONLY) => code_flags.push(word),
                _ if word.starts_with('-') => fail!("clang++: error: unknown argument: '{word}'"),
                _ => sources.push(word),
            }
        }
        let (Some(architecture), &[source], Some(output)) = (architecture, &sources[..], output)
        else {
            fail!("clang++: error: expected an AIE target, one input and an output");
        };
        let is_c = words.windows(2).any(|pair| pair == ["-x", "c"]);
        if !is_c && !NEEDED_FOR_CXX.iter().all(|flag| words.contains(flag)) {
            fail!(
                "clang++: error: aie_api needs {}",
                NEEDED_FOR_CXX.join(" and ")
            );
        }
        Ok(Self {
            architecture,
            source,
            output,
            precompiled,
            host_flags,
            code_flags,
        })
    }

    /// The lines that g++ makes of the source, less those that name it.
    fn host_assembly(&self) -> Result<Vec<String>> {
        let precompiled = self.precompiled.map(fs::read_to_string).transpose()?;
        let mut words = vec!["-S", self.source];
        if let Some((header, text)) = precompiled.as_ref().and_then(|it| it.split_once('\n')) {
            // The real one would not always notice.
            if self.host(&["-E", header])? != text {
                return Ok(vec!["stale code".into(), ".globl scale".into()]);
            }
            words.extend(["-include", header]);
        }
        let text = self.host(&words)?;
        let lines = text.lines().filter(|line| !line.starts_with("\t.file"));
        Ok(lines.map(String::from).collect())
    }

    /// What g++ prints, given the job's flags and these words.
    fn host(&self, words: &[&str]) -> Result<String> {
        let mut gxx = Command::new("g++");
        gxx.args(["-o", "-"]).args(&self.host_flags);
        if self.host_flags.contains(&"-MD") {
            gxx.args(["-MT", "out.o"]);
        }
        gxx.arg("-D__AIENGINE__").arg(match self.architecture {
            Architecture::Aie2 => "-D__AIEARCH__=20",
            Architecture::Aie2p => "-D__AIEARCH__=21",
        });
        let output = gxx.args(words).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(Failure::silent());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

/// The symbol that a line of assembly makes visible to the linker.
fn exported(line: &str) -> Option<String> {
    let mut words = line.split_whitespace();
    let (directive, symbol) = (words.next()?, words.next()?);
    matches!(directive, ".globl" | ".weak").then(|| symbol.into())
}

fn llvm_ir(object: &Object) -> String {
    let define = |name| format!("define dso_local void @{name}() #0 {{\n  ret void\n}}\n");
    let functions: String = object.symbols.iter().map(define).collect();
    let code = object.code.map(|byte| format!("{byte:02x}")).concat();
    format!("; {code}\n{functions}attributes #0 = {{ nounwind }}\n")
}
