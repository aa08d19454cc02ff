"""A double of IRON, with the names that npu-build hooks. Its designs return their MLIR as text."""
