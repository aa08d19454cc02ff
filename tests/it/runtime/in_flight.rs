//! Safe code cannot reach memory that the device is using.
//!
//! The mock holds commands back on request, and fails the process if their memory is closed or
//! unmapped meanwhile.

use std::mem;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use npu_build::ErrorKind;

use super::suite::block_on;
use super::{Rig, WORDS, fails, ramp, rival};
use crate::mock::{self, BOTH, Driver};

/// Asserts that `action` returns only once the held commands have been let go.
#[track_caller]
fn waits<T>(driver: &Driver, action: impl FnOnce() -> T) -> T {
    let released = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(30));
            released.store(true, SeqCst);
            driver.order("release");
        });
        let result = action();
        assert!(released.load(SeqCst), "it did not wait for the device");
        result
    })
}

/// What is forgotten keeps the device open, which is then no leak of the runtime's.
pub fn forget<T>(value: T) {
    if let Some(driver) = Driver::here() {
        driver.order("stays-open");
    }
    mem::forget(value);
}

#[test]
fn every_way_to_a_buffer_waits_for_a_forgotten_run() {
    let ways: [fn(&mut Rig); 9] = [
        |rig| assert_eq!(rig.output.read().unwrap(), ramp(0)),
        |rig| rig.output.download(0, &mut [0]).unwrap(),
        |rig| rig.output.write().unwrap().fill(1),
        |rig| rig.output.invalidate().unwrap(),
        |rig| rig.output = rig.buffer(),
        |rig| rig.input.write().unwrap().fill(1),
        |rig| rig.input.upload(0, &[1]).unwrap(),
        |rig| rig.input = rig.buffer(),
        |rig| rig.program = rig.session.load(&rival(1)).unwrap(),
    ];
    mock::on(BOTH, |driver| {
        for way in ways {
            let mut rig = Rig::on_npu();
            driver.order("hold");
            forget(rig.start());
            waits(driver, || way(&mut rig));
        }
    });
}

#[test]
fn an_input_can_be_read_during_a_run() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        driver.order("hold");
        let run = rig.start();
        assert_eq!(rig.input.read().unwrap(), ramp(0));
        assert!(!run.is_finished() && !run.wait_for(Duration::from_millis(2)));
        waits(driver, || run.wait()).unwrap();
    });
}

#[test]
fn a_future_is_pending_until_the_device_is_done_and_can_be_abandoned() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        driver.order("hold");
        let mut run = pin!(rig.start());
        assert!(
            run.as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        );
        waits(driver, || block_on(run)).unwrap();

        // The thread that watches an abandoned future may outlive the test.
        driver.order("hold;stays-open");
        assert!(
            pin!(rig.start())
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        );
        assert_eq!(waits(driver, || rig.output.read()).unwrap(), ramp(0));
    });
}

#[test]
fn a_run_that_outlasts_its_timeout_has_failed_but_keeps_its_buffers() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        rig.program.set_timeout(Some(Duration::from_millis(3)));
        driver.order("hold");
        fails(rig.start().wait(), ErrorKind::Timeout, &["within 3ms"]);
        fails(block_on(rig.start()), ErrorKind::Timeout, &["within 3ms"]);
        fails(
            waits(driver, || rig.output.read()),
            ErrorKind::Timeout,
            &["a run that failed"],
        );
        rig.works();
    });
}

#[test]
fn things_can_be_dropped_in_any_order_from_any_thread() {
    mock::on(BOTH, |driver| {
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..100 {
            let mut rig = Rig::on_npu();
            let variant = rig.program.variant(super::sample_code()).unwrap();
            let runs = (
                rig.start(),
                variant.start((&rig.input, &mut rig.output)).unwrap(),
            );
            let mut things: [Box<dyn Send>; _] = [
                Box::new(runs.0),
                Box::new(runs.1),
                Box::new(variant),
                Box::new(rig.session),
                Box::new(rig.program),
                Box::new(rig.input),
                Box::new(rig.output),
            ];
            random.shuffle(&mut things);
            thread::scope(|scope| {
                for thing in things {
                    if round % 2 == 0 {
                        scope.spawn(|| drop(thing));
                    }
                }
            });
            assert!(driver.take_trace().contains("GEM_CLOSE heap1"));
        }
    });
}

#[test]
fn eight_threads_share_a_session_for_100_000_launches() {
    mock::on(BOTH, |driver| {
        driver.order("untraced");
        // On 6.14 each call crosses to another thread, which is slow on a busy machine.
        let launches = if driver.is_early() { 1_250 } else { 12_500 };
        let rig = Rig::on_npu();
        let programs = [&rig.program, &rig.session.load(&rival(1)).unwrap()];
        let work = |thread: i32| {
            let (mut input, mut output) = (rig.buffer(), rig.buffer());
            for launch in 0..launches {
                let mark = [thread, launch];
                input.upload(WORDS - 2, &mark).unwrap();
                let run = programs[launch as usize % 2].start((&input, &mut output));
                if launch % 3 == 0 {
                    run.unwrap().wait().unwrap();
                }
                let mut seen = [0; 2];
                output.download(WORDS - 2, &mut seen).unwrap();
                assert_eq!(seen, mark);
            }
        };
        thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || work(thread));
            }
        });
        let runs = programs.map(|program| program.timings().runs);
        assert_eq!(runs, [4 * launches as u64; 2]);
    });
}
