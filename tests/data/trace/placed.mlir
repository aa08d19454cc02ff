module {
  aie.device(npu2_1col) {
    func.func private @twice(memref<256xi32>, memref<256xi32>) attributes {link_with = "twice.o"}
    %shim_noc_tile_0_0 = aie.tile(0, 0) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 15>}
    %tile_0_2 = aie.tile(0, 2) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 27>}
    %out_cons_prod_lock_0 = aie.lock(%shim_noc_tile_0_0, 0) {init = 0 : i32, sym_name = "out_cons_prod_lock_0"}
    %out_cons_cons_lock_0 = aie.lock(%shim_noc_tile_0_0, 1) {init = 0 : i32, sym_name = "out_cons_cons_lock_0"}
    %out_buff_0 = aie.buffer(%tile_0_2) {address = 1024 : i32, mem_bank = 0 : i32, sym_name = "out_buff_0"} : memref<256xi32> 
    %out_buff_1 = aie.buffer(%tile_0_2) {address = 16384 : i32, mem_bank = 1 : i32, sym_name = "out_buff_1"} : memref<256xi32> 
    %out_prod_lock_0 = aie.lock(%tile_0_2, 0) {init = 2 : i32, sym_name = "out_prod_lock_0"}
    %out_cons_lock_0 = aie.lock(%tile_0_2, 1) {init = 0 : i32, sym_name = "out_cons_lock_0"}
    %in_cons_buff_0 = aie.buffer(%tile_0_2) {address = 32768 : i32, mem_bank = 2 : i32, sym_name = "in_cons_buff_0"} : memref<256xi32> 
    %in_cons_buff_1 = aie.buffer(%tile_0_2) {address = 49152 : i32, mem_bank = 3 : i32, sym_name = "in_cons_buff_1"} : memref<256xi32> 
    %in_cons_prod_lock_0 = aie.lock(%tile_0_2, 2) {init = 2 : i32, sym_name = "in_cons_prod_lock_0"}
    %in_cons_cons_lock_0 = aie.lock(%tile_0_2, 3) {init = 0 : i32, sym_name = "in_cons_cons_lock_0"}
    %in_prod_lock_0 = aie.lock(%shim_noc_tile_0_0, 2) {init = 0 : i32, sym_name = "in_prod_lock_0"}
    %in_cons_lock_0 = aie.lock(%shim_noc_tile_0_0, 3) {init = 0 : i32, sym_name = "in_cons_lock_0"}
    aie.flow(%shim_noc_tile_0_0, DMA : 0, %tile_0_2, DMA : 0)
    aie.flow(%tile_0_2, DMA : 0, %shim_noc_tile_0_0, DMA : 0)
    %core_0_2 = aie.core(%tile_0_2) {
      %c4294967295 = arith.constant 4294967295 : index
      %c1 = arith.constant 1 : index
      %c0 = arith.constant 0 : index
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c2_i32 = arith.constant 2 : i32
      cf.br ^bb1(%c0, %c0_i32, %c0_i32 : index, i32, i32)
    ^bb1(%0: index, %1: i32, %2: i32):  // 2 preds: ^bb0, ^bb10
      %3 = arith.cmpi slt, %0, %c4294967295 : index
      cf.cond_br %3, ^bb2, ^bb11
    ^bb2:  // pred: ^bb1
      aie.use_lock(%in_cons_cons_lock_0, AcquireGreaterEqual, %c1_i32)
      %4 = arith.index_cast %1 : i32 to index
      %5 = arith.index_cast %4 : index to i64
      cf.switch %5 : i64, [
        default: ^bb5,
        0: ^bb3,
        1: ^bb4
      ]
    ^bb3:  // pred: ^bb2
      cf.br ^bb6(%in_cons_buff_0 : memref<256xi32>)
    ^bb4:  // pred: ^bb2
      cf.br ^bb6(%in_cons_buff_1 : memref<256xi32>)
    ^bb5:  // pred: ^bb2
      cf.br ^bb6(%in_cons_buff_0 : memref<256xi32>)
    ^bb6(%6: memref<256xi32>):  // 3 preds: ^bb3, ^bb4, ^bb5
      aie.use_lock(%out_prod_lock_0, AcquireGreaterEqual, %c1_i32)
      %7 = arith.index_cast %2 : i32 to index
      %8 = arith.index_cast %7 : index to i64
      cf.switch %8 : i64, [
        default: ^bb9,
        0: ^bb7,
        1: ^bb8
      ]
    ^bb7:  // pred: ^bb6
      cf.br ^bb10(%out_buff_0 : memref<256xi32>)
    ^bb8:  // pred: ^bb6
      cf.br ^bb10(%out_buff_1 : memref<256xi32>)
    ^bb9:  // pred: ^bb6
      cf.br ^bb10(%out_buff_0 : memref<256xi32>)
    ^bb10(%9: memref<256xi32>):  // 3 preds: ^bb7, ^bb8, ^bb9
      func.call @twice(%6, %9) : (memref<256xi32>, memref<256xi32>) -> ()
      aie.use_lock(%in_cons_prod_lock_0, Release, %c1_i32)
      %10 = arith.addi %1, %c1_i32 : i32
      %11 = arith.cmpi sge, %10, %c2_i32 : i32
      %12 = arith.select %11, %c0_i32, %10 : i32
      aie.use_lock(%out_cons_lock_0, Release, %c1_i32)
      %13 = arith.addi %2, %c1_i32 : i32
      %14 = arith.cmpi sge, %13, %c2_i32 : i32
      %15 = arith.select %14, %c0_i32, %13 : i32
      %16 = arith.addi %0, %c1 : index
      cf.br ^bb1(%16, %12, %15 : index, i32, i32)
    ^bb11:  // pred: ^bb1
      aie.end
    } {link_files = ["twice.o"]}
    aie.trace.config @of_core_config(%tile_0_2) packet_type = core {
      aie.trace.reg register = "Trace_Control1" value = 1 mask = 28703 comment = "packet ID + packet type"
      aie.trace.reg register = "Trace_Control0" value = 2038038528 mask = 2139029504 comment = "start event + stop event"
      aie.trace.reg register = "Stream_Switch_Event_Port_Selection_0" value = 33 mask = 63 comment = "port 0 ID + port 0 master/slave"
      aie.trace.reg register = "Trace_Event0" value = 1260003873 mask = 2139062143 comment = "INSTR_EVENT_0 + INSTR_EVENT_1 + LOCK_STALL + PORT_RUNNING_0"
      aie.trace.reg register = "Trace_Event1" value = 5933 mask = 32639 comment = "INSTR_LOCK_RELEASE_REQ + MEMORY_STALL"
    }
    aie.trace.config @of_memory_config(%tile_0_2) packet_type = mem {
      aie.trace.reg register = "Trace_Control1" value = 4098 mask = 28703 comment = "packet ID + packet type"
      aie.trace.reg register = "Trace_Control0" value = 2038038528 mask = 2139029504 comment = "start event + stop event"
      aie.trace.reg register = "Trace_Event0" value = 25 mask = 127 comment = "DMA_MM2S_0_FINISHED_BD"
    }
    aie.trace.config @of_shim_config(%shim_noc_tile_0_0) packet_type = shimtile {
      aie.trace.reg register = "Trace_Control1" value = 8195 mask = 28703 comment = "packet ID + packet type"
      aie.trace.reg register = "Trace_Control0" value = 2122252288 mask = 2139029504 comment = "start event + stop event"
      aie.trace.reg register = "Trace_Event0" value = 5648 mask = 32639 comment = "DMA_MM2S_0_START_TASK + DMA_S2MM_0_FINISHED_TASK"
    }
    aie.runtime_sequence(%arg0: memref<1024xi32>, %arg1: memref<1024xi32>, %arg2: memref<4096xi8>) {
      %c1_i32 = arith.constant 1 : i32
      %c213204_i32 = arith.constant 213204 : i32
      %c213200_i32 = arith.constant 213200 : i32
      %c2038038528_i32 = arith.constant 2038038528 : i32
      %c261888_i32 = arith.constant 261888 : i32
      %c33_i32 = arith.constant 33 : i32
      %c213216_i32 = arith.constant 213216 : i32
      %c1260003873_i32 = arith.constant 1260003873 : i32
      %c213220_i32 = arith.constant 213220 : i32
      %c5933_i32 = arith.constant 5933 : i32
      %c82132_i32 = arith.constant 82132 : i32
      %c4098_i32 = arith.constant 4098 : i32
      %c82128_i32 = arith.constant 82128 : i32
      %c82144_i32 = arith.constant 82144 : i32
      %c25_i32 = arith.constant 25 : i32
      %c8195_i32 = arith.constant 8195 : i32
      %c2122252288_i32 = arith.constant 2122252288 : i32
      %c5648_i32 = arith.constant 5648 : i32
      %c212992_i32 = arith.constant 212992 : i32
      %c31232_i32 = arith.constant 31232 : i32
      %c81920_i32 = arith.constant 81920 : i32
      %c0_i32 = arith.constant 0 : i32
      %c119304_i32 = arith.constant 119304 : i32
      %c3840_i32 = arith.constant 3840 : i32
      %c65280_i32 = arith.constant 65280 : i32
      %c119308_i32 = arith.constant 119308 : i32
      %c-2147483633_i32 = arith.constant -2147483633 : i32
      %c32512_i32 = arith.constant 32512 : i32
      %c213068_i32 = arith.constant 213068 : i32
      %c127_i32 = arith.constant 127 : i32
      %c213000_i32 = arith.constant 213000 : i32
      %c213064_i32 = arith.constant 213064 : i32
      %c126_i32 = arith.constant 126 : i32
      aiex.npu.write32(%c213204_i32, %c1_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c213200_i32, %c2038038528_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c261888_i32, %c33_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c213216_i32, %c1260003873_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c213220_i32, %c5933_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c82132_i32, %c4098_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c82128_i32, %c2038038528_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c82144_i32, %c25_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c213204_i32, %c8195_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.write32(%c213200_i32, %c2122252288_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.write32(%c213216_i32, %c5648_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.write32(%c212992_i32, %c31232_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.write32(%c81920_i32, %c31232_i32) {column = 0 : i32, row = 2 : i32} : i32, i32
      aiex.npu.writebd {bd_id = 15 : i32, buffer_length = 1024 : i32, buffer_offset = 0 : i32, burst_length = 64 : i32, column = 0 : i32, d0_size = 0 : i32, d0_stride = 0 : i32, d0_zero_after = 0 : i32, d0_zero_before = 0 : i32, d1_size = 0 : i32, d1_stride = 0 : i32, d1_zero_after = 0 : i32, d1_zero_before = 0 : i32, d2_size = 0 : i32, d2_stride = 0 : i32, d2_zero_after = 0 : i32, d2_zero_before = 0 : i32, enable_packet = 1 : i32, iteration_current = 0 : i32, iteration_size = 0 : i32, iteration_stride = 0 : i32, lock_acq_enable = 0 : i32, lock_acq_id = 0 : i32, lock_acq_val = 0 : i32, lock_rel_id = 0 : i32, lock_rel_val = 0 : i32, next_bd = 0 : i32, out_of_order_id = 0 : i32, packet_id = 0 : i32, packet_type = 0 : i32, row = 0 : i32, use_next_bd = 0 : i32, valid_bd = 1 : i32}
      aiex.npu.address_patch(%c0_i32 : i32) {addr = 119268 : ui32, arg_idx = 2 : i32}
      aiex.npu.maskwrite32(%c119304_i32, %c3840_i32, %c65280_i32) {column = 0 : i32, row = 0 : i32} : i32, i32, i32
      aiex.npu.write32(%c119308_i32, %c-2147483633_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.write32(%c212992_i32, %c32512_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.write32(%c213068_i32, %c127_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.write32(%c213000_i32, %c127_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.dma_memcpy_nd(%arg0[0, 0, 0, 0][1, 1, 1, 1024][0, 0, 0, 1]) {id = 0 : i64, metadata = @in_shim_alloc} : memref<1024xi32>
      aiex.npu.dma_memcpy_nd(%arg1[0, 0, 0, 0][1, 1, 1, 1024][0, 0, 0, 1]) {id = 1 : i64, metadata = @out_shim_alloc} : memref<1024xi32>
      aiex.npu.dma_wait {symbol = @out_shim_alloc}
      aiex.npu.write32(%c213064_i32, %c126_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
      aiex.npu.write32(%c213000_i32, %c126_i32) {column = 0 : i32, row = 0 : i32} : i32, i32
    }
    aie.packet_flow(1) {
      aie.packet_source<%tile_0_2, Trace : 0>
      aie.packet_dest<%shim_noc_tile_0_0, DMA : 1>
    } {keep_pkt_header = true}
    aie.packet_flow(2) {
      aie.packet_source<%tile_0_2, Trace : 1>
      aie.packet_dest<%shim_noc_tile_0_0, DMA : 1>
    } {keep_pkt_header = true}
    aie.packet_flow(3) {
      aie.packet_source<%shim_noc_tile_0_0, Trace : 0>
      aie.packet_dest<%shim_noc_tile_0_0, DMA : 1>
    } {keep_pkt_header = true}
    aie.shim_dma_allocation @in_shim_alloc(%shim_noc_tile_0_0, MM2S, 0)
    %mem_0_2 = aie.mem(%tile_0_2) {
      %c1_i32 = arith.constant 1 : i32
      %0 = aie.dma_start(S2MM, 0, ^bb1, ^bb3)
    ^bb1:  // 2 preds: ^bb0, ^bb2
      aie.use_lock(%in_cons_prod_lock_0, AcquireGreaterEqual, %c1_i32)
      aie.dma_bd(%in_cons_buff_0 : memref<256xi32> offset = 0 len = 256) {bd_id = 0 : i32, next_bd_id = 1 : i32}
      aie.use_lock(%in_cons_cons_lock_0, Release, %c1_i32)
      aie.next_bd ^bb2
    ^bb2:  // pred: ^bb1
      aie.use_lock(%in_cons_prod_lock_0, AcquireGreaterEqual, %c1_i32)
      aie.dma_bd(%in_cons_buff_1 : memref<256xi32> offset = 0 len = 256) {bd_id = 1 : i32, next_bd_id = 0 : i32}
      aie.use_lock(%in_cons_cons_lock_0, Release, %c1_i32)
      aie.next_bd ^bb1
    ^bb3:  // pred: ^bb0
      %1 = aie.dma_start(MM2S, 0, ^bb4, ^bb6)
    ^bb4:  // 2 preds: ^bb3, ^bb5
      aie.use_lock(%out_cons_lock_0, AcquireGreaterEqual, %c1_i32)
      aie.dma_bd(%out_buff_0 : memref<256xi32> offset = 0 len = 256) {bd_id = 2 : i32, next_bd_id = 3 : i32}
      aie.use_lock(%out_prod_lock_0, Release, %c1_i32)
      aie.next_bd ^bb5
    ^bb5:  // pred: ^bb4
      aie.use_lock(%out_cons_lock_0, AcquireGreaterEqual, %c1_i32)
      aie.dma_bd(%out_buff_1 : memref<256xi32> offset = 0 len = 256) {bd_id = 3 : i32, next_bd_id = 2 : i32}
      aie.use_lock(%out_prod_lock_0, Release, %c1_i32)
      aie.next_bd ^bb4
    ^bb6:  // pred: ^bb3
      aie.end
    }
    aie.shim_dma_allocation @out_shim_alloc(%shim_noc_tile_0_0, S2MM, 0)
    aie.packet_flow(15) {
      aie.packet_source<%shim_noc_tile_0_0, TileControl : 0>
      aie.packet_dest<%shim_noc_tile_0_0, South : 0>
    } {keep_pkt_header = true, priority_route = true}
  }
}

