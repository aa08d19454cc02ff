class NPU1:
    pass


class NPU2:
    pass
