"""Peano's tools. The host's g++ reads the source, so headers, errors and symbols are real."""

import hashlib
import os
import re
import subprocess
import sys

import objects

PASSED_ON = ("-D", "-U", "-I", "-std=", "-W", "-MD", "-fmacro-prefix-map=")
WITH_A_VALUE = ("-x", "-MF", "-include", "-isystem", "-iquote", "-I", "-D")
CODE_ONLY = ("-O", "-g", "-ffunction-sections", "-fdata-sections", "-fstack-size-section")
NEEDED_FOR_CXX = ("-std=c++20", "-D__AIE_API_AIE_ADF_HPP__")


def compiler(words, salt):
    host, sources, code_flags = [], [], []
    architecture = output = None
    is_c = "-x c " in " ".join(words)
    rest = iter(words)
    for word in rest:
        if word == "--version":
            print("clang version 21.0.0 (a test double of llvm-aie)")
            return
        if word == "-o":
            output = next(rest)
        elif target := re.fullmatch(r"--target=(aie2p?)-none-unknown-elf", word):
            architecture = target[1]
        elif word in WITH_A_VALUE:
            host += [word, next(rest)]
        elif word.startswith(PASSED_ON):
            host.append(word)
        elif word.startswith(CODE_ONLY):
            code_flags.append(word)
        elif not word.startswith("-"):
            sources.append(word)
        elif word not in ("-c", "-S", "-emit-llvm"):
            sys.exit(f"clang++: error: unknown argument: '{word}'")
    if not architecture or not output or len(sources) != 1:
        sys.exit("clang++: error: expected an AIE target, one input and an output")
    if not is_c and not all(flag in words for flag in NEEDED_FOR_CXX):
        sys.exit(f"clang++: error: aie_api needs {' and '.join(NEEDED_FOR_CXX)}")

    host = [word for word in host if not word.startswith("-Wno-")]
    host += ["-D__AIENGINE__", f"-D__AIEARCH__={18 + objects.ARCHITECTURES[architecture]}"]
    command = ["g++", "-S", "-o", "-", "-MT", "out.o", *host, *sources]
    if "-MD" not in host:
        del command[4:6]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(1)
    assembly = re.sub(r"\t\.file.*", "", done.stdout.decode(errors="replace"))
    symbols = re.findall(r"\.(?:globl|weak)\s+(\S+)", assembly)
    code = hashlib.sha256(repr((assembly, code_flags, salt)).encode())
    if "-emit-llvm" in words:
        functions = [f"define dso_local void @{name}() #0 {{\n  ret void\n}}\n" for name in symbols]
        text = f"; {code.hexdigest()}\n{''.join(functions)}attributes #0 = {{ nounwind }}\n"
        objects.write(output, text.encode())
    else:
        flags = objects.ARCHITECTURES[architecture]
        objects.write(output, objects.pack(flags, code.digest(), symbols))


def objcopy(words, _salt):
    *flags, path = words
    renames = {}
    for flag in flags:
        if not flag.startswith("--redefine-sym="):
            sys.exit(f"llvm-objcopy: error: unknown argument '{flag}'")
        _, old, renames[old] = flag.split("=")
    data = objects.read(path)
    renamed = [
        objects.pack(flags, code, [renames.get(symbol, symbol) for symbol in symbols])
        for flags, code, symbols in map(objects.unpack, objects.members(data))
    ]
    objects.write(path, objects.archive(renamed) if data.startswith(objects.ARCHIVE) else renamed[0])


def ar(words, _salt):
    operation, path, *inputs = words
    contents = objects.members(objects.read(path)) if os.path.exists(path) else []
    for data in map(objects.read, inputs):
        contents += objects.members(data) if "L" in operation else [data]
    objects.write(path, objects.archive(contents))
