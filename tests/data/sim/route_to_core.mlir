// A core is sent a packet without its header, and sends each word back.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)
    aie.route_endpoint @send(%shim) DMA {fifoName = "send"}
    aie.route_endpoint @arrive(%tile) Core {channelIndex = 0 : i32}
    aie.route from @send to [@arrive] {packet = #aie.packet_info<pkt_id = 2>, keep_pkt_header = false}
    aie.flow(%tile, Core : 0, %shim, DMA : 0)
    aie.shim_dma_allocation @receive(%shim, S2MM, 0)

    aie.core(%tile) {
      %port = arith.constant 0 : i32
      cf.br ^echo
    ^echo:
      %word = aie.get_stream(%port : i32) : i32
      aie.put_stream(%port : i32, %word : i32)
      cf.br ^echo
    }

    aie.runtime_sequence(%x : memref<16xi32>, %y : memref<16xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {id = 0 : i64, metadata = @send} : memref<16xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {id = 1 : i64, metadata = @receive} : memref<16xi32>
      aiex.npu.dma_wait {symbol = @receive}
    }
  }
}
