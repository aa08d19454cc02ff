// Control packets of %x write a buffer and set a lock. The core doubles a word of the buffer, and
// a last packet reads two words back into %y.
aie.device(npu2) {
  %shim = aie.tile(0, 0)
  %tile = aie.tile(0, 2)
  %words = aie.buffer(%tile) {sym_name = "words", address = 4096 : i32} : memref<2xi32>
  %ready = aie.lock(%tile, 3)
  aie.packet_flow(27) {
    aie.packet_source<%shim, DMA : 0>
    aie.packet_dest<%tile, TileControl : 0>
  }
  aie.packet_flow(2) {
    aie.packet_source<%tile, TileControl : 0>
    aie.packet_dest<%shim, DMA : 0>
  }
  aie.shim_dma_allocation @orders(%shim, MM2S, 0, <pkt_type = 0, pkt_id = 27>)
  aie.shim_dma_allocation @replies(%shim, S2MM, 0)
  aie.core(%tile) {
    %zero = arith.constant 0 : index
    aie.use_lock(%ready, AcquireGreaterEqual, 1)
    %word = memref.load %words[%zero] : memref<2xi32>
    %twice = arith.addi %word, %word : i32
    memref.store %twice, %words[%zero] : memref<2xi32>
    aie.end
  }
  aie.runtime_sequence(%x : memref<6xi32>, %y : memref<2xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 3][0, 0, 0, 1]) {id = 0 : i64, metadata = @orders} : memref<6xi32>
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 3][1, 1, 1, 2][0, 0, 0, 1]) {id = 1 : i64, metadata = @orders, issue_token = true} : memref<6xi32>
    aiex.npu.dma_wait {symbol = @orders}
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 5][1, 1, 1, 1][0, 0, 0, 1]) {id = 2 : i64, metadata = @orders} : memref<6xi32>
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 2][0, 0, 0, 1]) {id = 3 : i64, metadata = @replies} : memref<2xi32>
    aiex.npu.dma_wait {symbol = @replies}
  }
}
