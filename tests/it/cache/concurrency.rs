//! Many builds at once, on one cache.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::project::*;

const PROCESSES: u64 = 16;
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

fn start(mut command: Command) -> Child {
    let command = command.stdout(Stdio::null()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
fn finish(mut child: Child) {
    wait_until("a build", || child.try_wait().unwrap().is_some());
    let output = child.wait_with_output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains("warning"), "{log}");
}

/// Starts a build, and holds it in `tool` until the file `go` appears.
fn start_and_hold(project: &Project, tool: &str) -> Child {
    let [held, go] = ["held", "go"].map(|name| project.path(name));
    let wait = format!("while [ -e {held:?} ] && [ ! -e {go:?} ]; do sleep 0.02; done");
    (project.tools).before(tool, &format!("if mkdir {held:?} 2>&-; then {wait}; fi"));
    let child = start(project.building(&[]));
    wait_until(tool, || held.exists());
    child
}

#[test]
fn builds_of_one_key_compile_once() {
    let project = Project::new();
    let copies: Vec<_> = (0..PROCESSES)
        .map(|n| project.copy(&format!("{n}")))
        .collect();
    // Half of them share only the kernel with the others.
    (copies.iter().step_by(2)).for_each(|it| it.replace("scale.mlir", "2 : i32", "3 : i32"));
    let children: Vec<_> = copies.iter().map(|it| start(it.building(&[]))).collect();
    children.into_iter().for_each(finish);
    assert_eq!(project.tools.take_tools(), ["aiecc", "aiecc", "clang++"]);
}

#[test]
fn a_waiting_build_takes_over_from_one_that_is_killed() {
    let project = Project::new();
    let mut holder = start_and_hold(&project, "clang++");
    let waiter = start(project.building(&[]));
    thread::sleep(Duration::from_millis(100));
    holder.kill().unwrap();
    holder.wait().unwrap();
    // The compiler that it started lives on, and must not hold the lock.
    finish(waiter);
    project.starts(&[], NOTHING);
}

#[test]
fn gc_spares_what_a_running_build_uses() {
    let project = Project::unchecked();
    project.starts(&[], BOTH);
    project.replace("scale.mlir", "2 : i32", "3 : i32");
    let build = start_and_hold(&project, "aiecc");
    let report = project.upkeep(&["gc", "--max-size=0"]).succeeds().json();
    assert_eq!(report["kept"]["entries"], 1, "the kernel's object");
    assert_eq!(report["removed"]["entries"], 2);
    project.write("go", "");
    finish(build);
    project.replace("scale.mlir", "3 : i32", "2 : i32");
    project.starts(&[], AIECC);
}

#[test]
fn builds_survive_kills_gc_and_clear() {
    let project = Project::new();
    project.write("include/factor.h", factor("N"));
    let defines = ["-DN=1", "-DN=2", "-DN=3", "-DN=4"];
    let expected = defines.map(|define| project.uncached(&[define]));
    let rounds = std::env::var("NPU_BUILD_TEST_SEEDS").map_or(1, |it| it.parse().unwrap()) * 6;

    let worker = |seed| {
        let (mut rng, project) = (
            fastrand::Rng::with_seed(seed),
            project.copy(&format!("{seed}")),
        );
        for round in 0..rounds {
            let (choice, folder) = (rng.usize(..defines.len()), format!("out{round}"));
            let mut child = start(project.building(&[defines[choice], "-o", &folder]));
            if rng.u8(..5) < 2 {
                // From a millisecond to a second, so as to strike in every phase.
                thread::sleep(Duration::from_secs_f64(0.001 * 1000_f64.powf(rng.f64())));
                child.kill().unwrap();
                child.wait().unwrap();
            } else {
                finish(child);
                assert!(project.outputs(&folder) == expected[choice]);
            }
            for (name, expected) in ["scale.xclbin", "scale.insts.bin"]
                .iter()
                .zip(&expected[choice])
            {
                let left = std::fs::read(project.path(&folder).join(name)).ok();
                assert!(
                    left.is_none_or(|left| left == *expected),
                    "a partial {name}"
                );
            }
        }
    };
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let chores: [&[&str]; 4] = [
                &["gc", "--max-size=60K"],
                &["verify"],
                &["gc", "--max-size=0"],
                &["clear"],
            ];
            for chore in chores
                .iter()
                .cycle()
                .take_while(|_| !done.load(Ordering::Relaxed))
            {
                project.upkeep(chore).succeeds();
                thread::sleep(Duration::from_millis(30));
            }
        });
        let workers: Vec<_> = (0..PROCESSES)
            .map(|seed| scope.spawn(move || worker(seed)))
            .collect();
        let results: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
        done.store(true, Ordering::Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    project.upkeep(&["verify"]).succeeds();
    project.is_right(&[defines[0]]);
}

#[test]
fn a_build_says_that_it_waits_for_another_and_can_be_interrupted() {
    let project = Project::new();
    let holder = start_and_hold(&project, "aiecc");
    let mut waiter = start(project.building(&[]));
    let mut log = BufReader::new(waiter.stderr.take().unwrap()).lines();
    let line = log.next().unwrap().unwrap();
    assert_eq!(line.trim(), "Waiting for another build of scale");
    // A shell makes its background jobs ignore SIGINT.
    kill(Pid::from_raw(waiter.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert!(!waiter.wait().unwrap().success());
    project.write("go", "");
    finish(holder);
}
