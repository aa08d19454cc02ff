// The softmax of each of 64 rows of 256 bf16 values, on one core.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)

    aie.objectfifo @x(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<256xbf16>>
    aie.objectfifo @y(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<256xbf16>>

    func.func private @softmax(memref<256xbf16>, memref<256xbf16>, i32) attributes {link_with = "softmax.o"}

    // Products of floats are emulated, and take more than the usual 1 KiB of stack.
    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %count = arith.constant 256 : i32
      scf.for %pass = %zero to %forever step %one {
        %in_view = aie.objectfifo.acquire @x(Consume, 1) : !aie.objectfifosubview<memref<256xbf16>>
        %in = aie.objectfifo.subview.access %in_view[0] : !aie.objectfifosubview<memref<256xbf16>> -> memref<256xbf16>
        %out_view = aie.objectfifo.acquire @y(Produce, 1) : !aie.objectfifosubview<memref<256xbf16>>
        %out = aie.objectfifo.subview.access %out_view[0] : !aie.objectfifosubview<memref<256xbf16>> -> memref<256xbf16>
        func.call @softmax(%in, %out, %count) : (memref<256xbf16>, memref<256xbf16>, i32) -> ()
        aie.objectfifo.release @x(Consume, 1)
        aie.objectfifo.release @y(Produce, 1)
      }
      aie.end
    } {stack_size = 4096 : i32}

    aie.runtime_sequence(%x : memref<64x256xbf16>, %y : memref<64x256xbf16>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 0 : i64, metadata = @x} : memref<64x256xbf16>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 1 : i64, metadata = @y} : memref<64x256xbf16>
      aiex.npu.dma_wait {symbol = @y}
    }
  }
}
