fn main() {
    npu_build::Build::new()
        .manifest("npu.toml")
        .simulator(true)
        .compile();
}
