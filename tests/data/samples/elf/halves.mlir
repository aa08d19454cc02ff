// Two devices with no core, each of which moves half of the input. `sequence` copies, and `swap` exchanges the halves.
module {
  aie.device(npu2) @main {
    aie.runtime_sequence @sequence(%src : memref<1024xi32>, %dst : memref<1024xi32>) {
      aiex.configure @low {
        aiex.run @keep(%src, %dst) : (memref<1024xi32>, memref<1024xi32>)
      }
      aiex.configure @high {
        aiex.run @keep(%src, %dst) : (memref<1024xi32>, memref<1024xi32>)
      }
    }
    aie.runtime_sequence @swap(%given : memref<1024xi32>, %swapped : memref<1024xi32>) {
      aiex.configure @low {
        aiex.run @cross(%given, %swapped) : (memref<1024xi32>, memref<1024xi32>)
      }
      aiex.configure @high {
        aiex.run @cross(%given, %swapped) : (memref<1024xi32>, memref<1024xi32>)
      }
    }
  }

  aie.device(npu2) @low {
    %shim = aie.tile(0, 0)
    %mem = aie.tile(0, 1)
    aie.objectfifo @in(%shim, {%mem}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo @out(%mem, {%shim}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo.link [@in] -> [@out]([] [])
    aie.runtime_sequence @keep(%src : memref<1024xi32>, %dst : memref<1024xi32>) {
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 0][1, 1, 1, 512][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<1024xi32>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 0][1, 1, 1, 512][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<1024xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
    aie.runtime_sequence @cross(%src : memref<1024xi32>, %dst : memref<1024xi32>) {
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 0][1, 1, 1, 512][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<1024xi32>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 512][1, 1, 1, 512][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<1024xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }

  aie.device(npu2) @high {
    %shim = aie.tile(1, 0)
    %mem = aie.tile(1, 1)
    aie.objectfifo @in(%shim, {%mem}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo @out(%mem, {%shim}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo.link [@in] -> [@out]([] [])
    aie.runtime_sequence @keep(%src : memref<1024xi32>, %dst : memref<1024xi32>) {
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 512][1, 1, 1, 512][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<1024xi32>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 512][1, 1, 1, 512][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<1024xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
    aie.runtime_sequence @cross(%src : memref<1024xi32>, %dst : memref<1024xi32>) {
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 512][1, 1, 1, 512][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<1024xi32>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 0][1, 1, 1, 512][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<1024xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
