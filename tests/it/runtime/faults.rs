//! What the driver and the firmware can do wrong.

use std::process::Command;

use npu_build::{Chain, ErrorKind, LoadOptions, Result, Session};

use super::{Rig, WORDS, fails, ramp, rival, sample_artifact};
use crate::mock::{self, BOTH, CURRENT, EARLY};

/// The calls that [`whole_job`] makes, and how often.
const CALLS: [(&str, usize); 9] = [
    ("OPEN", 1),
    ("VERSION", 1),
    ("GET_INFO", 1),
    ("CREATE_BO", 6),
    ("GET_BO_INFO", 6),
    ("MMAP", 4),
    ("CREATE_HWCTX", 1),
    ("CONFIG_HWCTX", 1),
    ("EXEC_CMD", 1),
];

fn whole_job() -> Result<()> {
    let session = Session::open(0)?;
    let program = session.load(&sample_artifact())?;
    let (input, mut output) = (session.upload(&ramp(0))?, session.alloc::<i32>(WORDS)?);
    program.run((&input, &mut output))?;
    assert_eq!(output.read()?, ramp(0));
    Ok(())
}

#[test]
fn an_interrupted_ioctl_is_made_again() {
    mock::on(BOTH, |driver| {
        let others = [
            "TIMELINE_WAIT",
            "GEM_CLOSE",
            "SYNCOBJ_DESTROY",
            "DESTROY_HWCTX",
        ];
        for call in CALLS
            .map(|it| it.0)
            .into_iter()
            .chain(others)
            .filter(|&it| it != "MMAP")
        {
            driver.order(&format!("fail {call} EINTR times 3"));
            whole_job().unwrap();
            assert_eq!(driver.take_trace().matches("EINTR").count(), 3, "{call}");
        }
    });
}

#[test]
fn a_failure_of_any_call_is_an_error_with_a_remedy_and_leaks_nothing() {
    mock::on(BOTH, |driver| {
        for (call, count) in CALLS {
            for (error, nth) in ["ENOMEM", "ENOSPC"]
                .into_iter()
                .flat_map(|it| (0..count).map(move |nth| (it, nth)))
            {
                driver.order(&format!("fail {call} {error} times 1 after {nth}"));
                let said = whole_job().expect_err(call).diagnostics()[0].to_string();
                assert!(said.contains("help:"), "{call} {nth}: {said}");
            }
        }
        whole_job().unwrap();
    });
}

#[test]
fn a_run_that_ends_badly_says_how_and_offers_no_output() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        let endings = match driver.is_early() {
            true => [
                ("timeout", ErrorKind::Timeout, "NEW (1)"),
                ("new", ErrorKind::Timeout, "NEW (1)"),
            ],
            false => [
                ("timeout", ErrorKind::Timeout, "TIMEOUT (8)"),
                ("new", ErrorKind::Run, "without starting it"),
            ],
        };
        let others = [
            ("abort", ErrorKind::Run, "ABORT (6)"),
            ("error", ErrorKind::Run, "ERROR (5)"),
        ];
        for (ending, kind, text) in endings.into_iter().chain(others) {
            driver.order(&format!("end {ending}"));
            fails(rig.start().wait(), kind, &[text]);
            fails(rig.output.read(), kind, &["a run that failed", text]);
            rig.works();
        }
    });
}

#[test]
fn a_hang_comes_with_the_health_report() {
    mock::on(&[CURRENT], |driver| {
        driver.order("end timeout");
        let texts = [
            "context pc 0x28b0",
            "DMA error in the shim module of tile (2, 0)",
            "instruction 7: wait for S2MM 0",
            "tdr_timeout_ms",
        ];
        fails(Rig::on_npu().start().wait(), ErrorKind::Timeout, &texts);
    });
}

#[test]
fn a_failure_that_nobody_awaits_spoils_what_is_made_from_it() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        let mut last = rig.buffer();
        driver.order("end error");
        drop(rig.start());
        fails(
            rig.program.run((&rig.output, &mut last)),
            ErrorKind::Run,
            &["ERROR (5)"],
        );
        fails(last.read(), ErrorKind::Run, &["ERROR (5)"]);
    });
}

#[test]
fn only_the_part_of_a_failed_output_that_is_written_again_can_be_read() {
    mock::on(&[CURRENT], |driver| {
        let mut rig = Rig::on_npu();
        driver.order("end error");
        drop(rig.start());
        rig.output.upload(10, &[1, 2]).unwrap();
        let mut part = [0; 2];
        rig.output.download(10, &mut part).unwrap();
        assert_eq!(part, [1, 2]);
        for offset in [9, 11] {
            fails(
                rig.output.download(offset, &mut part),
                ErrorKind::Run,
                &["a run that failed"],
            );
        }
    });
}

#[test]
fn a_run_mends_and_spoils_only_the_part_of_a_buffer_that_it_reaches() {
    mock::on(&[CURRENT], |driver| {
        let rig = Rig::on_npu();
        let mut long = rig.session.alloc::<i32>(2 * WORDS).unwrap();
        driver.order("end error");
        drop(rig.program.run((&rig.input, long.slice_mut(WORDS / 2..))));
        rig.program.run((&rig.input, &mut long)).unwrap();
        long.download(0, &mut [0; WORDS]).unwrap();
        long.download(WORDS * 3 / 2, &mut [0; WORDS / 2]).unwrap();
        fails(
            long.download(WORDS, &mut [0]),
            ErrorKind::Run,
            &["a run that failed"],
        );
    });
}

#[test]
fn a_future_ends_though_a_wait_for_it_has_failed() {
    mock::on(&[CURRENT], |driver| {
        let mut rig = Rig::on_npu();
        // The future's own look comes first, and then its thread's wait.
        driver.order("hold;stays-open;fail TIMELINE_WAIT EIO times 1 after 1");
        let run = rig.start();
        let awaiting = std::thread::spawn(|| super::suite::block_on(run));
        let trace = std::env::var("NPU_MOCK_TRACE").unwrap();
        let waits = || {
            std::fs::read_to_string(&trace)
                .unwrap()
                .matches("TIMELINE_WAIT")
                .count()
        };
        crate::common::wait_until(|| waits() >= 4);
        driver.order("release");
        awaiting.join().unwrap().unwrap();
    });
}

#[test]
fn a_chain_that_outlives_its_programs_and_buffers_leaks_nothing() {
    mock::on(BOTH, |driver| {
        let chain = chain_of_30(&mut Rig::on_npu());
        drop(chain.start().unwrap());
        assert!(driver.take_trace().contains("DESTROY_HWCTX"));
    });
}

fn chain_of_30(rig: &mut Rig) -> Chain {
    let mut chain = Chain::new();
    for _ in 0..30 {
        chain
            .push(&rig.program, (&rig.input, &mut rig.output))
            .unwrap();
    }
    chain
}

/// Linux 6.14 can report such a chain as completed.
#[test]
fn a_failed_chain_names_its_step() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        for step in [0, 3, 27] {
            driver.order(&format!("end error at {step}"));
            let text = format!("step {step} of a chain of 30");
            fails(chain_of_30(&mut rig).run(), ErrorKind::Run, &[&text]);
            fails(rig.output.read(), ErrorKind::Run, &[&text]);
            rig.works();
        }
    });
}

#[test]
fn a_hung_chain_has_its_step_its_report_and_the_limit_of_its_driver() {
    mock::on(&[CURRENT, "minor 8", "legacy"], |driver| {
        let mut rig = Rig::on_npu();
        let limit = match &*rig.session.npu().unwrap().status().unwrap().driver {
            "0.8" => "a fixed limit of 60 s",
            "1.0" => "`timeout_in_sec`",
            _ => "`tdr_timeout_ms`",
        };
        driver.order("end timeout at 3");
        let texts = ["the run hung", "step 3 of", "context pc 0x28b0", limit];
        fails(chain_of_30(&mut rig).run(), ErrorKind::Timeout, &texts);
        rig.works();
    });
}

#[test]
fn a_chain_whose_second_packet_is_refused_has_failed() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        driver.order("fail EXEC_CMD ENOMEM times 1 after 1");
        fails(
            chain_of_30(&mut rig).run(),
            ErrorKind::Run,
            &["ENOMEM", "step 24"],
        );
        rig.works();
    });
}

#[test]
fn a_failed_wait_leaves_the_buffers_in_use() {
    mock::on(BOTH, |driver| {
        let mut rig = Rig::on_npu();
        driver.order("fail TIMELINE_WAIT EIO times 2");
        fails(
            rig.start().wait(),
            ErrorKind::Run,
            &["wait for a run", "EIO", "rescan the PCI bus or reboot"],
        );
        fails(
            rig.input.write(),
            ErrorKind::Run,
            &["wait for a run", "EIO"],
        );
        rig.works();
    });
}

#[test]
fn the_heap_grows_when_the_driver_asks() {
    mock::on(&[CURRENT], |driver| {
        for left in [0, 128 << 10, 160 << 10] {
            driver.order(&format!("heap-used {}", (64 << 20) - left));
            Rig::on_npu().works();
            let trace = driver.take_trace();
            assert!(
                trace.contains("fails with EAGAIN\nCREATE_BO heap2"),
                "{trace}"
            );
        }
    });
}

#[test]
fn a_full_heap_is_told_from_a_full_device() {
    mock::on(BOTH, |driver| {
        let heap = if driver.is_early() {
            64 << 20
        } else {
            512 << 20
        };
        for left in [0, 128 << 10, 160 << 10] {
            driver.order(&format!("heap-used {}", heap - left));
            fails(
                whole_job(),
                ErrorKind::Run,
                &["heap is full", "drop the programs"],
            );
        }
    });
}

#[test]
fn with_no_free_context_the_holders_are_named() {
    mock::on(BOTH, |driver| {
        driver.order("foreign 15");
        let (session, keep) = (
            Session::open(0).unwrap(),
            LoadOptions::new().keep_state(true),
        );
        let kept = session.load_with(&sample_artifact(), &keep).unwrap();
        let ours = format!("process {}", std::process::id());
        let texts = ["no free context", "process 1", "(15 contexts)", &ours];
        fails(session.load(&rival(1)), ErrorKind::Unavailable, &texts);
        drop(kept);
        session.load(&rival(1)).unwrap();
    });
}

#[test]
fn on_linux_6_14_a_context_survives_a_child_process() {
    mock::on(&[EARLY], |_| {
        let mut rig = Rig::on_npu();
        let mut compiler = Command::new("cc");
        let compiler = compiler.arg("--version").env_remove("LD_PRELOAD");
        assert!(compiler.output().unwrap().status.success());
        rig.works();
    });
}
