import inspect

import numpy as np


class CompilableDesign:
    aiecc_flags = include_paths = object_files = ()
    # Releases count a tensor in one or the other.
    counts_bits = False

    def __init__(self, generator, keywords):
        self.generator, self.keywords = generator, keywords
        self.generator_name = generator.__name__
        self.tensor_params = inspect.getfullargspec(generator).args

    def generate_mlir(self):
        return self.generator(*self.tensor_params, **self.keywords)

    def validate_tensor_args(self, tensors):
        for tensor, expected in zip(tensors, self._expected_tensor_sizes or ()):
            unit = 8 * np.dtype(tensor.dtype).itemsize if self.counts_bits else 1
            if expected and np.size(tensor) * unit != expected:
                raise RuntimeError(f"IRON expected a size of {expected}")

    def compile(self, *_, **__):
        raise SystemExit("IRON's own compiler was reached")
