"""Starts one double: main.py HOME RELEASE TOOL_FILE ARGUMENT...

Each start is recorded in HOME/starts. HOME/before-TOOL and HOME/after-TOOL are shell scripts that
run around the tool, with its arguments. If one fails, so does the tool.
"""

import json
import os
import sys

sys.path.insert(0, os.path.dirname(__file__))

home, release, path, *words = sys.argv[1:]
tool = os.path.basename(path).removesuffix(".py")


def hook(moment):
    script = f"{home}/{moment}-{tool}"
    if os.path.exists(script) and "--help" not in words:
        sys.stdout.flush()
        if os.spawnv(os.P_WAIT, "/bin/sh", ["sh", script, *words]):
            sys.exit(1)


if os.access(home, os.W_OK):
    with open(f"{home}/starts", "a") as starts:
        starts.write(json.dumps([tool, words, os.getcwd()]) + "\n")

# What a test appends to a tool's file changes what the tool makes, as a new release would.
with open(path, "rb") as file:
    salt = release, file.read(4096).split(b"\n", 2)[2]

hook("before")
if tool == "aiecc":
    from aiecc import Aiecc

    Aiecc(tuple(map(int, release.split("."))), salt).run(words)
elif tool in ("clang++", "llvm-objcopy", "llvm-ar"):
    import peano

    tools = {"clang++": peano.compiler, "llvm-objcopy": peano.objcopy, "llvm-ar": peano.ar}
    tools[tool](words, salt)
elif tool == "xclbinutil":
    sys.exit("ERROR: the required argument for option '--add-kernel' is missing")
hook("after")
