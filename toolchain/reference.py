"""Calls a test's reference function on raw inputs, and saves what it returns as .npy files.

The only argument is a folder that holds `request.json` and the inputs. The results go there too.
"""

import json
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

try:
    import numpy as np
except ImportError:
    sys.exit(f"{sys.executable} has no NumPy; install it, or activate an environment that has it")


def read_input(folder: Path, spec: dict[str, Any]) -> Any:
    if "value" in spec:
        return spec["value"]
    path, element = folder / spec["file"], spec["element"]
    if element == "bf16":
        array = (np.fromfile(path, "<u2").astype(np.uint32) << 16).view(np.float32)
    else:
        array = np.fromfile(path, f"<{element[0]}{int(element[1:]) // 8}")
    return array.reshape(spec["shape"]) if np.prod(spec["shape"]) == array.size else array


def by_name(result: Any, outputs: list[str]) -> dict[str, Any]:
    if isinstance(result, dict):
        named = result
    else:
        listed = result if isinstance(result, tuple) else (result,)
        if len(listed) != len(outputs):
            sys.exit(f"it returned {len(listed)} values, for the outputs {', '.join(outputs)}")
        named = dict(zip(outputs, listed))
    for name in named.keys() - set(outputs):
        sys.exit(f"it returned `{name}`, but the outputs are {', '.join(outputs)}")
    if all(value is None for value in named.values()):
        sys.exit("it returned nothing")
    return {name: value for name, value in named.items() if value is not None}


def main() -> None:
    folder = Path(sys.argv[1])
    request = json.loads((folder / "request.json").read_bytes())
    file, outputs = request["file"], request["outputs"]
    sys.path[0], sys.argv = str(Path(file).absolute().parent), [file]
    inputs = [read_input(folder, spec) for spec in request["inputs"]]
    try:
        function = runpy.run_path(file, run_name="reference").get(request["function"])
        if not callable(function):
            raise LookupError("the file has no such function")
        result = function(*inputs, **request["constants"])
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != file:
            frames = frames.tb_next
        sys.exit("".join(traceback.format_exception(type(error), error, frames)))
    for name, value in by_name(result, outputs).items():
        array = np.asarray(value)
        if array.dtype.kind == "b":
            array = array.astype(np.int64)
        # NumPy cannot save the types of ml_dtypes.
        plain = array if array.dtype.kind in "iuf" else array.astype(np.float32)
        np.save(folder / f"{outputs.index(name)}.npy", plain, allow_pickle=False)


main()
