// The input goes up to the memory tile's switch as a packet, and straight back, on routes set by hand.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)
    aie.shim_dma_allocation @in(%shim, MM2S, 0, <pkt_type = 0, pkt_id = 5>)
    aie.shim_dma_allocation @out(%shim, S2MM, 0)

    %mux = aie.shim_mux(%shim) {
      aie.connect<DMA : 0, North : 3>
      aie.connect<North : 2, DMA : 0>
    }
    %lower = aie.switchbox(%shim) {
      aie.connect<South : 3, North : 1>
      %arbiter = aie.amsel<0> (0)
      %output = aie.masterset(South : 2, %arbiter) {keep_pkt_header = false}
      aie.packet_rules(North : 1) {
        aie.rule(31, 5, %arbiter)
      }
    }
    %upper = aie.switchbox(%memory) {
      aie.connect<South : 1, South : 1>
    }
    aie.wire(%lower : North, %upper : South)

    aie.runtime_sequence(%x : memref<16xi32>, %y : memref<16xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<16xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<16xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
