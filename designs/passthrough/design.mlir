// Copies 16,384 words through a memory tile, with no core.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)

    aie.objectfifo @src(%shim, {%memory}, 2 : i32) : !aie.objectfifo<memref<1024xi32>>
    aie.objectfifo @dst(%memory, {%shim}, 2 : i32) : !aie.objectfifo<memref<1024xi32>>
    // A link passes each object on with DMAs alone.
    aie.objectfifo.link [@src] -> [@dst]([] [])

    aie.runtime_sequence(%src : memref<16384xi32>, %dst : memref<16384xi32>) {
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 0 : i64, metadata = @src} : memref<16384xi32>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 1 : i64, metadata = @dst} : memref<16384xi32>
      aiex.npu.dma_wait {symbol = @dst}
    }
  }
}
