// Brightens 16,384 pixels on one core, 1,024 at a time.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)

    aie.objectfifo @dark(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<1024xui8>>
    aie.objectfifo @bright(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<1024xui8>>

    func.func private @gain(memref<1024xui8>, memref<1024xui8>, i32) attributes {link_with = "gain.o"}

    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %count = arith.constant 1024 : i32
      scf.for %pass = %zero to %forever step %one {
        %dark_view = aie.objectfifo.acquire @dark(Consume, 1) : !aie.objectfifosubview<memref<1024xui8>>
        %dark = aie.objectfifo.subview.access %dark_view[0] : !aie.objectfifosubview<memref<1024xui8>> -> memref<1024xui8>
        %bright_view = aie.objectfifo.acquire @bright(Produce, 1) : !aie.objectfifosubview<memref<1024xui8>>
        %bright = aie.objectfifo.subview.access %bright_view[0] : !aie.objectfifosubview<memref<1024xui8>> -> memref<1024xui8>
        func.call @gain(%dark, %bright, %count) : (memref<1024xui8>, memref<1024xui8>, i32) -> ()
        aie.objectfifo.release @dark(Consume, 1)
        aie.objectfifo.release @bright(Produce, 1)
      }
      aie.end
    }

    aie.runtime_sequence(%dark : memref<16384xui8>, %bright : memref<16384xui8>) {
      aiex.npu.dma_memcpy_nd(%dark[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 0 : i64, metadata = @dark} : memref<16384xui8>
      aiex.npu.dma_memcpy_nd(%bright[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 1 : i64, metadata = @bright} : memref<16384xui8>
      aiex.npu.dma_wait {symbol = @bright}
    }
  }
}
