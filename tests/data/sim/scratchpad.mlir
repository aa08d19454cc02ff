// Adds @bias to 4 + 4 * @more elements of %x, from element @start on.
module {
  aiex.scratchpad_parameter @unused : i32
  aiex.scratchpad_parameter @bias : i32
  aiex.scratchpad_parameter @start : i32
  aiex.scratchpad_parameter @more : i32
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)
    aie.objectfifo @in(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<1xi32>>
    aie.objectfifo @out(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<1xi32>>
    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %forever step %one {
        %from = aie.objectfifo.acquire @in(Consume, 1) : memref<1xi32>
        %to = aie.objectfifo.acquire @out(Produce, 1) : memref<1xi32>
        %bias = aiex.read_scratchpad_parameter @bias : i32
        %value = memref.load %from[%zero] : memref<1xi32>
        %sum = arith.addi %value, %bias : i32
        memref.store %sum, %to[%zero] : memref<1xi32>
        aie.objectfifo.release @in(Consume, 1)
        aie.objectfifo.release @out(Produce, 1)
      }
      aie.end
    }
    aie.runtime_sequence(%x : memref<16xi32>, %y : memref<16xi32>) {
      %send = aiex.dma_configure_task_for @in {
        aie.dma_bd(%x : memref<16xi32> offset = 0 len = 4) {offset_parameter = @start, length_parameter = @more, length_unit = 4 : i32}
        aie.end
      }
      aiex.dma_start_task(%send)
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {id = 1 : i64, metadata = @out, length_parameter = @more, length_unit = 4 : i64} : memref<16xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
