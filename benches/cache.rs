//! A hit for a whole design, as a whole process, against ccache's direct hit for its kernel alone.
//!
//! A hit starts no tool, so the tests' doubles serve, padded to the size of the real tools.
//! Needs ccache, g++, GNU time and strace.

mod common;
#[path = "../tests/common/mod.rs"]
mod support;

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use common::{Target, compare, race, row, skip};
use npu_build::{Design, Toolchain};
use support::Outcome;
use support::doubles::SCALE_KERNEL;
use support::project::Project;

const ROUNDS: usize = 301;
const HEADERS: usize = 250;
const TOOL_BYTES: u64 = 200_000_000;
const ENTRIES: usize = 10_000;
const BUILD: [&str; 3] = ["design.mlir", "scale.cc", "-Iinclude"];

/// The headers have `functions` each, of some 60 bytes.
fn project(functions: usize) -> Project {
    let project = Project::new();
    let mut kernel = String::new();
    for header in 0..HEADERS {
        let function =
            |n| format!("inline int function_{header}_{n}(int x) {{ return x * {n} + 1; }}\n");
        let text: String = (0..functions).map(function).collect();
        project.write(&format!("include/library/part_{header}.h"), text);
        kernel += &format!("#include <library/part_{header}.h>\n");
    }
    project.write("scale.cc", kernel + SCALE_KERNEL);
    for tool in ["aiecc", "clang++"] {
        let file = File::options().append(true).open(project.tools.tool(tool));
        io::copy(&mut io::repeat(b'#').take(TOOL_BYTES), &mut file.unwrap()).unwrap();
    }
    // ccache distrusts a file that is this new.
    thread::sleep(Duration::from_secs(3));
    project
}

fn npu_build(project: &Project, cache: &str) -> Command {
    let mut command = project.tools.command(project, BUILD);
    command.env("NPU_BUILD_CACHE", project.outside(cache));
    for _ in ["miss", "hit"] {
        run(&mut command);
    }
    project.tools.take_starts();
    command
}

fn ccache(project: &Project, arguments: &str) -> Command {
    let mut command = Command::new("ccache");
    command
        .args(arguments.split(' '))
        .current_dir(project.path(""));
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command.env("CCACHE_DIR", project.outside("ccache"));
    command.env("CCACHE_TEMPDIR", project.outside("ccache-temporary"));
    command
}

fn run(command: &mut Command) {
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    assert!(status.unwrap().success(), "{command:?}");
}

/// With `CCACHE_INODECACHE`, ccache remembers each header's hash by its stat data, as we do.
fn against_ccache(project: &Project, what: &str, mode: &str) {
    let mut ours = npu_build(project, "cache");
    let mut peer = ccache(project, "g++ -std=c++20 -O2 -Iinclude -c scale.cc");
    run(peer.env(mode, "1"));
    run(&mut ccache(project, "--zero-stats"));
    let (ours, peer) = race(ROUNDS, || run(&mut ours), || run(&mut peer));
    assert!(project.tools.take_starts().is_empty());
    Outcome::of(&mut ccache(project, "--print-stats"))
        .mentions(&[&format!("direct_cache_hit\t{ROUNDS}\n")]);
    compare(what, ours, peer, Target::AtMost(0.5));
}

/// What a measuring program writes about one hit.
fn measured(project: &Project, measurer: &str, arguments: &[&str]) -> Option<String> {
    let (hit, report) = (npu_build(project, "cache"), project.outside("report"));
    let mut command = Command::new(which::which(measurer).ok()?);
    command.arg("-o").arg(&report).args(arguments);
    command.arg(hit.get_program()).args(hit.get_args());
    let variables = hit.get_envs().filter_map(|(name, it)| Some((name, it?)));
    run(command
        .env_clear()
        .envs(variables)
        .current_dir(project.path("")));
    fs::read_to_string(report).ok()
}

fn footprint(project: &Project) {
    match measured(project, "time", &["-f", "%M"]) {
        Some(kibibytes) => {
            let megabytes = kibibytes.trim().parse::<f64>().unwrap() * 1024e-6;
            row(
                "hit, peak memory in MB",
                "",
                megabytes,
                Target::AtMost(20.0),
            );
        }
        None => skip("hit, peak memory", "install GNU time"),
    }
    match measured(project, "strace", &["-f", "-e", "trace=execve"]) {
        Some(calls) => {
            let others = calls.matches("execve(").count() - 1;
            row(
                "hit, programs started",
                "",
                others as f64,
                Target::AtMost(0.0),
            );
        }
        None => skip("hit, programs started", "install strace"),
    }
}

fn with_many_entries(project: &Project) {
    const THREADS: usize = 16;
    let toolchain = &Toolchain::from_env().cache_dir(project.outside("full"));
    let fill = move |first| {
        for index in (first..ENTRIES).step_by(THREADS) {
            let text = include_str!("../tests/data/samples/passthrough_npu2/design.mlir");
            let text = text.replace("1024", &(1024 + 4 * index).to_string());
            let design = Design::from_mlir(&format!("copy{index}"), &text).unwrap();
            let built = toolchain.build(&design.no_check(), npu_build::Target::Simulator);
            built.unwrap();
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|first| _ = scope.spawn(move || fill(first))));
    let mut stats = project.command(["cache", "stats", "--json"]);
    let stats = Outcome::of(stats.env("NPU_BUILD_CACHE", project.outside("full"))).json();
    assert!(
        stats["entries"].as_u64().unwrap() >= ENTRIES as u64,
        "{stats}"
    );

    let [mut full, mut empty] = ["full", "cache"].map(|cache| npu_build(project, cache));
    let (full, empty) = race(ROUNDS, || run(&mut full), || run(&mut empty));
    compare("hit, 10,000 entries / 3", full, empty, Target::AtMost(1.05));
}

fn main() {
    if which::which("ccache").is_err() {
        return skip("cache hits", "install ccache");
    }
    let (large, small) = (&project(250), &project(16));
    for (size, project) in [(15, large), (1, small)] {
        let what = format!("hit, headers of {size} kB / ccache");
        against_ccache(project, &what, "CCACHE_NOINODECACHE");
        against_ccache(
            project,
            &format!("{what}, inode cache"),
            "CCACHE_INODECACHE",
        );
    }
    footprint(small);
    with_many_entries(small);
}
