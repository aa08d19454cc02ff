// Calls two builds of mm.cc, as the manual's example of `--kernel` has it.
module {
  aie.device(npu2) {
    %tile = aie.tile(0, 2)
    func.func private @mm_32() attributes {link_with = "mm_32.o"}
    func.func private @mm_64() attributes {link_with = "mm_64.o"}
    aie.core(%tile) {
      func.call @mm_32() : () -> ()
      func.call @mm_64() : () -> ()
      aie.end
    }
    aie.runtime_sequence() {
    }
  }
}
