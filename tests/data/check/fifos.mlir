// Two distant cores in a row, fed through a memory tile. The first adds a parameter, the second negates.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %memory = aie.tile(0, 1)
    %first = aie.tile(0, 2)
    %second = aie.tile(0, 5)
    %bias = aie.buffer(%first) {sym_name = "bias"} : memref<1xi32>
    aie.objectfifo @in(%shim, {%memory}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo @staged(%memory, {%first}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo.link [@in] -> [@staged]([] [])
    aie.objectfifo @mid(%first, {%second}, [2, 2]) : !aie.objectfifo<memref<256xi32>>
    aie.objectfifo @out(%second, {%shim}, 2 : i32) : !aie.objectfifo<memref<256xi32>>
    aie.core(%first) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = arith.constant 256 : index
      %forever = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %forever step %one {
        %x = aie.objectfifo.acquire @staged(Consume, 1) : memref<256xi32>
        %b = memref.load %bias[%zero] : memref<1xi32>
        %y = aie.objectfifo.acquire @mid(Produce, 1) : memref<256xi32>
        scf.for %i = %zero to %count step %one {
          %v = memref.load %x[%i] : memref<256xi32>
          %w = arith.addi %v, %b : i32
          memref.store %w, %y[%i] : memref<256xi32>
        }
        aie.objectfifo.release @staged(Consume, 1)
        aie.objectfifo.release @mid(Produce, 1)
      }
      aie.end
    }
    aie.core(%second) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = arith.constant 256 : index
      %nought = arith.constant 0 : i32
      %passes = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %passes step %one {
        %x = aie.objectfifo.acquire @mid(Consume, 1) : memref<256xi32>
        %y = aie.objectfifo.acquire @out(Produce, 1) : memref<256xi32>
        scf.for %i = %zero to %count step %one {
          %v = memref.load %x[%i] : memref<256xi32>
          %w = arith.subi %nought, %v : i32
          memref.store %w, %y[%i] : memref<256xi32>
        }
        aie.objectfifo.release @mid(Consume, 1)
        aie.objectfifo.release @out(Produce, 1)
      }
      aie.end
    }
    aie.runtime_sequence(%src : memref<8192xi32>, %dst : memref<8192xi32>) {
      aiex.npu.rtp_write(@bias, 0, 5)
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 0][1, 1, 1, 8192][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8192xi32>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 0][1, 1, 1, 8192][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<8192xi32>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
