"""Launches the designs that its arguments name, and checks their results."""

import sys

import numpy as np
from aie import iron
from aie.iron import ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.utils import NPUKernel

ROW = np.ndarray[(64,), np.dtype[np.int32]]


def program(source, sink, workers=(), fills=True):
    def sequence(a, b, feed, collect):
        if fills:
            feed.fill(a)
        collect.drain(b, wait=True)

    runtime = Runtime(sequence, [ROW, ROW, source, sink])
    return Program(iron.get_current_device(), runtime, workers=workers).resolve_program()


def with_kernel(value, fills=True):
    text = f'extern "C" void f(int *x, int *y) {{ for (int i = 0; i < 64; i++) y[i] = {value}; }}'
    kernel = ExternalFunction("f", source_string=text, arg_types=[ROW, ROW])
    up = ObjectFifo(ROW, name="up")
    down = ObjectFifo(ROW, name="down")

    def work(source, sink, call):
        call(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    return program(up.prod(), down.cons(), [Worker(work, [up.cons(), down.prod(), kernel])], fills)


def forwarding():
    fifo = ObjectFifo(ROW, name="through")
    return program(fifo.prod(), fifo.cons().forward().cons())


@iron.jit
def forwards(given: In, result: Out):
    return forwarding()


@iron.jit(full_elf=True)
def full_elf(given: In, result: Out):
    return forwarding()


def saved_elf(given, result):
    full_elf.specialize().compile(full_elf_path="saved.elf")
    NPUKernel(elf_path="saved.elf", kernel_name="main:sequence")(given, result)


@iron.jit
def right(given: In, result: Out):
    return with_kernel("x[i]")


@iron.jit
def wrong(given: In, result: Out):
    return with_kernel("x[i] + 1")


@iron.jit
def hangs(given: In, result: Out):
    return with_kernel("x[i]", fills=False)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        whole = iron.arange(128, dtype=np.int32)
        given, result = whole.subview(0, 64), whole.subview(256, 64)
        globals()[name](given, result)
        np.testing.assert_array_equal(result.numpy(), np.arange(64))
