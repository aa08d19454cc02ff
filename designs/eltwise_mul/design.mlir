// c = a * b over 65,536 bf16 values, on one core, 1,024 at a time.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)

    // Two objects in each FIFO let a transfer overlap the work on the one before.
    aie.objectfifo @a(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<1024xbf16>>
    aie.objectfifo @b(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<1024xbf16>>
    aie.objectfifo @c(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<1024xbf16>>

    func.func private @mul_bf16(memref<1024xbf16>, memref<1024xbf16>, memref<1024xbf16>, i32) attributes {link_with = "mul.o"}

    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %count = arith.constant 1024 : i32
      scf.for %pass = %zero to %forever step %one {
        %a_view = aie.objectfifo.acquire @a(Consume, 1) : !aie.objectfifosubview<memref<1024xbf16>>
        %a = aie.objectfifo.subview.access %a_view[0] : !aie.objectfifosubview<memref<1024xbf16>> -> memref<1024xbf16>
        %b_view = aie.objectfifo.acquire @b(Consume, 1) : !aie.objectfifosubview<memref<1024xbf16>>
        %b = aie.objectfifo.subview.access %b_view[0] : !aie.objectfifosubview<memref<1024xbf16>> -> memref<1024xbf16>
        %c_view = aie.objectfifo.acquire @c(Produce, 1) : !aie.objectfifosubview<memref<1024xbf16>>
        %c = aie.objectfifo.subview.access %c_view[0] : !aie.objectfifosubview<memref<1024xbf16>> -> memref<1024xbf16>
        func.call @mul_bf16(%a, %b, %c, %count) : (memref<1024xbf16>, memref<1024xbf16>, memref<1024xbf16>, i32) -> ()
        aie.objectfifo.release @a(Consume, 1)
        aie.objectfifo.release @b(Consume, 1)
        aie.objectfifo.release @c(Produce, 1)
      }
      aie.end
    }

    aie.runtime_sequence(%a : memref<65536xbf16>, %b : memref<65536xbf16>, %c : memref<65536xbf16>) {
      aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 65536][0, 0, 0, 1]) {id = 0 : i64, metadata = @a} : memref<65536xbf16>
      aiex.npu.dma_memcpy_nd(%b[0, 0, 0, 0][1, 1, 1, 65536][0, 0, 0, 1]) {id = 1 : i64, metadata = @b} : memref<65536xbf16>
      aiex.npu.dma_memcpy_nd(%c[0, 0, 0, 0][1, 1, 1, 65536][0, 0, 0, 1]) {id = 2 : i64, metadata = @c} : memref<65536xbf16>
      aiex.npu.dma_wait {symbol = @c}
    }
  }
}
