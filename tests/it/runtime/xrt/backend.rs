//! The runtime on the real XRT, above the mock.

use std::ffi::OsStr;
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use npu_build::{Artifact, Chain, ErrorKind, LoadOptions, Session};

use crate::common::{Outcome, Sandbox, data, xrt_loader};
use crate::mock::{self, CURRENT, Driver, EARLY, Machine};
use crate::runtime::{Rig, copying, elf, fails, npu, ramp, sample, sample_artifact, sample_code};

const LIBRARY: &str = "lib/libxrt_coreutil.so.2";

/// `program` on a machine where it can load XRT.
fn with_xrt(machine: &Machine, program: impl AsRef<OsStr>) -> Command {
    let [loader, options @ ..] = xrt_loader();
    let mut command = Command::new(loader);
    command.args(options).arg(program).env_remove("XILINX_XRT");
    machine.host_traced(&mut command);
    command
}

/// XRT closes things in an order of its own, so the mock is told to be lenient.
fn machine(orders: &str) -> Machine {
    Machine::new(&format!("{orders};lenient"))
}

/// Runs the tests that `filter` names with XRT as their back end.
fn pass_through_xrt(orders: &str, filter: &str) {
    let machine = machine(orders);
    let mut tests = with_xrt(&machine, env::current_exe().unwrap());
    tests.args([filter, "--include-ignored", "--test-threads=1"]);
    let outcome = Outcome::of(tests.env("NPU_BUILD_BACKEND", "xrt")).succeeds();
    assert!(
        !outcome.stdout.contains(" 0 passed"),
        "no test is called {filter}"
    );
}

/// Runs `test` on each of these machines, by starting the calling test again.
fn on_xrt(machines: &[&str], test: impl FnOnce(&Driver)) {
    match Driver::here() {
        Some(driver) => test(&driver),
        None => {
            (machines.iter()).for_each(|it| pass_through_xrt(it, thread::current().name().unwrap()))
        }
    }
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn the_tests_of_the_drivers_back_end_pass() {
    for test in [
        "suite::npu::",
        "in_flight::every_way_to_a_buffer",
        "in_flight::an_input_can_be_read",
        "in_flight::a_run_that_outlasts",
        "in_flight::things_can_be_dropped",
        "faults::a_run_that_ends_badly",
        "faults::a_hang_comes_with",
        "faults::a_failed_chain",
        "faults::a_chain_whose_second",
        "loading::the_kernels_and_variants",
        "loading::a_kernel_takes_16",
        "loading::a_scalar_is_checked",
        "loading::hints_reach",
        "loading::control_code_that_does_not_fit",
        "in_flight::a_future_is_pending",
        "contexts::the_least_recently_used",
        "contexts::a_context_in_use",
        "contexts::start_does_not_wait",
        "elf::a_full_elf_runs",
        "elf::arguments_are_checked",
        "elf::a_hang_in_a_chain",
        "elf::a_scratchpad_parameter_may_set",
    ] {
        pass_through_xrt(CURRENT, &format!("runtime::{test}"));
    }
    pass_through_xrt("npu1", "runtime::contexts::forty_designs");
    // There, a failed chain may read as completed, and a hung run stays new.
    for test in ["a_failed_chain", "a_run_that_ends_badly"] {
        pass_through_xrt(EARLY, &format!("runtime::faults::{test}"));
    }
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn whatever_is_refused_is_an_error_and_nothing_is_left_open() {
    let job = || -> npu_build::Result<()> {
        let session = Session::open_xrt(0)?;
        let program = session.load(&sample_artifact())?;
        let (input, mut output) = (session.upload(&ramp(0))?, session.alloc::<i32>(1024)?);
        let mut chain = Chain::new();
        chain.push(&program, (&input, &mut output))?;
        chain.push(&program, (&input, &mut output))?;
        chain.run().map(drop)
    };
    on_xrt(&[CURRENT], |driver| {
        let bos = (0..8).map(|nth| ("CREATE_BO", nth));
        for (call, nth) in bos.chain([("CREATE_HWCTX", 0), ("CONFIG_HWCTX", 0), ("EXEC_CMD", 0)]) {
            driver.order(&format!("fail {call} ENOMEM times 1 after {nth}"));
            let said = job().expect_err(call).to_string();
            assert!(
                said.contains("help:") && said.contains("memory"),
                "{call} {nth}: {said}"
            );
        }
        driver.take_trace();
        driver.order("fail EXEC_CMD EINTR times 2");
        job().unwrap();
        let trace = driver.take_trace();
        assert!(
            trace.contains(" locked"),
            "it is not XRT that maps:\n{trace}"
        );
        for [opens, closes] in [
            ["CREATE_BO", "GEM_CLOSE"],
            ["CREATE_HWCTX", "DESTROY_HWCTX"],
        ] {
            assert_eq!(
                trace.matches(opens).count(),
                trace.matches(closes).count(),
                "{trace}"
            );
        }
    });
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn a_run_is_used_again_and_threads_wait_for_one_another() {
    on_xrt(&[CURRENT], |driver| {
        let mut rig = Rig::on_npu();
        rig.works();
        driver.take_trace();
        rig.works();
        assert!(!driver.take_trace().contains("CREATE_BO"));
        thread::scope(|scope| {
            for first in 0..4 {
                let (program, input, mut output) = (
                    &rig.program,
                    rig.session.upload(&ramp(first)).unwrap(),
                    rig.buffer(),
                );
                scope.spawn(move || {
                    for _ in 0..200 {
                        program.run((&input, &mut output)).unwrap();
                        assert_eq!(output.read().unwrap(), ramp(first));
                    }
                });
            }
        });
    });
}

/// With a copy for each run, as XRT would make, the firmware would load the array anew each time.
#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn the_sequences_of_a_full_elf_share_its_pdis() {
    on_xrt(&[CURRENT], |driver| {
        let halves = Artifact::open_elf(elf::file("halves.elf")).unwrap();
        let mut rig = Rig::new(npu(), &halves);
        let swap = (rig.session).load_with(&halves, &LoadOptions::new().kernel("main:swap"));
        let (swap, mut last, mut chain) = (swap.unwrap(), rig.buffer(), Chain::new());
        chain
            .push(&rig.program, (&rig.input, &mut rig.output))
            .unwrap();
        chain.push(&swap, (&rig.output, &mut last)).unwrap();
        chain.run().unwrap();
        assert_eq!(last.read().unwrap(), elf::swapped());
        // Two PDIs, and for each step its code, and the code and the PDI of XRT's empty kernel.
        let trace = driver.take_trace();
        let counts =
            ["CREATE_HWCTX", "EXEC_CMD", "CREATE_BO dev"].map(|it| trace.matches(it).count());
        assert_eq!(counts, [1, 1, 2 + 2 * 3]);
    });
}

/// XRT hides that the driver's call failed, and would free what the NPU is using.
#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn after_a_failed_wait_a_context_is_given_up_and_frees_nothing() {
    on_xrt(&[CURRENT], |driver| {
        for steps in [1, 2] {
            let (mut rig, mut chain) = (Rig::on_npu(), Chain::new());
            for _ in 0..steps {
                chain
                    .push(&rig.program, (&rig.input, &mut rig.output))
                    .unwrap();
            }
            driver.order("fail TIMELINE_WAIT EIO");
            driver.take_trace();
            fails(chain.run(), ErrorKind::Run, &["wait for a run", "EIO"]);
            fails(rig.input.write(), ErrorKind::Run, &["EIO"]);
            drop(rig);
            assert!(!driver.take_trace().contains("GEM_CLOSE"));
        }
    });
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn dma_bufs_go_both_ways() {
    on_xrt(&[CURRENT], |_| {
        let mut rig = Rig::on_npu();
        let mut theirs = Session::open(0).unwrap().alloc::<i32>(1024).unwrap();
        // SAFETY: no view lives while another buffer on the memory is used.
        unsafe {
            let input = fs::File::from(rig.input.export().unwrap());
            input
                .write_all_at(bytemuck::cast_slice(&ramp(40)), 0)
                .unwrap();
            rig.output = rig.session.import(theirs.export().unwrap()).unwrap();
            let plain = fs::File::open(sample("insts.bin")).unwrap();
            fails(
                rig.session.import::<u8>(plain),
                ErrorKind::Unsupported,
                &["must be a dma-buf"],
            );
        }
        rig.start().wait().unwrap();
        theirs.invalidate().unwrap();
        assert_eq!(theirs.read().unwrap(), ramp(40));
    });
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn xclbins_with_one_uuid_are_not_taken_for_each_other() {
    on_xrt(&[CURRENT], |_| {
        let mut first = Rig::on_npu();
        let mut file = fs::read(data("xclbins/sixteen_buffers.xclbin")).unwrap();
        file[416..432].copy_from_slice(&fs::read(sample("final.xclbin")).unwrap()[416..432]);
        let other = Artifact::from_xclbin_bytes(&file, &copying(0, 1).to_bytes()).unwrap();
        Rig::new(first.session.clone(), &other).works();
        first.program = first.program.variant(sample_code()).unwrap();
        first.works();
    });
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn a_full_device_and_a_low_limit_on_locked_memory_are_explained() {
    on_xrt(&[CURRENT], |driver| {
        driver.order("fail MMAP EAGAIN");
        fails(Session::open_xrt(0), ErrorKind::Unavailable, &["ulimit -l"]);
        driver.order("foreign 16");
        let loaded = npu().load(&sample_artifact());
        fails(
            loaded,
            ErrorKind::Unavailable,
            &["no free context", "process 1"],
        );
    });
}

fn run_sample(mut command: Command, sandbox: &Sandbox) -> Outcome {
    sandbox.copy(&sample(""));
    sandbox.write("ramp.bin", bytemuck::cast_slice(&ramp(0)));
    let words = "run final.xclbin insts.bin --backend xrt --in 0=ramp.bin --expect 1=ramp.bin";
    Outcome::of(command.args(words.split(' ')).current_dir(sandbox.path("")))
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn the_command_line_runs_on_it_but_not_without_its_plug_in() {
    let (machine, sandbox) = (machine(CURRENT), Sandbox::new());
    let command = || with_xrt(&machine, env!("CARGO_BIN_EXE_npu-build"));
    run_sample(command(), &sandbox)
        .succeeds()
        .mentions(&["on the NPU"]);
    assert!(machine.take_trace().contains(" locked"));

    let ([.., libraries], root) = (xrt_loader(), sandbox.outside("xrt"));
    fs::create_dir_all(root.join("lib")).unwrap();
    let name = Path::new(LIBRARY).file_name().unwrap();
    symlink(libraries.join(name), root.join(LIBRARY)).unwrap();
    let mut alone = command();
    alone.env("XILINX_XRT", root);
    run_sample(alone, &sandbox)
        .exits(3)
        .mentions(&["XRT cannot open the NPU", "libxrt-npu2"]);
}

#[test]
fn a_missing_or_unsuitable_xrt_is_refused_with_the_remedy() {
    let (machine, sandbox) = (Machine::new(CURRENT), Sandbox::new());
    let run = || {
        let mut command = sandbox.command([""; 0]);
        machine
            .host(&mut command)
            .env("XILINX_XRT", sandbox.path("xrt"));
        run_sample(command, &sandbox).exits(3)
    };
    run().mentions(&[
        "cannot load XRT",
        "No such file",
        "libxrt-npu2",
        "needs no XRT",
    ]);

    let mut compiler = Command::new("cc");
    compiler
        .arg("-shared")
        .arg(sandbox.write("other.c", "int other;"));
    let other = fs::read(mock::compile(&mut compiler, "other.so")).unwrap();
    sandbox.write(&format!("xrt/{LIBRARY}"), other);
    run().mentions(&["lacks a function", "XRT 2.25"]);
}
