//! Host programs that fork, handle signals, have few descriptors, or cannot use their NPU.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{env, fs};

use nix::libc;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use npu_build::{Chain, ErrorKind, Session, Target};

use super::{Rig, fails, ramp, sample_code};
use crate::common::Outcome;
use crate::mock::{self, BOTH, CURRENT, Driver, EARLY, Machine};

/// The signal that ended a child that did this, if any did. A panic counts as `SIGABRT`.
fn in_child(work: impl FnOnce()) -> Option<Signal> {
    // SAFETY: the child only allocates, which glibc allows, and never returns from here.
    match unsafe { fork() }.unwrap() {
        // SAFETY: as above.
        ForkResult::Child => unsafe {
            libc::alarm(60);
            if catch_unwind(AssertUnwindSafe(work)).is_err() {
                libc::abort();
            }
            libc::_exit(0)
        },
        ForkResult::Parent { child } => match waitpid(child, None).unwrap() {
            WaitStatus::Exited(_, 0) => None,
            WaitStatus::Signaled(_, signal, _) => Some(signal),
            other => panic!("{other:?}"),
        },
    }
}

pub fn a_forked_child_is_refused_and_leaves_its_parent_alone(mut rig: Rig) {
    let (run, mut chain, mut other) = (rig.start(), Chain::new(), rig.buffer());
    assert!(run.wait_for(std::time::Duration::MAX));
    chain.push(&rig.program, (&rig.input, &mut other)).unwrap();
    let address = rig.output.read().unwrap().as_ptr();
    let trace = || Driver::here().map(|it| it.take_trace()).unwrap_or_default();
    trace();

    let mut handles = Some((rig, run, chain));
    let refused = in_child(|| {
        let (mut rig, run, chain) = handles.take().unwrap();
        let outcomes = [
            rig.program.run((&rig.input, &mut rig.output)).map(drop),
            rig.program.variant(sample_code()).map(drop),
            rig.session.alloc::<u8>(1).map(drop),
            rig.input.read().map(drop),
            rig.input.write().map(drop),
            rig.input.upload(0, &[9]),
            run.wait().map(drop),
            chain.run().map(drop),
        ];
        for outcome in outcomes {
            fails(outcome, ErrorKind::Usage, &["forked child", "new session"]);
        }
    });
    assert_eq!((refused, trace()), (None, String::new()));
    let has_memory = in_child(|| {
        // SAFETY: this only asks whether the page is mapped.
        let asked = unsafe { libc::msync(address.cast_mut().cast(), 1, libc::MS_ASYNC) };
        assert_eq!(asked, -1);
    });
    assert_eq!(has_memory, None);

    let (mut rig, run, chain) = handles.unwrap();
    run.wait().and_then(|_| chain.run()).unwrap();
    assert_eq!(other.read().unwrap(), ramp(0));
    rig.works();
}

#[test]
fn a_forked_child_can_open_a_session_of_its_own() {
    mock::on(BOTH, |_| {
        let mut rig = Rig::on_npu();
        assert_eq!(in_child(|| Rig::on_npu().works()), None);
        rig.works();
    });
}

/// The masks of blocked signals of the threads that keep the device's descriptor.
fn driver_threads() -> Vec<u64> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses = threads.map(|it| fs::read_to_string(it.path().join("status")).unwrap());
    let mask = |status: String| {
        let mask = status.lines().find_map(|it| it.strip_prefix("SigBlk:\t"));
        u64::from_str_radix(mask.unwrap(), 16).unwrap()
    };
    statuses
        .filter(|it| it.contains("npu-driver"))
        .map(mask)
        .collect()
}

#[test]
fn only_old_drivers_need_threads_and_those_take_no_signals() {
    mock::on(&[EARLY, "minor 6", CURRENT], |driver| {
        let before = SigSet::thread_get_mask().unwrap();
        let mut rig = Rig::on_npu();
        rig.works();
        assert_eq!(SigSet::thread_get_mask().unwrap(), before);
        let masks = driver_threads();
        assert_eq!(masks.is_empty(), !driver.is_early());
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGCHLD, libc::SIGRTMAX()] {
            assert!(masks.iter().all(|mask| mask >> (signal - 1) & 1 == 1));
        }
    });
}

#[test]
fn five_thousand_buffers_fit_under_1024_descriptors() {
    mock::on(BOTH, |driver| {
        driver.order("untraced");
        setrlimit(Resource::RLIMIT_NOFILE, 1024, 1024).unwrap();
        let rig = Rig::on_npu();
        let mut buffers: Vec<_> = (0..5000).map(|_| rig.buffer()).collect();
        rig.program.run((&rig.input, &mut buffers[4999])).unwrap();
        assert_eq!(buffers[4999].read().unwrap(), ramp(0));
    });
}

/// It starts itself again, with the harness capturing what it prints.
#[test]
fn taking_the_simulator_beside_an_npu_is_explained_even_in_a_passing_test() {
    if Driver::here().is_some() {
        for _ in 0..2 {
            assert_eq!(Session::auto().unwrap().target(), Target::Simulator);
        }
        return;
    }
    let said = |machine: &Machine, backend| {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([std::thread::current().name().unwrap(), "--exact"]);
        let outcome = Outcome::of(machine.host(again.env("NPU_BUILD_BACKEND", backend)));
        outcome.succeeds().stderr.clone()
    };
    let machine = Machine::new("fail OPEN EACCES times 2");
    let warning = said(&machine, "");
    assert_eq!(
        warning.matches("on the simulator, not on the NPU").count(),
        1
    );
    assert!(warning.contains("Permission denied") && warning.contains("usermod"));
    assert_eq!(said(&machine, "sim"), "");

    fs::remove_dir_all(machine.path("sys/class")).unwrap();
    fs::remove_dir_all(machine.path("sys/bus/pci/drivers")).unwrap();
    assert!(said(&machine, "auto").contains("modprobe"));
    fs::remove_dir_all(machine.path("sys")).unwrap();
    assert_eq!(said(&machine, "auto"), "");
}

#[test]
fn an_embedded_design_with_no_build_for_the_npu_says_why_and_never_simulates() {
    mock::on(&[CURRENT], |_| {
        let embedded = npu_build::__Embedded::new("gain", &[], &[b"{}"], true);
        let outcome = embedded.load(&Session::auto().unwrap(), &Default::default());
        let texts = ["AMD's tools were missing", "npu-build setup"];
        fails(outcome, ErrorKind::Unavailable, &texts);
    });
}
