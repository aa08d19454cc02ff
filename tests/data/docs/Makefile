# The doubles' instructions move no data, so the run takes the real aiecc's.
run:
	$(PEANO_INSTALL_DIR)/bin/clang++ --target=aie2p-none-unknown-elf -c mul.cc
	aiecc --get-xclbin design.mlir
	npu-build run --backend npu aie.xclbin mul.insts.bin
