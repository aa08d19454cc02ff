// A 3 x 3 blur of an image of 66 rows of 256 bytes, which gives 64 rows.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %tile = aie.tile(0, 2)

    // The core holds three rows while a fourth arrives.
    aie.objectfifo @image(%shim, {%tile}, 4 : i32) : !aie.objectfifo<memref<256xui8>>
    aie.objectfifo @blurred(%tile, {%shim}, 2 : i32) : !aie.objectfifo<memref<256xui8>>

    func.func private @blur_row(memref<256xui8>, memref<256xui8>, memref<256xui8>, memref<256xui8>, i32) attributes {link_with = "blur.o"}

    aie.core(%tile) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %rows = arith.constant 64 : index
      %width = arith.constant 256 : i32
      scf.for %pass = %zero to %forever step %one {
        scf.for %row = %zero to %rows step %one {
          // Acquiring three and releasing one slides the window: each turn waits for one new row.
          %window = aie.objectfifo.acquire @image(Consume, 3) : !aie.objectfifosubview<memref<256xui8>>
          %above = aie.objectfifo.subview.access %window[0] : !aie.objectfifosubview<memref<256xui8>> -> memref<256xui8>
          %middle = aie.objectfifo.subview.access %window[1] : !aie.objectfifosubview<memref<256xui8>> -> memref<256xui8>
          %below = aie.objectfifo.subview.access %window[2] : !aie.objectfifosubview<memref<256xui8>> -> memref<256xui8>
          %out_view = aie.objectfifo.acquire @blurred(Produce, 1) : !aie.objectfifosubview<memref<256xui8>>
          %out = aie.objectfifo.subview.access %out_view[0] : !aie.objectfifosubview<memref<256xui8>> -> memref<256xui8>
          func.call @blur_row(%above, %middle, %below, %out, %width) : (memref<256xui8>, memref<256xui8>, memref<256xui8>, memref<256xui8>, i32) -> ()
          aie.objectfifo.release @image(Consume, 1)
          aie.objectfifo.release @blurred(Produce, 1)
        }
        // The next image must not begin with the last two rows of this one.
        aie.objectfifo.release @image(Consume, 2)
      }
      aie.end
    }

    aie.runtime_sequence(%image : memref<66x256xui8>, %blurred : memref<64x256xui8>) {
      aiex.npu.dma_memcpy_nd(%image[0, 0, 0, 0][1, 1, 1, 16896][0, 0, 0, 1]) {id = 0 : i64, metadata = @image} : memref<66x256xui8>
      aiex.npu.dma_memcpy_nd(%blurred[0, 0, 0, 0][1, 1, 1, 16384][0, 0, 0, 1]) {id = 1 : i64, metadata = @blurred} : memref<64x256xui8>
      aiex.npu.dma_wait {symbol = @blurred}
    }
  }
}
