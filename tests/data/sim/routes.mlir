// Two halves of the input go to a memory tile as packets, and come back swapped.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)
    %held = aie.buffer(%memory) {sym_name = "held"} : memref<16xi32>
    %arrived = aie.lock(%memory) {init = 0 : i32, sym_name = "arrived"}
    %room = aie.lock(%memory) {init = 2 : i32, sym_name = "room"}

    aie.route_endpoint @send(%shim) DMA {fifoName = "send"}
    aie.route_endpoint @high(%memory) DMA
    aie.route_endpoint @low(%memory) DMA {channelIndex = 0 : i32}
    aie.route_endpoint @leave(%memory) DMA
    aie.route_endpoint @receive(%shim) DMA {fifoName = "receive"}
    aie.route from @send to [@high] {packet, packet_id = 1 : i8}
    aie.route from [@send] to [@low] {packet = #aie.packet_info<pkt_id = 2>}
    aie.route from @leave to [@receive] {packet}

    %dma = aie.memtile_dma(%memory) {
      %one = arith.constant 1 : i32
      %0 = aie.dma_start(S2MM, @high, ^high, ^second)
    ^high:
      aie.use_lock(%room, AcquireGreaterEqual, %one)
      aie.dma_bd(%held : memref<16xi32> offset = 8 len = 8)
      aie.use_lock(%arrived, Release, %one)
      aie.next_bd ^high
    ^second:
      %1 = aie.dma_start(S2MM, @low, ^low, ^end)
    ^low:
      aie.use_lock(%room, AcquireGreaterEqual, %one)
      aie.dma_bd(%held : memref<16xi32> offset = 0 len = 8)
      aie.use_lock(%arrived, Release, %one)
      aie.next_bd ^low
    ^end:
      aie.end
    }

    aie.runtime_sequence(%x : memref<16xi32>, %y : memref<16xi32>) {
      %two = arith.constant 2 : i32
      %send = aiex.dma_configure_task_for @send {
        aie.dma_bd(%x : memref<16xi32> offset = 0 len = 8) {packet = #aie.packet_info<pkt_type = 0, pkt_id = 1>}
        aie.next_bd ^second
      ^second:
        aie.dma_bd(%x : memref<16xi32> offset = 8 len = 8) {packet = #aie.packet_info<pkt_type = 0, pkt_id = 2>}
        aie.end
      }
      %leave = aiex.dma_configure_task_for @leave {
        aie.use_lock(%arrived, AcquireGreaterEqual, %two)
        aie.dma_bd(%held : memref<16xi32> offset = 0 len = 16)
        aie.use_lock(%room, Release, %two)
        aie.end
      }
      %receive = aiex.dma_configure_task_for @receive {
        aie.dma_bd(%y : memref<16xi32> offset = 0 len = 16)
        aie.end
      } {issue_token = true}
      aiex.dma_start_task(%send)
      aiex.dma_start_task(%leave)
      aiex.dma_start_task(%receive)
      aiex.dma_await_task(%receive)
    }
  }
}
