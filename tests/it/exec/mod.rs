//! `npu-build exec`.

mod command;
