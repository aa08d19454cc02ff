//! The commands, output and links that the README and the manual show.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox, data, repository};
use walkdir::WalkDir;

/// A command with one of these needs a network, a container, an NPU, AMD's real tools or a project
/// of the reader's own. Only its arguments are checked.
const NEEDS_MORE: [&str; 8] = [
    "npu-build designs",
    "setup",
    "doctor",
    "--container",
    "--launcher",
    "final.xclbin",
    "build/design.json",
    "--kernel",
];

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["README.md", "docs", "designs"].map(repository);
    let files = folders
        .iter()
        .flat_map(WalkDir::new)
        .map(|it| it.unwrap().into_path());
    let pages = files.filter(|it| it.extension().is_some_and(|it| it == "md"));
    pages
        .map(|it| (it.clone(), fs::read_to_string(it).unwrap()))
        .collect()
}

/// Those of shell blocks, and in the README also those of tables.
fn commands(page: &Path, text: &str) -> Vec<String> {
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|it| it.split("```").next().unwrap());
    let rows = text
        .lines()
        .filter(|it| it.starts_with('|') && *page == repository("README.md"));
    let commands = blocks
        .flat_map(str::lines)
        .chain(rows.flat_map(|it| it.split('`')));
    commands
        .filter(|it| it.starts_with("npu-build "))
        .map(String::from)
        .collect()
}

/// A folder with every file that the commands name.
fn workplace() -> Sandbox {
    let sandbox = Sandbox::new();
    Outcome::of(
        Command::new("cp")
            .arg("-r")
            .arg(repository("designs"))
            .arg(sandbox.path("")),
    )
    .succeeds();
    sandbox.copy(&repository("designs/eltwise_mul"));
    // The double of Peano has no aie_api.
    sandbox.write("mul.cc", "extern \"C\" void mul_bf16(short *a, short *, short *c, int n) { while (n--) c[n] = a[n]; }");
    sandbox.write(
        "npu.toml",
        "[designs.mul]\nfile = 'design.mlir'\nkernels = ['mul.cc']\n",
    );
    for folder in ["bash-completion/completions", "man/man1"] {
        fs::create_dir_all(sandbox.outside("home/.local/share").join(folder)).unwrap();
    }
    let save = "run design.mlir mul.cc --backend=sim --out a=a.npy --out b=b.npy --out c=c.npy";
    sandbox.run(save.split(' ')).succeeds();
    sandbox
}

#[test]
fn the_commands_work() {
    let sandbox = workplace();
    let tools = Doubles::new(&sandbox);
    let program = Path::new(env!("CARGO_BIN_EXE_npu-build"));
    let path = format!(
        "{}:{}",
        program.parent().unwrap().display(),
        tools.search_path()
    );
    let plain = tools.command(&sandbox, [""; 0]);
    let mut count = 0;
    for (page, text) in pages() {
        let _ = fs::remove_dir_all(sandbox.path("demo"));
        let folder = page
            .strip_prefix(repository(""))
            .unwrap()
            .with_file_name("");
        let folder = Some(sandbox.path("").join(folder)).filter(|it| it.is_dir());
        for mut line in commands(&page, &text) {
            if NEEDS_MORE.iter().any(|it| line.contains(it)) {
                line = format!("{} --help", line.split('#').next().unwrap());
            }
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &line])
                .env_clear()
                .current_dir(folder.clone().unwrap_or(sandbox.path("")));
            shell.envs(
                plain
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            );
            let outcome = Outcome::of(shell.env("PATH", &path).env("NPU_BUILD_BACKEND", "sim"));
            assert_eq!(
                outcome.status,
                Some(0),
                "{page:?}: {line}\n{}",
                outcome.stderr
            );
            count += 1;
        }
    }
    assert!(count > 25, "only {count} commands were found");
}

#[test]
fn the_readme_shows_a_real_report() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("cases/unfilled_fifo"));
    let outcome = sandbox.run(["check", "bad.mlir", "kernel.cc"]);
    let report = format!(
        "$ npu-build check bad.mlir kernel.cc\n{}{}```",
        outcome.stderr, outcome.stdout
    );
    assert!(
        include_str!("../../../README.md").contains(&report),
        "{report}"
    );
}

#[test]
fn the_links_lead_somewhere() {
    let anchor = |heading: &str| -> String {
        let kept = heading.trim_start_matches('#').trim().chars();
        let kept = kept.filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (page, text) in pages() {
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|it| Some(it.split_once(')')?.0));
        for link in links.filter(|it| !it.contains("://") && !it.contains(' ')) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_section = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|it| it.starts_with('#') && anchor(it) == section)
            };
            assert!(
                target.exists() && (section.is_empty() || has_section()),
                "{page:?}: {link}"
            );
        }
    }
}
