"""Traces a design, and prints how often IRON's own parser sees its kernel start."""

from pathlib import Path

import numpy as np
from aie import iron
from aie.iron import CompileTime, ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.utils.trace import TraceConfig, parse_trace

ROW = np.ndarray[(64,), np.dtype[np.int32]]
ALL = np.ndarray[(192,), np.dtype[np.int32]]
KERNEL = 'extern "C" void f(int *x, int *y) { event0(); y[0] = x[0]; event1(); }'


@iron.jit
def traced(given: In, result: Out, *, trace_config: CompileTime[TraceConfig | None] = None):
    up, down = ObjectFifo(ROW), ObjectFifo(ROW)

    def work(source, sink, call):
        call(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    def sequence(a, b, feed, collect):
        feed.fill(a)
        collect.drain(b, wait=True)

    kernel = ExternalFunction("f", source_string=KERNEL, arg_types=[ROW, ROW])
    workers = [Worker(work, [up.cons(), down.prod(), kernel])]
    runtime = Runtime(sequence, [ALL, ALL, up.prod(), down.cons()])
    program = Program(iron.get_current_device(), runtime, workers=workers)
    program.enable_trace(trace_config.trace_size, workers=workers)
    return program.resolve_program()


config = TraceConfig(trace_size=4096)
traced(iron.arange(192, dtype=np.int32), iron.zeros(192, dtype=np.int32), trace_config=config)
events = parse_trace(config.read_trace(), Path(config.physical_mlir_path).read_text())
print(sum((it["name"], it["ph"]) == ("INSTR_EVENT_0", "B") for it in events), "calls")
traced.specialize(trace_config=config).compile(xclbin_path="b/t.xclbin", inst_path="b/t.bin")
