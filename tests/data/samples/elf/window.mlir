// Copies 256 words of the input, from the word that a scratchpad parameter names.
module {
  aiex.scratchpad_parameter @first : i32
  aie.device(npu2) @main {
    %shim = aie.tile(0, 0)
    %mem = aie.tile(0, 1)
    aie.objectfifo @in(%shim, {%mem}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo @out(%mem, {%shim}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo.link [@in] -> [@out]([] [])
    aie.runtime_sequence(%src : memref<1024xi32>, %dst : memref<256xi32>) {
      aiex.npu.load_pdi {device_ref = @main}
      %read = aiex.dma_configure_task_for @in {
        aie.dma_bd(%src : memref<1024xi32> offset = 0 len = 256) {offset_parameter = @first}
        aie.end
      }
      %write = aiex.dma_configure_task_for @out {
        aie.dma_bd(%dst : memref<256xi32> offset = 0 len = 256)
        aie.end
      } {issue_token = true}
      aiex.dma_start_task(%read)
      aiex.dma_start_task(%write)
      aiex.dma_await_task(%write)
    }
  }
}
