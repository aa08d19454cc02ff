// y = min(max(x, low), high) over 8,192 int32 values, with bounds that each run chooses.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)

    // The parameters have a FIFO of their own, so the core cannot see those of another run.
    aie.objectfifo @bounds(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<2xi32>>
    aie.objectfifo @x(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<1024xi32>>
    aie.objectfifo @y(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<1024xi32>>

    func.func private @clamp(memref<1024xi32>, memref<1024xi32>, i32, i32, i32) attributes {link_with = "clamp.o"}

    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %parts = arith.constant 8 : index
      %count = arith.constant 1024 : i32
      scf.for %pass = %zero to %forever step %one {
        %pair_view = aie.objectfifo.acquire @bounds(Consume, 1) : !aie.objectfifosubview<memref<2xi32>>
        %pair = aie.objectfifo.subview.access %pair_view[0] : !aie.objectfifosubview<memref<2xi32>> -> memref<2xi32>
        %low = memref.load %pair[%zero] : memref<2xi32>
        %high = memref.load %pair[%one] : memref<2xi32>
        aie.objectfifo.release @bounds(Consume, 1)
        scf.for %part = %zero to %parts step %one {
          %in_view = aie.objectfifo.acquire @x(Consume, 1) : !aie.objectfifosubview<memref<1024xi32>>
          %in = aie.objectfifo.subview.access %in_view[0] : !aie.objectfifosubview<memref<1024xi32>> -> memref<1024xi32>
          %out_view = aie.objectfifo.acquire @y(Produce, 1) : !aie.objectfifosubview<memref<1024xi32>>
          %out = aie.objectfifo.subview.access %out_view[0] : !aie.objectfifosubview<memref<1024xi32>> -> memref<1024xi32>
          func.call @clamp(%in, %out, %low, %high, %count) : (memref<1024xi32>, memref<1024xi32>, i32, i32, i32) -> ()
          aie.objectfifo.release @x(Consume, 1)
          aie.objectfifo.release @y(Produce, 1)
        }
      }
      aie.end
    }

    aie.runtime_sequence(%bounds : memref<2xi32>, %x : memref<8192xi32>, %y : memref<8192xi32>) {
      aiex.npu.dma_memcpy_nd(%bounds[0, 0, 0, 0][1, 1, 1, 2][0, 0, 0, 1]) {id = 0 : i64, metadata = @bounds} : memref<2xi32>
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 8192][0, 0, 0, 1]) {id = 1 : i64, metadata = @x} : memref<8192xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 8192][0, 0, 0, 1]) {id = 2 : i64, metadata = @y} : memref<8192xi32>
      aiex.npu.dma_wait {symbol = @y}
    }
  }
}
