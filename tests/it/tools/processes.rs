//! The tools stop and end with npu-build, and leave nothing to pile up.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use npu_build::{CancelToken, Design, ErrorKind, Target, Toolchain};

use crate::common::project::{NONE, Project, SCALE};
use crate::common::wait_until;

/// A build that is held up in a child of aiecc.
struct Stalled {
    build: Child,
    sleeper: u32,
}

impl Stalled {
    fn start(project: &Project) -> Self {
        let file = project.outside("sleeper");
        project.tools.after("aiecc", &sleep_script(&file));
        let mut command = project.tools.command(project, SCALE.split(' '));
        let build = command.stderr(Stdio::null()).process_group(0).spawn();
        wait_until(|| file.exists());
        project.tools.after("aiecc", "");
        Self {
            build: build.unwrap(),
            sleeper: fs::read_to_string(file).unwrap().trim().parse().unwrap(),
        }
    }

    fn send(&self, signal: Signal) {
        kill(Pid::from_raw(self.build.id().cast_signed()), signal).unwrap();
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        let _ = self.build.kill();
        let _ = self.build.wait();
    }
}

/// Writes its process id to `file`, and sleeps.
fn sleep_script(file: &Path) -> String {
    format!("echo $$ > {file:?}.new; mv {file:?}.new {file:?}; exec sleep 600")
}

/// `S` for sleeping, `T` for stopped and `Z` for ended.
fn state(process: u32) -> char {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let state = stat.rsplit_once(") ").and_then(|it| it.1.chars().next());
    state.unwrap_or('Z')
}

#[test]
fn the_tools_stop_continue_and_die_with_the_build() {
    let project = Project::new();
    let stalled = Stalled::start(&project);
    for (signal, expected) in [
        (Signal::SIGTSTP, 'T'),
        (Signal::SIGCONT, 'S'),
        (Signal::SIGTSTP, 'T'),
        (Signal::SIGKILL, 'Z'),
    ] {
        stalled.send(signal);
        wait_until(|| [stalled.build.id(), stalled.sleeper].map(state) == [expected; 2]);
    }
}

#[test]
fn a_killed_builds_folder_goes_and_a_running_ones_stays() {
    let project = Project::new();
    let stalled = Stalled::start(&project);
    let in_use = project.last("aiecc").folder;
    let uncached = format!("{SCALE} --no-cache");
    project.build(&uncached).succeeds();
    assert!(in_use.exists());

    let sleeper = stalled.sleeper;
    drop(stalled);
    wait_until(|| state(sleeper) == 'Z');
    fs::create_dir(project.outside("tmp/npu-build-master")).unwrap();
    project.build(&uncached).succeeds();
    assert_eq!(project.files_in("../tmp"), ["npu-build-master"]);
}

#[test]
fn only_the_latest_failures_keep_their_folders() {
    let project = Project::new();
    project.tools.before("aiecc", "exit 1");
    for _ in 0..8 {
        project.build(SCALE).exits(1);
    }
    let last = project.last("aiecc").folder;
    project.tools.before("aiecc", "");
    project.build(SCALE).succeeds();
    assert_eq!(project.files_in("../tmp").len(), 5);
    assert!(last.join("aiecc.log").exists());
}

#[test]
fn a_tool_that_prints_without_end_is_stopped() {
    let project = Project::new();
    project.tools.before("clang++", "yes 'again and again' >&2");
    let outcome = project.build(SCALE).exits(1);
    let outcome = outcome.mentions(&["printed more than 32 MiB", "again and again"]);
    assert!(outcome.stderr.len() < 4096);
    assert_eq!(project.files_in("build"), NONE);
}

#[test]
fn a_token_stops_its_own_build_and_no_other() {
    let project = Project::new();
    let file = project.outside("sleeper");
    project.tools.after("aiecc", &sleep_script(&file));
    let design = Design::open(project.path("design.mlir"))
        .unwrap()
        .kernel(project.path("scale.cc"));
    let toolchain = Toolchain::from_env().no_cache();
    let toolchain = toolchain
        .mlir_aie(project.tools.mlir_aie())
        .peano(project.tools.peano());
    let token = CancelToken::new();
    let cancellable = toolchain.clone().cancel_token(token.clone());
    std::thread::scope(|scope| {
        let build = scope.spawn(|| cancellable.build(&design, Target::Npu));
        wait_until(|| file.exists());
        token.cancel();
        assert_eq!(
            build.join().unwrap().unwrap_err().kind(),
            ErrorKind::Interrupted
        );
    });
    let sleeper = fs::read_to_string(file).unwrap().trim().parse().unwrap();
    wait_until(|| state(sleeper) == 'Z');
    project.tools.after("aiecc", "");
    toolchain.build(&design, Target::Npu).unwrap();
}
