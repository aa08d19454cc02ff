// Copies the first `count` words, with no core.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)
    aie.objectfifo @in(%shim, {%memory}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
    aie.objectfifo @out(%memory, {%shim}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
    aie.objectfifo.link [@in] -> [@out]([] [])
    aie.runtime_sequence(%x : memref<16xi32>, %y : memref<16xi32>, %count : i64) {
      %len = arith.trunci %count : i64 to i32
      %fill = aiex.dma_configure_task_for @in {
        aie.dma_bd(%x : memref<16xi32> offset = 0 len = %len sizes = [1, 1, 1, %count] strides = [0, 0, 0, 1])
        aie.end
      }
      %drain = aiex.dma_configure_task_for @out {
        aie.dma_bd(%y : memref<16xi32> offset = 0 len = %len sizes = [1, 1, 1, %count] strides = [0, 0, 0, 1])
        aie.end
      } {issue_token = true}
      aiex.dma_start_task(%fill)
      aiex.dma_start_task(%drain)
      aiex.dma_await_task(%drain)
    }
  }
}
