"""Packs installed doubles as wheels with the official layout: wheels.py SITE_PACKAGES FOLDER

mlir-aie requires a third wheel, as the real one requires NumPy.
"""

import sys
import zipfile
from pathlib import Path

site, folder = map(Path, sys.argv[1:])
folder.mkdir(parents=True, exist_ok=True)


def pack(stem, package, files, requirements=""):
    name, version = stem.split("-")
    files[f"{stem}.dist-info/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirements}"
    )
    files[f"{stem}.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path in (site / package).rglob("*"):
            if path.is_file():
                wheel.write(path, path.relative_to(site))
        for path, text in files.items():
            wheel.writestr(path, text)
        record = f"{stem}.dist-info/RECORD"
        wheel.writestr(record, "".join(f"{path},,\n" for path in [*wheel.namelist(), record]))


peano, mlir_aie = sorted(info.stem for info in site.glob("*.dist-info"))
pack(peano, "llvm-aie", {})
iron = {"aie.pth": "mlir_aie/python\n", "mlir_aie/python/aie/iron.py": "import iron_helper\n"}
pack(mlir_aie, "mlir_aie", iron, "Requires-Dist: iron_helper\n")
pack("iron_helper-1.0", "iron_helper", {"iron_helper.py": ""})
