// One core calls `kernel` on each of four objects of 64 words.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)
    aie.objectfifo @in(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<64xi32>>
    aie.objectfifo @out(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<64xi32>>
    func.func private @kernel(memref<64xi32>, memref<64xi32>) attributes {link_with = "kernel.o"}
    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %forever step %one {
        %in = aie.objectfifo.acquire @in(Consume, 1) : memref<64xi32>
        %out = aie.objectfifo.acquire @out(Produce, 1) : memref<64xi32>
        func.call @kernel(%in, %out) : (memref<64xi32>, memref<64xi32>) -> ()
        aie.objectfifo.release @in(Consume, 1)
        aie.objectfifo.release @out(Produce, 1)
      }
      aie.end
    }
    aie.runtime_sequence(%x : memref<4x64xi32>, %y : memref<4x64xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 256][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<4x64xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 256][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<4x64xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
