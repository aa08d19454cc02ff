// The sum of 16,384 int32 values, on one core, 1,024 at a time.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)

    aie.objectfifo @values(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<1024xi32>>
    aie.objectfifo @sum(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<1xi32>>

    func.func private @accumulate(memref<1024xi32>, memref<1xi32>, i32) attributes {link_with = "sum.o"}

    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %parts = arith.constant 16 : index
      %count = arith.constant 1024 : i32
      %nothing = arith.constant 0 : i32
      scf.for %pass = %zero to %forever step %one {
        // The core holds one output while many inputs go by. It comes with whatever it last held.
        %total_view = aie.objectfifo.acquire @sum(Produce, 1) : !aie.objectfifosubview<memref<1xi32>>
        %total = aie.objectfifo.subview.access %total_view[0] : !aie.objectfifosubview<memref<1xi32>> -> memref<1xi32>
        memref.store %nothing, %total[%zero] : memref<1xi32>
        scf.for %part = %zero to %parts step %one {
          %x_view = aie.objectfifo.acquire @values(Consume, 1) : !aie.objectfifosubview<memref<1024xi32>>
          %x = aie.objectfifo.subview.access %x_view[0] : !aie.objectfifosubview<memref<1024xi32>> -> memref<1024xi32>
          func.call @accumulate(%x, %total, %count) : (memref<1024xi32>, memref<1xi32>, i32) -> ()
          aie.objectfifo.release @values(Consume, 1)
        }
        aie.objectfifo.release @sum(Produce, 1)
      }
      aie.end
    }

    aie.runtime_sequence(%values : memref<16384xi32>, %sum : memref<1xi32>) {
      aiex.npu.dma_memcpy_nd(%values[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 0 : i64, metadata = @values} : memref<16384xi32>
      aiex.npu.dma_memcpy_nd(%sum[0, 0, 0, 0][1, 1, 1, 1][0, 0, 0, 1]) {id = 1 : i64, metadata = @sum} : memref<1xi32>
      aiex.npu.dma_wait {symbol = @sum}
    }
  }
}
