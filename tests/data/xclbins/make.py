#!/usr/bin/env python3
"""Repacks the passthrough sample's PDI with other kernels. Needs XRT's xclbinutil on PATH."""

import json
import os
import subprocess
import tempfile
import uuid
from pathlib import Path

HERE = Path(__file__).resolve().parent
SAMPLE = HERE.parent / "samples/passthrough_npu2/final.xclbin"


def xclbinutil(*arguments):
    subprocess.run(["xclbinutil", "--quiet", "--force", *arguments], check=True)


def kernel(name, identifier, buffers, scalar=False):
    arguments = []

    def add(name, kind, size, memory=None):
        offset = sum(it["bytes"] for it in arguments)
        place = {"memory-connection": memory} if memory else {}
        qualifier = "GLOBAL" if memory else "SCALAR"
        entry = {"name": name, "type": kind, "offset": hex(offset), "bytes": size}
        arguments.append({**entry, **place, "address-qualifier": qualifier})

    add("opcode", "uint64_t", 8)
    add("instr", "char *", 8, "SRAM")
    add("ninstr", "uint32_t", 4)
    for index in range(buffers):
        add(f"bo{index}", "void*", 8, "HOST")
    if scalar:
        add("factor", "uint32_t", 4)
    return {
        "name": name,
        "type": "dpu",
        "extended-data": {"subtype": "DPU", "functional": "0", "dpu_kernel_id": identifier},
        "arguments": arguments,
        "instances": [{"name": name.replace("_", "")}],
    }


def pack(name, *kernels):
    """Gives each kernel a PDI of its own, told from the others by its trailing zeros."""
    partition = json.loads(Path("sample.json").read_text())
    pdis = partition["aie_partition"]["PDIs"]
    model = pdis.pop()
    for index, each in enumerate(kernels):
        file = f"{index}.pdi"
        Path(file).write_bytes(Path(model["file_name"]).read_bytes() + bytes(16 * index))
        ids = [each["extended-data"]["dpu_kernel_id"]]
        groups = [{**model["cdo_groups"][0], "dpu_kernel_ids": ids}]
        pdis.append({"uuid": str(uuid.uuid4()), "file_name": file, "cdo_groups": groups})
    Path("partition.json").write_text(json.dumps(partition))
    Path("kernels.json").write_text(json.dumps({"ps-kernels": {"kernels": kernels}}))
    xclbinutil(
        "--add-replace-section=MEM_TOPOLOGY:JSON:memory.json",
        "--add-kernel=kernels.json",
        "--add-replace-section=AIE_PARTITION:JSON:partition.json",
        f"--output={HERE / name}.xclbin",
    )


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    xclbinutil(
        f"--input={SAMPLE}",
        "--dump-section=AIE_PARTITION:JSON:sample.json",
        "--dump-section=MEM_TOPOLOGY:JSON:memory.json",
    )
    pack("two_kernels", kernel("MLIR_AIE", "0x901", 5), kernel("SECOND", "0x902", 5))
    pack("eight_buffers", kernel("MLIR_AIE", "0x901", 8, scalar=True))
    pack("sixteen_buffers", kernel("MLIR_AIE", "0x901", 16))
