# As mlir-aie's examples are built. XRT is the tree that .ci/xrt unpacks.
LIBRARIES = $(XRT)/usr/lib/x86_64-linux-gnu

run: host build/final.xclbin
	./host run build/final.xclbin build/insts.bin 4096 1
	./host list build/final.xclbin build/insts.bin 4096 1

build/kernel.o: kernel.cc
	mkdir -p build
	cd build && $(PEANO_INSTALL_DIR)/bin/clang++ -O2 -std=c++20 --target=aie2p-none-unknown-elf -c ../$< -o $(@F)

build/final.xclbin: design.mlir build/kernel.o
	cd build && aiecc --get-xclbin --xclbin-name=$(@F) --get-npu-insts --npu-insts-name=insts.bin ../$<

host: host.cc
	$(CXX) -std=c++17 $< -o $@ -idirafter $(XRT)/usr/include $(LIBRARIES)/libxrt_coreutil.so \
	  -Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,$(LIBRARIES),-dynamic-linker,$(LIBRARIES)/ld-linux-x86-64.so.2
