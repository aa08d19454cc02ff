#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| npu_build::fuzz::manifest(bytes));
