//! The `npu-build` program.

fn main() -> std::process::ExitCode {
    npu_build::internal::main(std::env::args_os().collect())
}
