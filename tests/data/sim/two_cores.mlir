// Two cores with one object file, joined by a FIFO, a cascade and a stream. The first releases its
// object before it calls its kernel, so the two kernels race unless they wait for each other.
module {
  aie.device(npu1) {
    %shim = aie.tile(0, 0)
    %upper = aie.tile(0, 3)
    %lower = aie.tile(0, 2)
    aie.cascade_flow(%upper, %lower)
    aie.flow(%upper, Core : 0, %lower, Core : 0)
    aie.objectfifo @in(%shim, {%upper}, 2 : i32) : !aie.objectfifo<memref<64xi32>>
    aie.objectfifo @between(%upper, {%lower}, 2 : i32) : !aie.objectfifo<memref<64xi32>>
    aie.objectfifo @out(%lower, {%shim}, 2 : i32) : !aie.objectfifo<memref<64xi32>>
    func.func private @first(memref<64xi32>, memref<64xi32>) attributes {link_with = "kernel.o"}
    func.func private @second(memref<64xi32>, memref<64xi32>) attributes {link_with = "kernel.o"}
    aie.core(%upper) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %forever step %one {
        %in = aie.objectfifo.acquire @in(Consume, 1) : memref<64xi32>
        %out = aie.objectfifo.acquire @between(Produce, 1) : memref<64xi32>
        aie.objectfifo.release @between(Produce, 1)
        func.call @first(%in, %out) : (memref<64xi32>, memref<64xi32>) -> ()
        aie.objectfifo.release @in(Consume, 1)
      }
      aie.end
    }
    aie.core(%lower) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %forever step %one {
        %in = aie.objectfifo.acquire @between(Consume, 1) : memref<64xi32>
        %out = aie.objectfifo.acquire @out(Produce, 1) : memref<64xi32>
        func.call @second(%in, %out) : (memref<64xi32>, memref<64xi32>) -> ()
        aie.objectfifo.release @between(Consume, 1)
        aie.objectfifo.release @out(Produce, 1)
      }
      aie.end
    }
    aie.runtime_sequence(%x : memref<256xi32>, %y : memref<256xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 256][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<256xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 256][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<256xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
