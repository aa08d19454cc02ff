import inspect


class CompilableDesign:
    aiecc_flags = ()

    def __init__(self, generator, keywords):
        self.generator, self.keywords = generator, keywords
        self.generator_name = generator.__name__
        self.tensor_params = inspect.getfullargspec(generator).args

    def generate_mlir(self):
        return self.generator(*self.tensor_params, **self.keywords)

    def compile(self, *_, **__):
        raise SystemExit("IRON's own compiler was reached")
