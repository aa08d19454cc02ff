import os

if os.environ.get("NPU_RUNTIME", "auto") != "auto":
    raise ImportError(f"Invalid NPU_RUNTIME={os.environ['NPU_RUNTIME']!r}")

_DefaultNPURuntime = None
DEFAULT_TENSOR_CLASS = None


def set_tensor_class(chosen):
    global DEFAULT_TENSOR_CLASS
    DEFAULT_TENSOR_CLASS = chosen


def __getattr__(name):
    if name != "DefaultNPURuntime":
        raise AttributeError(name)
    return _DefaultNPURuntime


class NPUKernel:
    kernel_name = "MLIR_AIE"

    def __init__(self, xclbin_path, insts_path):
        self.xclbin_path, self.insts_path = xclbin_path, insts_path

    def __call__(self, *tensors):
        return _DefaultNPURuntime.run(_DefaultNPURuntime.load(self), tensors)
