// A copy through a memory tile, with its locks, descriptors and flows written by hand.
module {
  aie.device(npu1) {
    %shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)
    %block = aie.buffer(%memory) : memref<256xi32>
    %free = aie.lock(%memory) {init = 1 : i32}
    %full = aie.lock(%memory) {init = 0 : i32}
    aie.flow(%shim, DMA : 0, %memory, DMA : 0)
    aie.flow(%memory, DMA : 1, %shim, DMA : 1)
    aie.shim_dma_allocation @in(%shim, MM2S, 0)
    aie.shim_dma_allocation @out(%shim, S2MM, 1)
    aie.memtile_dma(%memory) {
      aie.dma_start(S2MM, 0, ^fill, ^next)
    ^fill:
      aie.use_lock(%free, AcquireGreaterEqual, 1)
      aie.dma_bd(%block : memref<256xi32>, 0, 256)
      aie.use_lock(%full, Release, 1)
      aie.next_bd ^fill
    ^next:
      aie.dma_start(MM2S, 1, ^drain, ^end)
    ^drain:
      aie.use_lock(%full, AcquireGreaterEqual, 1)
      aie.dma_bd(%block : memref<256xi32>)
      aie.use_lock(%free, Release, 1)
      aie.next_bd ^drain
    ^end:
      aie.end
    }
    aie.runtime_sequence(%src : memref<1024xi32>, %dst : memref<1024xi32>) {
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 0][1, 1, 1, 1024][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<1024xi32>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 0][1, 1, 1, 1024][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<1024xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
