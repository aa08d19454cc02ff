from aie import utils
from aie.utils.compile.jit.compilabledesign import CompilableDesign


class ExternalFunction:
    _instances = set()

    def __init__(self, name, object_file_name, source_file, compile_flags=(), source_string=None):
        self._name, self._object_file_name = name, object_file_name
        self._source_file, self._compile_flags = source_file, compile_flags
        self._include_dirs, self._source_string = [], source_string
        self._instances.add(self)


def tensor(*arguments, **keywords):
    return utils.DEFAULT_TENSOR_CLASS(*arguments, **keywords)


def get_current_device():
    return utils.DefaultNPURuntime.device()


def jit(generator):
    def call(*tensors, **keywords):
        design = CompilableDesign(generator, keywords)
        kernel = utils.NPUKernel(*design.compile())
        design.validate_tensor_args(tensors)
        return kernel(*tensors)

    call.compile = lambda *paths: CompilableDesign(generator, {}).compile(*paths)
    return call
