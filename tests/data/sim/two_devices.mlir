// Two devices share a tile and a buffer on it. `@main` runs them on the halves of its arguments.
module {
  aie.device(npu2) @main {
    aie.runtime_sequence(%x : memref<8xi32>, %y : memref<8xi32>) {
      aiex.configure @count {
        aiex.run @go(%x, %y) : (memref<8xi32>, memref<8xi32>)
      }
      aiex.configure @plain {
        %x_view = memref.subview %x[4] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1], offset: 4>>
        %x_half = memref.reinterpret_cast %x_view to offset: [0], sizes: [4], strides: [1] : memref<4xi32, strided<[1], offset: 4>> to memref<4xi32>
        %y_view = memref.subview %y[4] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1], offset: 4>>
        %y_half = memref.reinterpret_cast %y_view to offset: [0], sizes: [4], strides: [1] : memref<4xi32, strided<[1], offset: 4>> to memref<4xi32>
        aiex.run @go(%x_half, %y_half) : (memref<4xi32>, memref<4xi32>)
      }
    }
  }

  aie.device(npu2) @count {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)
    %kept = aie.buffer(%tile) {sym_name = "kept", address = 8192 : i32} : memref<4xi32>
    aie.objectfifo @in(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
    aie.objectfifo @out(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
    func.func private @count_calls(memref<4xi32>, memref<4xi32>, memref<4xi32>) attributes {link_with = "kernel.o"}
    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %forever step %one {
        %from = aie.objectfifo.acquire @in(Consume, 1) : memref<4xi32>
        %to = aie.objectfifo.acquire @out(Produce, 1) : memref<4xi32>
        func.call @count_calls(%from, %to, %kept) : (memref<4xi32>, memref<4xi32>, memref<4xi32>) -> ()
        aie.objectfifo.release @in(Consume, 1)
        aie.objectfifo.release @out(Produce, 1)
      }
      aie.end
    }
    aie.runtime_sequence @go(%x : memref<8xi32>, %y : memref<8xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<8xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }

  aie.device(npu2) @plain {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)
    %kept = aie.buffer(%tile) {sym_name = "kept", address = 8192 : i32} : memref<4xi32>
    aie.objectfifo @in(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
    aie.objectfifo @out(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
    func.func private @add_kept(memref<4xi32>, memref<4xi32>, memref<4xi32>) attributes {link_with = "kernel.o"}
    aie.core(%tile) {
      %from = aie.objectfifo.acquire @in(Consume, 1) : memref<4xi32>
      %to = aie.objectfifo.acquire @out(Produce, 1) : memref<4xi32>
      func.call @add_kept(%from, %to, %kept) : (memref<4xi32>, memref<4xi32>, memref<4xi32>) -> ()
      aie.objectfifo.release @in(Consume, 1)
      aie.objectfifo.release @out(Produce, 1)
      aie.end
    }
    aie.runtime_sequence @go(%x : memref<4xi32>, %y : memref<4xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<4xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<4xi32>
      aiex.npu.dma_wait {symbol = @out} // The last wait.
    }
  }
}
