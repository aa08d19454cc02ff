//! What only an NPU's buffers do.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use npu_build::{ErrorKind, Session};
use tempfile::NamedTempFile;
use tracing::Level;

use super::{Rig, WORDS, fails, npu, ramp};
use crate::mock::{self, BOTH, CURRENT, EARLY};

fn log_of(work: impl FnOnce()) -> String {
    let file = NamedTempFile::new().unwrap();
    let logger = tracing_subscriber::fmt().with_max_level(Level::TRACE);
    let logger = logger.with_writer(Arc::new(file.reopen().unwrap()));
    tracing::subscriber::with_default(logger.finish(), work);
    fs::read_to_string(file).unwrap()
}

/// Asserts which ranges of bytes `work` flushes from the CPU's caches.
#[track_caller]
fn flushes<T>(ranges: &[&str], work: impl FnOnce() -> npu_build::Result<T>) {
    let log = log_of(|| drop(work().unwrap()));
    let flushed = log
        .lines()
        .filter_map(|line| line.split_once("flushing bytes="));
    assert_eq!(flushed.map(|it| it.1).collect::<Vec<_>>(), ranges);
}

#[test]
fn caches_are_flushed_when_needed_and_only_then() {
    mock::on(&[CURRENT], |_| {
        const ALL: &str = "0..4096";
        let mut rig = Rig::on_npu();
        // The output's zeros may be cached, but an upload goes straight to memory.
        flushes(&[ALL], || rig.start().wait());
        flushes(&[], || rig.start().wait());
        flushes(&["8..12"], || rig.output.download(2, &mut [0]));
        flushes(&[ALL], || rig.output.read());
        flushes(&[], || rig.output.read());
        flushes(&[], || rig.input.read());
        flushes(&[], || rig.input.write());
        flushes(&[ALL], || rig.start().wait());
        flushes(&[], || rig.input.upload(3, &[1; 100]));
        flushes(&[], || rig.start().wait());
        flushes(&[ALL], || rig.output.write());
        flushes(&[ALL], || rig.input.flush());
        flushes(&[ALL], || rig.input.invalidate());
    });
}

#[test]
fn opening_loading_and_running_have_spans() {
    mock::on(&[CURRENT], |_| {
        let log = log_of(|| {
            let mut rig = Rig::on_npu();
            rig.program.run((&rig.input, &mut rig.output)).unwrap();
        });
        for text in [
            "open{path=/dev/accel/accel0}",
            "load{program=",
            "run{program=",
            "finished",
        ] {
            assert!(log.contains(text), "no `{text}` in:\n{log}");
        }
    });
}

#[test]
fn a_driver_may_give_buffers_addresses_of_its_own() {
    mock::on(&["iova"], |_| Rig::on_npu().works());
}

#[test]
fn an_exported_buffer_is_the_same_memory_and_keeps_its_handle_when_imported() {
    mock::on(BOTH, |_| {
        let mut rig = Rig::on_npu();
        // SAFETY: no view lives while the file is written.
        let shared = File::from(unsafe { rig.input.export() }.unwrap());
        shared
            .write_all_at(bytemuck::cast_slice(&ramp(40)), 0)
            .unwrap();
        // SAFETY: as above.
        rig.input = unsafe { rig.session.import(&shared) }.unwrap();
        rig.start().wait().unwrap();
        assert_eq!(rig.output.read().unwrap(), ramp(40));
    });
}

#[test]
fn a_run_writes_to_another_devices_memory() {
    mock::on(&[CURRENT], |_| {
        let mut rig = Rig::on_npu();
        let mut theirs = npu().alloc::<i32>(WORDS).unwrap();
        // SAFETY: no view lives during the run.
        rig.output = unsafe { rig.session.import(theirs.export().unwrap()) }.unwrap();
        rig.start().wait().unwrap();
        theirs.invalidate().unwrap();
        assert_eq!(theirs.read().unwrap(), ramp(0));
    });
}

#[test]
fn what_cannot_be_imported_is_refused() {
    mock::on(&[EARLY], |_| {
        let (session, plain) = (npu(), NamedTempFile::new().unwrap());
        let mut theirs = npu().alloc::<i32>(WORDS).unwrap();
        // SAFETY: nothing is viewed.
        unsafe {
            fails(
                session.import::<u8>(theirs.export().unwrap()),
                ErrorKind::Unsupported,
                &["6.14"],
            );
            fails(
                session.import::<u8>(&plain),
                ErrorKind::Unsupported,
                &["must be a dma-buf"],
            );
            fails(
                Session::simulator().import::<u8>(&plain),
                ErrorKind::Unsupported,
                &["only an NPU's"],
            );
        }
    });
}
