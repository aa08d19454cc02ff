// One core reads `x` and writes `y`, 1,024 values at a time.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0) // The way to the host's memory.
    %tile = aie.tile(0, 2)

    // Two objects in each FIFO let a transfer overlap the work on the one before.
    aie.objectfifo @x(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<1024xi32>>
    aie.objectfifo @y(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<1024xi32>>

    // This must match the function in kernel.cc.
    func.func private @transform(memref<1024xi32>, memref<1024xi32>, i32) attributes {link_with = "kernel.o"}

    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %count = arith.constant 1024 : i32
      scf.for %pass = %zero to %forever step %one {
        %x_view = aie.objectfifo.acquire @x(Consume, 1) : !aie.objectfifosubview<memref<1024xi32>>
        %x = aie.objectfifo.subview.access %x_view[0] : !aie.objectfifosubview<memref<1024xi32>> -> memref<1024xi32>
        %y_view = aie.objectfifo.acquire @y(Produce, 1) : !aie.objectfifosubview<memref<1024xi32>>
        %y = aie.objectfifo.subview.access %y_view[0] : !aie.objectfifosubview<memref<1024xi32>> -> memref<1024xi32>
        func.call @transform(%x, %y, %count) : (memref<1024xi32>, memref<1024xi32>, i32) -> ()
        aie.objectfifo.release @x(Consume, 1)
        aie.objectfifo.release @y(Produce, 1)
      }
      aie.end
    }

    // What the host passes, and what one run does with it.
    aie.runtime_sequence(%x : memref<4096xi32>, %y : memref<4096xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 4096][0, 0, 0, 1]) {id = 0 : i64, metadata = @x} : memref<4096xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 4096][0, 0, 0, 1]) {id = 1 : i64, metadata = @y} : memref<4096xi32>
      aiex.npu.dma_wait {symbol = @y}
    }
  }
}
