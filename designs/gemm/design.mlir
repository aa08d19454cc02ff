// C = A B, for int8 A of 128 x 256 and B of 256 x 96, and int32 C, on the four cores of a column.
// Each core makes 32 rows of C, as one 32 x 32 tile after another.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)
    %tile0 = aie.tile(0, 2)
    %tile1 = aie.tile(0, 3)
    %tile2 = aie.tile(0, 4)
    %tile3 = aie.tile(0, 5)

    // A is split among the cores. On the way, each tile is cut into the kernel's 4 x 8 blocks.
    aie.objectfifo @a(%shim, {%memory}, 2 : i32) : !aie.objectfifo<memref<128x32xi8>>
    aie.objectfifo @a0(%memory dimensionsToStream [<size = 8, stride = 128>, <size = 4, stride = 8>, <size = 4, stride = 32>, <size = 8, stride = 1>], {%tile0}, 2 : i32) : !aie.objectfifo<memref<32x32xi8>>
    aie.objectfifo @a1(%memory dimensionsToStream [<size = 8, stride = 128>, <size = 4, stride = 8>, <size = 4, stride = 32>, <size = 8, stride = 1>], {%tile1}, 2 : i32) : !aie.objectfifo<memref<32x32xi8>>
    aie.objectfifo @a2(%memory dimensionsToStream [<size = 8, stride = 128>, <size = 4, stride = 8>, <size = 4, stride = 32>, <size = 8, stride = 1>], {%tile2}, 2 : i32) : !aie.objectfifo<memref<32x32xi8>>
    aie.objectfifo @a3(%memory dimensionsToStream [<size = 8, stride = 128>, <size = 4, stride = 8>, <size = 4, stride = 32>, <size = 8, stride = 1>], {%tile3}, 2 : i32) : !aie.objectfifo<memref<32x32xi8>>
    aie.objectfifo.link [@a] -> [@a0, @a1, @a2, @a3]([] [0, 1024, 2048, 3072])

    // B is broadcast, in 8 x 8 blocks.
    aie.objectfifo @b(%shim, {%memory}, 2 : i32) : !aie.objectfifo<memref<32x32xi8>>
    aie.objectfifo @b_all(%memory dimensionsToStream [<size = 4, stride = 256>, <size = 4, stride = 8>, <size = 8, stride = 32>, <size = 8, stride = 1>], {%tile0, %tile1, %tile2, %tile3}, 2 : i32) : !aie.objectfifo<memref<32x32xi8>>
    aie.objectfifo.link [@b] -> [@b_all]([] [])

    // C is joined, and its 4 x 8 blocks are put back into rows.
    aie.objectfifo @c0(%tile0, {%memory}, 2 : i32) : !aie.objectfifo<memref<32x32xi32>>
    aie.objectfifo @c1(%tile1, {%memory}, 2 : i32) : !aie.objectfifo<memref<32x32xi32>>
    aie.objectfifo @c2(%tile2, {%memory}, 2 : i32) : !aie.objectfifo<memref<32x32xi32>>
    aie.objectfifo @c3(%tile3, {%memory}, 2 : i32) : !aie.objectfifo<memref<32x32xi32>>
    aie.objectfifo @c(%memory dimensionsToStream [<size = 8, stride = 128>, <size = 4, stride = 8>, <size = 4, stride = 32>, <size = 8, stride = 1>], {%shim}, 2 : i32) : !aie.objectfifo<memref<128x32xi32>>
    aie.objectfifo.link [@c0, @c1, @c2, @c3] -> [@c]([0, 1024, 2048, 3072] [])

    func.func private @clear(memref<32x32xi32>) attributes {link_with = "gemm.o"}
    func.func private @multiply_add(memref<32x32xi8>, memref<32x32xi8>, memref<32x32xi32>) attributes {link_with = "gemm.o"}

    aie.core(%tile0) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %depth = arith.constant 8 : index
      scf.for %pass = %zero to %forever step %one {
        %c_view = aie.objectfifo.acquire @c0(Produce, 1) : !aie.objectfifosubview<memref<32x32xi32>>
        %c = aie.objectfifo.subview.access %c_view[0] : !aie.objectfifosubview<memref<32x32xi32>> -> memref<32x32xi32>
        func.call @clear(%c) : (memref<32x32xi32>) -> ()
        scf.for %k = %zero to %depth step %one {
          %a_view = aie.objectfifo.acquire @a0(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %a = aie.objectfifo.subview.access %a_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          %b_view = aie.objectfifo.acquire @b_all(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %b = aie.objectfifo.subview.access %b_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          func.call @multiply_add(%a, %b, %c) : (memref<32x32xi8>, memref<32x32xi8>, memref<32x32xi32>) -> ()
          aie.objectfifo.release @a0(Consume, 1)
          aie.objectfifo.release @b_all(Consume, 1)
        }
        aie.objectfifo.release @c0(Produce, 1)
      }
      aie.end
    }

    aie.core(%tile1) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %depth = arith.constant 8 : index
      scf.for %pass = %zero to %forever step %one {
        %c_view = aie.objectfifo.acquire @c1(Produce, 1) : !aie.objectfifosubview<memref<32x32xi32>>
        %c = aie.objectfifo.subview.access %c_view[0] : !aie.objectfifosubview<memref<32x32xi32>> -> memref<32x32xi32>
        func.call @clear(%c) : (memref<32x32xi32>) -> ()
        scf.for %k = %zero to %depth step %one {
          %a_view = aie.objectfifo.acquire @a1(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %a = aie.objectfifo.subview.access %a_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          %b_view = aie.objectfifo.acquire @b_all(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %b = aie.objectfifo.subview.access %b_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          func.call @multiply_add(%a, %b, %c) : (memref<32x32xi8>, memref<32x32xi8>, memref<32x32xi32>) -> ()
          aie.objectfifo.release @a1(Consume, 1)
          aie.objectfifo.release @b_all(Consume, 1)
        }
        aie.objectfifo.release @c1(Produce, 1)
      }
      aie.end
    }

    aie.core(%tile2) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %depth = arith.constant 8 : index
      scf.for %pass = %zero to %forever step %one {
        %c_view = aie.objectfifo.acquire @c2(Produce, 1) : !aie.objectfifosubview<memref<32x32xi32>>
        %c = aie.objectfifo.subview.access %c_view[0] : !aie.objectfifosubview<memref<32x32xi32>> -> memref<32x32xi32>
        func.call @clear(%c) : (memref<32x32xi32>) -> ()
        scf.for %k = %zero to %depth step %one {
          %a_view = aie.objectfifo.acquire @a2(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %a = aie.objectfifo.subview.access %a_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          %b_view = aie.objectfifo.acquire @b_all(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %b = aie.objectfifo.subview.access %b_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          func.call @multiply_add(%a, %b, %c) : (memref<32x32xi8>, memref<32x32xi8>, memref<32x32xi32>) -> ()
          aie.objectfifo.release @a2(Consume, 1)
          aie.objectfifo.release @b_all(Consume, 1)
        }
        aie.objectfifo.release @c2(Produce, 1)
      }
      aie.end
    }

    aie.core(%tile3) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      %depth = arith.constant 8 : index
      scf.for %pass = %zero to %forever step %one {
        %c_view = aie.objectfifo.acquire @c3(Produce, 1) : !aie.objectfifosubview<memref<32x32xi32>>
        %c = aie.objectfifo.subview.access %c_view[0] : !aie.objectfifosubview<memref<32x32xi32>> -> memref<32x32xi32>
        func.call @clear(%c) : (memref<32x32xi32>) -> ()
        scf.for %k = %zero to %depth step %one {
          %a_view = aie.objectfifo.acquire @a3(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %a = aie.objectfifo.subview.access %a_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          %b_view = aie.objectfifo.acquire @b_all(Consume, 1) : !aie.objectfifosubview<memref<32x32xi8>>
          %b = aie.objectfifo.subview.access %b_view[0] : !aie.objectfifosubview<memref<32x32xi8>> -> memref<32x32xi8>
          func.call @multiply_add(%a, %b, %c) : (memref<32x32xi8>, memref<32x32xi8>, memref<32x32xi32>) -> ()
          aie.objectfifo.release @a3(Consume, 1)
          aie.objectfifo.release @b_all(Consume, 1)
        }
        aie.objectfifo.release @c3(Produce, 1)
      }
      aie.end
    }

    aie.runtime_sequence(%a : memref<128x256xi8>, %b : memref<256x96xi8>, %c : memref<128x96xi32>) {
      // All of A goes by once for each of the three columns of tiles in B and C.
      aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][3, 8, 128, 32][0, 32, 256, 1]) {id = 0 : i64, metadata = @a} : memref<128x256xi8>
      aiex.npu.dma_memcpy_nd(%b[0, 0, 0, 0][3, 8, 32, 32][32, 3072, 96, 1]) {id = 1 : i64, metadata = @b} : memref<256x96xi8>
      aiex.npu.dma_memcpy_nd(%c[0, 0, 0, 0][1, 3, 128, 32][0, 32, 96, 1]) {id = 2 : i64, metadata = @c} : memref<128x96xi32>
      aiex.npu.dma_wait {symbol = @c}
    }
  }
}
