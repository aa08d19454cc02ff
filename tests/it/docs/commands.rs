//! Runs each command that the pages show, with the tools' doubles and the mock driver.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{blocks, pages};
use crate::common::doubles::{Doubles, Engine};
use crate::common::{Outcome, Sandbox, data, repository, script};
use crate::exec::Scaling;
use crate::first_release;
use crate::mock::Machine;

struct Line {
    page: PathBuf,
    /// Without its comment.
    text: String,
}

impl Line {
    /// Those of today's pages, and then those that only the manual of release 0.1.0 shows.
    fn all() -> Vec<Self> {
        let pages = pages();
        let mut lines: Vec<_> = (pages.iter())
            .flat_map(|(page, text)| Self::of(page, text))
            .collect();
        for line in Self::of(&repository("0.1.0"), &first_release::manual()) {
            if lines.iter().all(|it| it.text != line.text) {
                lines.push(line);
            }
        }
        lines
    }

    /// Those of shell blocks, and in the README also those of tables.
    fn of(page: &Path, text: &str) -> Vec<Self> {
        let page = page.strip_prefix(repository("")).unwrap();
        let scripts = blocks(text).filter(|it| it.heading == "sh");
        let is_readme = page == Path::new("README.md");
        let rows = text.lines().filter(|it| is_readme && it.starts_with('|'));
        (scripts.flat_map(|it| it.text.lines()))
            .chain(rows.flat_map(|it| it.split('`')))
            .filter(|it| it.starts_with("npu-build "))
            .map(|it| Self {
                page: page.to_owned(),
                text: it.split('#').next().unwrap().trim_end().to_owned(),
            })
            .collect()
    }

    fn is_setup(&self) -> bool {
        self.text.starts_with("npu-build setup")
    }

    fn needs_more_than_rust(&self) -> bool {
        self.is_setup() || self.text.contains("--container iron") && !self.text.contains("toolbox")
    }

    fn needs_make(&self) -> bool {
        self.text.contains("-- make ")
    }

    fn is_for_operators(&self) -> bool {
        self.page.to_string_lossy().contains("operators")
    }

    fn needs_iron(&self) -> bool {
        self.page.ends_with("iron.md") || self.text.contains("python3")
    }

    fn needs_an_npu(&self) -> bool {
        let words = ["doctor", "devices", ".xclbin", ".elf", ".json"];
        words.iter().any(|it| self.text.contains(it))
    }
}

/// A folder with every file that the commands name.
struct Workplace {
    sandbox: Sandbox,
    tools: Doubles,
    npu: Machine,
}

impl Workplace {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.copy_folder(&repository("designs"));
        sandbox.copy(&data("samples/passthrough_npu2"));
        sandbox.copy(&data("docs"));
        sandbox.copy_folder(&data("trace"));
        sandbox.copy(&repository("designs/eltwise_mul"));
        for elf in ["halves.elf", "insts.elf"] {
            sandbox.write(elf, fs::read(data("samples/elf").join(elf)).unwrap());
        }
        sandbox.write("x.bin", [0; 4096]);
        sandbox.write(
            "npu.toml",
            "[designs.mul]\nfile = 'design.mlir'\nkernels = ['mul.cc']\n",
        );
        for folder in ["bash-completion/completions", "man/man1"] {
            fs::create_dir_all(sandbox.outside("home/.local/share").join(folder)).unwrap();
        }
        // The double of Peano has no aie_api, so kernels get the simulator's only where they must.
        let copy = "void mul_bf16(short *a, short *, short *c, int n) { while (n--) c[n] = a[n]; }";
        sandbox.write("mul.cc", format!("extern \"C\" {copy}"));
        script(&sandbox.outside("bin/toolbox"), "shift 3; exec \"$@\"");
        let save = "run design.mlir mul.cc --backend=sim --out a=a.npy --out b=b.npy --out c=c.npy";
        sandbox.run(save.split(' ')).succeeds();

        let tools = Doubles::new(&sandbox);
        // The double's instructions move no data. These are the real aiecc's, for design.mlir.
        let real = data("docs/mul.insts.bin");
        let replace =
            format!("case $word in --npu-insts-name=*) cp {real:?} \"${{word#*=}}\"; esac");
        tools.after("aiecc", &format!("for word; do {replace}; done"));
        tools.run(&sandbox, ["design.mlir", "mul.cc"]).succeeds();
        tools.after("aiecc", "");
        let headers = repository("toolchain/sim/include");
        let [prelude, api] = ["npu_sim/prelude.h", "aie_api/aie.hpp"].map(|it| headers.join(it));
        let includes = format!("#include {prelude:?}\n#include {api:?}\n");
        fs::write(tools.mlir_aie().join("include/aie_api/aie.hpp"), includes).unwrap();
        let npu = Machine::with_iommu("");
        Self {
            sandbox,
            tools,
            npu,
        }
    }

    fn shell(&self, line: &Line) -> Command {
        if line.text.contains("new demo") {
            let _ = fs::remove_dir_all(self.sandbox.path("demo"));
        }
        let beside_the_page = self.sandbox.path("").join(&line.page).with_file_name("");
        let folder = Some(beside_the_page).filter(|it| it.is_dir());
        let program = Path::new(env!("CARGO_BIN_EXE_npu-build"));
        let path = format!(
            "{}:{}:{}",
            program.parent().unwrap().display(),
            self.sandbox.outside("bin").display(),
            self.tools.search_path()
        );
        let plain = self.tools.command(&self.sandbox, [""; 0]);
        let variables = plain
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &line.text])
            .current_dir(folder.unwrap_or(self.sandbox.path("")));
        shell.env_clear().envs(variables).env("PATH", path);
        match line.needs_an_npu() {
            true => self.npu.host(&mut shell),
            false => shell.env("NPU_BUILD_BACKEND", "sim"),
        };
        shell
    }
}

#[track_caller]
fn assert_succeeds(line: &Line, shell: &mut Command) {
    let (Line { page, text }, outcome) = (line, Outcome::of(shell));
    assert_eq!(
        outcome.status,
        Some(0),
        "{page:?}: {text}\n{}{}",
        outcome.stderr,
        outcome.stdout
    );
}

#[test]
fn the_commands_work() {
    let (workplace, mut lines) = (Workplace::new(), Line::all());
    lines.retain(|it| !it.needs_more_than_rust() && !it.needs_iron() && !it.needs_make());
    lines.retain(|it| !it.is_for_operators());
    assert!(lines.len() > 25, "only {} commands were found", lines.len());
    for line in lines {
        assert_succeeds(&line, &mut workplace.shell(&line));
    }
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn the_commands_for_operators_work_and_find_nothing() {
    let (sandbox, mut lines) = (Sandbox::new(), Line::all());
    lines.retain(Line::is_for_operators);
    assert!(lines.len() > 4, "only {} commands were found", lines.len());
    sandbox.copy_folder(&repository("designs"));
    for line in lines {
        let beside_the_page = sandbox.path("").join(&line.page).with_file_name("");
        let mut command = sandbox.command(line.text.split_whitespace().skip(1));
        if beside_the_page.is_dir() {
            command.current_dir(beside_the_page);
        }
        let outcome = Outcome::of(command.env("NPU_BUILD_BACKEND", "sim")).succeeds();
        assert!(!outcome.stderr.contains("warning"), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs make"]
fn the_commands_for_makefiles_work() {
    let (workplace, mut lines) = (Workplace::new(), Line::all());
    lines.retain(Line::needs_make);
    assert!(!lines.is_empty());
    for line in lines {
        assert_succeeds(&line, &mut workplace.shell(&line));
    }
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn the_commands_for_iron_programs_work() {
    let (project, mut lines) = (Scaling::new(), Line::all());
    lines.retain(Line::needs_iron);
    assert!(lines.len() > 3, "only {} commands were found", lines.len());
    for line in lines {
        let arguments = line.text.trim_start_matches("npu-build ");
        assert_succeeds(&line, &mut project.command(arguments, "scale(a, b)"));
    }
}

/// `setup` is given local wheels, so that no test reaches the network.
#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_commands_that_install_or_contain_the_tools_work() {
    let (workplace, mut lines) = (Workplace::new(), Line::all());
    lines.retain(Line::needs_more_than_rust);
    assert!(lines.len() > 3, "only {} commands were found", lines.len());
    let (sandbox, engine) = (&workplace.sandbox, Engine::new(&workplace.sandbox));
    Doubles::of_release(sandbox, "1.4.4").pack_wheels(&sandbox.path("DIR"));
    for mut line in lines {
        if line.text.contains("--release") {
            workplace.tools.pack_wheels(&sandbox.path("other"));
            line.text += " --wheels other";
        } else if line.is_setup() && !line.text.contains("--wheels") {
            line.text += " --wheels DIR";
        }
        let mut shell = workplace.shell(&line);
        assert_succeeds(&line, engine.serve(&mut shell).env("PIP_NO_INDEX", "1"));
    }
}
