class HostRuntime:
    pass


class HostRuntimeError(Exception):
    pass


class KernelResult:
    def __init__(self, npu_time, _trace_config):
        self.npu_time = npu_time
