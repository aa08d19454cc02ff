//! More programs than the device has contexts.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use npu_build::{Artifact, ErrorKind, LoadOptions, Program, Session};

use super::{Rig, WORDS, fails, npu, ramp, rival};
use crate::common::{data, wait_until};
use crate::mock::{self, BOTH, CURRENT};

/// The sample for npu1, which has 6 contexts, under another UUID.
fn npu1_design(number: u8) -> Artifact {
    let file = |name| fs::read(data("samples/passthrough_npu1").join(name)).unwrap();
    let mut xclbin = file("final.xclbin");
    xclbin[416] ^= number;
    Artifact::from_xclbin_bytes(&xclbin, &file("insts.bin")).unwrap()
}

#[test]
fn forty_designs_take_turns_on_six_contexts_from_four_threads_whatever_fails() {
    const FAULTS: [&str; 8] = [
        "fail CREATE_HWCTX ENOMEM",
        "fail CREATE_HWCTX EINTR times 3",
        "fail CONFIG_HWCTX EINVAL",
        "fail CREATE_BO ENOMEM",
        "fail EXEC_CMD ENOMEM",
        "fail TIMELINE_WAIT EINTR times 2",
        "end error",
        "end timeout",
    ];
    mock::on(&["npu1", "npu1;6.14"], |driver| {
        driver.order("untraced");
        let session = npu();
        let load = |number| session.load(&npu1_design(number)).unwrap();
        let programs: Vec<_> = (0..40).map(load).collect();
        let buffers = [(); 4].map(|()| [(); 3].map(|()| session.alloc::<i32>(WORDS).unwrap()));
        let (failures, injected) = (AtomicUsize::new(0), AtomicUsize::new(0));
        thread::scope(|scope| {
            for (thread, [mut input, mut middle, mut output]) in (0..).zip(buffers) {
                let (programs, failures, injected) = (&programs, &failures, &injected);
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(thread as u64);
                    for turn in 0..120 {
                        if turn % 10 == 5 {
                            driver.order(FAULTS[injected.fetch_add(1, Relaxed) % FAULTS.len()]);
                        }
                        let data = ramp((1000 * thread + turn) as i32);
                        input.upload(0, &data).unwrap();
                        let first = &programs[(10 * thread + turn) % 40];
                        let second = &programs[random.usize(..40)];
                        let outcome = (first.start((&input, &mut middle)))
                            .and_then(|_unawaited| second.run((&middle, &mut output)));
                        match outcome {
                            Ok(_) => assert_eq!(output.read().unwrap(), data),
                            Err(_) => _ = failures.fetch_add(1, Relaxed),
                        }
                    }
                });
            }
        });
        // A fault fails one run, and those that read its output. Two of the eight are retried.
        let (failures, injected) = (failures.into_inner(), injected.into_inner());
        assert!(
            (1..=injected * 6 / 8).contains(&failures),
            "{failures} of {injected}"
        );
        assert!(session.counts().evictions > 400, "{:?}", session.counts());
        assert!(session.npu().unwrap().status().unwrap().contexts.len() <= 6);
    });
}

/// Whether running `program` took a new context.
fn was_evicted(rig: &mut Rig, program: &Program, driver: &mock::Driver) -> bool {
    driver.take_trace();
    program.run((&rig.input, &mut rig.output)).unwrap();
    driver.take_trace().contains("CREATE_HWCTX tiles")
}

#[test]
fn the_least_recently_used_is_evicted_unless_it_keeps_its_state() {
    mock::on(BOTH, |driver| {
        driver.order("foreign 13");
        let (session, keep) = (npu(), LoadOptions::new().keep_state(true));
        let kept = session.load_with(&rival(1), &keep).unwrap();
        let mut rig = Rig::new(session.clone(), &rival(2));
        let old = session.load(&rival(3)).unwrap();
        rig.works();
        let new = session.load(&rival(4)).unwrap();
        assert_eq!(session.counts().evictions, 1);
        assert!(!was_evicted(&mut rig, &kept, driver) && !was_evicted(&mut rig, &new, driver));
        assert!(was_evicted(&mut rig, &old, driver));
        assert!(!was_evicted(&mut rig, &new, driver));

        let _all_kept = [5, 6].map(|it| session.load_with(&rival(it), &keep).unwrap());
        let texts = ["no free context", "keep_state"];
        fails(rig.start().wait(), ErrorKind::Unavailable, &texts);
        fails(rig.output.read(), ErrorKind::Unavailable, &texts);
        drop(kept);
        rig.works();
    });
}

#[test]
fn a_context_in_use_is_evicted_only_after_its_runs_and_start_does_not_wait_for_that() {
    mock::on(BOTH, |driver| {
        driver.order("foreign 15");
        let session = npu();
        let mut evicted = Rig::new(session.clone(), &rival(1));
        let mut busy = Rig::new(session, &rival(2));
        driver.order("hold");
        let runs = [busy.start(), evicted.start(), busy.start()];
        assert!(!runs[1].wait_for(Duration::from_millis(20)));
        driver.order("release");
        runs.into_iter().for_each(|it| drop(it.wait().unwrap()));
        assert_eq!(busy.output.read().unwrap(), ramp(0));
        assert_eq!(evicted.output.read().unwrap(), ramp(0));
    });
}

#[test]
fn start_does_not_wait_for_another_programs_output() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        let (other, mut last) = (rig.session.load(&rival(1)).unwrap(), rig.buffer());
        driver.order("hold");
        // Each run reads what the one before writes, and overwrites what that one reads.
        drop(rig.start());
        for _ in 0..50 {
            drop(other.start((&rig.output, &mut last)).unwrap());
            drop(rig.program.start((&last, &mut rig.output)).unwrap());
        }
        let mut unused = rig.buffer();
        let cancelled = other.start((&rig.output, &mut unused)).unwrap();
        cancelled.cancel();
        assert!(!cancelled.is_finished());
        assert_eq!(rig.session.counts().launches, 1);
        driver.order("release");
        // They go on with nobody waiting.
        wait_until(|| rig.session.counts().launches == 101);
        assert_eq!(rig.session.counts().context_switches, 100);
        assert_eq!(last.read().unwrap(), ramp(0));
        fails(cancelled.wait(), ErrorKind::Interrupted, &["cancelled"]);
    });
}

#[test]
fn a_full_heap_evicts_too() {
    mock::on(&["6.14"], |driver| {
        // There is room for one context with its PDI, and for two programs' instructions.
        driver.order(&format!("heap-used {}", (64 << 20) - (256 << 10)));
        let mut first = Rig::on_npu();
        Rig::new(first.session.clone(), &rival(1)).works();
        assert_eq!(first.session.counts().evictions, 1);
        first.works();
    });
}

#[test]
fn an_npu_is_kept_awake_while_a_program_keeps_its_state() {
    mock::on(&[CURRENT], |driver| {
        let keep = LoadOptions::new().keep_state(true);
        let _program = Session::open(0)
            .unwrap()
            .load_with(&rival(1), &keep)
            .unwrap();
        driver.take_trace();
        let trace = std::env::var("NPU_MOCK_TRACE").unwrap();
        wait_until(|| fs::read_to_string(&trace).unwrap().contains("GET_INFO"));
    });
}
