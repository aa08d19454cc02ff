class NpuTensor:
    def __init__(self, _shape, dtype, device):
        self.dtype, self.device = dtype, device

    def to(self, device):
        self.device = device

    def numpy(self):
        return self.data


class CPUOnlyTensor(NpuTensor):
    pass
