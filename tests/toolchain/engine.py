#!/usr/bin/python3
"""A double of `podman run` on bubblewrap, which refuses any flag that it does not know.

The image is this machine's /usr, with the doubles in IMAGE_FOLDER at /opt/only-inside. Nothing
else is seen but what is mounted.
"""

import os
import sys

IGNORED = ("--rm", "--network=none", "--security-opt=label=disable", "--entrypoint=")

verb, *words = sys.argv[1:]
if verb != "run":
    sys.exit(f"Error: unrecognized command `{verb}`")
command = ["bwrap", "--clearenv", "--ro-bind", "/usr", "/usr", "--dev", "/dev", "--tmpfs", "/tmp"]
for folder in ("bin", "lib", "lib64"):
    command += ["--symlink", f"usr/{folder}", f"/{folder}"]
command += ["--ro-bind", os.environ["IMAGE_FOLDER"], "/opt/only-inside", "--chdir", "/"]
command += ["--setenv", "VIRTUAL_ENV", "/opt/only-inside/venv"]
command += ["--setenv", "PATH", "/opt/only-inside/xrt:/usr/bin"]
while words[0].startswith("-"):
    flag = words.pop(0)
    name, _, value = flag.partition("=")
    if name == "--volume":
        source, target, mode = value.split(":")
        command += [{"ro": "--ro-bind", "rw": "--bind"}[mode], source, target]
    elif name == "--env":
        command += ["--setenv", *value.split("=", 1)]
    elif name == "--workdir":
        command += ["--chdir", value]
    elif flag not in IGNORED and name not in ("--name", "--user"):
        sys.exit(f"Error: unknown flag: {flag}")
image, *tool = words
if image != "iron":
    sys.exit(f"Error: {image}: image not known")
os.execvp("bwrap", [*command, *tool])
