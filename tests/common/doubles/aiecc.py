"""aiecc's command lines, each refusing what the real one refuses and failing as it fails.

The outputs are well formed, do nothing, and are a function of all that reaches the real ones.
"""

import hashlib
import os
import re
import shutil
import struct
import sys

import objects

NATIVE, GRAPH, PEANO_BY_DEFAULT, DIRECT_ACQUIRE = (1, 3, 0), (1, 4, 0), (1, 4, 1), (1, 4, 3)
NEVER = (9,)

# Each product's selectors, old and new, and the flag that names it.
PRODUCTS = {
    "xclbin": ("--aie-generate-xclbin", "--get-xclbin", "--xclbin-name"),
    "insts": ("--aie-generate-npu-insts", "--get-npu-insts", "--npu-insts-name"),
    "pdi": ("--aie-generate-pdi", "--get-pdi", "--pdi-name"),
    "elf": ("--aie-generate-elf", "--get-elf", "--elf-name"),
    "full": ("--generate-full-elf", "--get-full-elf", "--full-elf-name"),
}
SHAPING = ["--opt-level", "--dynamic-objFifos", "--xclbin-kernel-name", "--expand-load-pdis"]
COMMON = ["--peano", "--tmpdir", "-j", "--device-name", "--sequence-name", "--verbose", *SHAPING]
COMMON += ["--xclbin-input"]

# A pattern, the releases that take it, and what the others say.
SPELLINGS = [
    (r"aie\.device\((?!npu1(_[123]col)?\)|npu2(_[1-7]col)?\))", NEVER, NEVER,
     ("custom op 'aie.device' expected string or keyword containing one of the following enum "
      "values for attribute 'device' [npu1, npu1_1col, npu2, npu2_1col]")),
    (r"aiex\.runtime_sequence", NEVER, NEVER, "custom op 'aiex.runtime_sequence' is unknown"),
    (r"dma_memcpy_nd ?\(\d", NEVER, NEVER, "expected SSA operand"),
    (r"aie\.tile\(\d+ \d", NEVER, NEVER, "expected ','"),
    (r"aie\.logical_tile", NATIVE, NEVER, "custom op 'aie.logical_tile' is unknown"),
    (r"aie\.dma_bd\([^:]*: *memref<[^>]*>,", (0,), GRAPH, "expected ')'"),
    (r"aie\.dma_bd\(.* (offset|len) = ", GRAPH, NEVER, "expected ')'"),
    (r"(use_lock|rtp_write)\(.*, *-?\d+\)", (0,), GRAPH, "expected SSA operand"),
    (r"(use_lock|rtp_write)\(.*, *%\w+\)", GRAPH, NEVER, "expected integer value"),
    (r"!aie\.objectfifosubview", (0,), DIRECT_ACQUIRE, "unknown type `objectfifosubview`"),
    (r"objectfifo\.acquire.*\) *: *memref", DIRECT_ACQUIRE, NEVER,
     "custom op 'aie.objectfifo.acquire' invalid kind of type specified"),
]  # fmt: skip


class Aiecc:
    def __init__(self, release, salt):
        self.release, self.salt = release, salt
        self.is_python, self.is_graph = release < NATIVE, release >= GRAPH
        self.flags, self.input, self.text = {}, None, ""

    def known_flags(self):
        flags = COMMON + [name for _, _, name in PRODUCTS.values()]
        if self.release < PEANO_BY_DEFAULT:
            flags += ["--no-xchesscc", "--no-xbridge"]
        if self.is_graph:
            return flags + ["--no-progress", "--output-dir", "--get"]
        return flags + ["--no-compile", "--no-compile-host"] + [p[0] for p in PRODUCTS.values()]

    def fail(self, message, edge="placed.mlir", key="input.mlir"):
        if self.is_graph:
            message += f"\naiecc: edge '{edge}' (key '{key}') failed\naiecc: pipeline failed"
        elif not self.is_python:
            message += "\nCompilation failed"
        sys.exit(message)

    def parse_flags(self, words):
        selectors = [p[1] for p in PRODUCTS.values()] + ["--get-input-with-addresses"]
        for word in words:
            name, _, value = re.sub(r"^-j", "-j=", word).partition("=")
            if self.input and self.is_python:
                break
            if not word.startswith("-"):
                self.input = word
            elif name in self.known_flags() or (self.is_graph and name in selectors):
                self.flags[name] = value
            elif self.is_python:
                print(f"aiecc: error: unrecognized arguments: {word}", file=sys.stderr)
                sys.exit(2)
            elif self.is_graph and name.startswith("--get-"):
                sys.exit(f"aiecc: unknown output selector '{word}'; available selectors are:")
            else:
                sys.exit(f"aiecc: Unknown command line argument '{word}'.  Try: 'aiecc --help'")

    def parse_design(self):
        if not os.path.isfile(self.input or ""):
            sys.exit(f"aiecc: could not open input file '{self.input}'")
        self.text = re.sub(r"//.*", "", objects.read(self.input).decode())
        for number, line in enumerate(self.text.split("\n"), 1):
            for pattern, since, until, complaint in SPELLINGS:
                if since <= self.release < until or not (found := re.search(pattern, line)):
                    continue
                place = f"{number}:{found.start() + 1}"
                if self.is_python:
                    print(f'Unable to parse module assembly:\nerror: "-":{place}: {complaint}')
                    sys.exit(1)
                message = f"{self.input}:{place}: error: {complaint}\n{line}\n"
                self.fail(message + "aiecc: PassPipeline could not obtain input module")

    def need(self, tool):
        if not shutil.which(tool):
            self.fail(f"aiecc: ShellCommand: tool '{tool}' not found in search paths or PATH")

    def link(self):
        """The bytes that are linked into the cores."""
        if "aie.core" not in self.text:
            return []
        if self.release < PEANO_BY_DEFAULT and not {"--no-xchesscc", "--no-xbridge"} <= {*self.flags}:
            self.fail("aiecc: tool 'xchesscc_wrapper' not found", "chesslinked_{0}.ll")
        if not os.path.isfile(f"{self.flags.get('--peano')}/bin/opt"):
            self.fail("opt: error: unrecognized architecture 'aie2p'", "opted_{0}.ll")
        # Python knows only the attribute on a core.
        text = re.sub(r"func\.func.*", "", self.text) if self.is_python else self.text
        lists = re.findall(r'link_(?:with|files) *= *("[^"]*"|\[[^]]*\])', text)
        names = sorted(set(re.findall(r'"([^"]*)"', " ".join(lists))))
        flags = objects.ARCHITECTURES["aie2p" if "(npu2" in self.text else "aie2"]
        linked, defined = [], set()
        for name in names:
            folders = [".", self.flags["--tmpdir"], os.path.dirname(self.input)]
            paths = [os.path.join(folder, name) for folder in folders[: 1 if self.is_python else 3]]
            path = next(filter(os.path.isfile, paths), None)
            if not path:
                self.fail_link(f"cannot open {paths[-1]}: No such file or directory")
            linked.append(data := objects.read(path))
            if '"merge"' in text and b"define " in data:
                defined.update(re.findall(r'define .*@"?([^"(]+)', data.decode()))
                continue
            for member in map(objects.unpack, objects.members(data)):
                if member.flags != flags:
                    self.fail_link(f"{path} is incompatible with the core")
                defined.update(member.symbols)
        for symbol in re.findall(r'call @"?([^"( ]+)', self.text):
            if symbol not in defined:
                self.fail_link(f"undefined symbol: {symbol}\n>>> referenced by LLVMDialectModule")
        return linked

    def fail_link(self, cause):
        message = f"ld.lld: error: {cause}\nclang: error: ld.lld command failed with exit code 1"
        self.fail(message, "elfs_{0}.elf", "main_core_0_2")

    def without_sequence_bodies(self):
        text = self.text
        for found in reversed(list(re.finditer(r"runtime_sequence[^{]*\{", text))):
            depth, end = 1, found.end()
            while depth and end < len(text):
                depth += {"{": 1, "}": -1}.get(text[end], 0)
                end += 1
            text = text[: found.end()] + text[end:]
        return text

    def digest(self, *inputs):
        shaping = [self.flags.get(flag) for flag in [*SHAPING, "--device-name"]]
        return hashlib.sha256(repr((inputs, shaping, self.salt)).encode()).digest()

    def make(self, product, linked):
        npu = 2 if "(npu2" in self.text else 1
        if product == "insts":
            digest = self.digest(self.text, self.flags.get("--sequence-name"))
            words = struct.unpack("<4I", digest[:16])
            writes = b"".join(struct.pack("<8xQII", 0x200400, word, 24) for word in words)
            return struct.pack("<6B2xII", 0, 1, 2 + npu, 6, 4 * npu, 1, 4, 16 + len(writes)) + writes
        if product != "elf" and not re.fullmatch(r"[\w/+.-]+", self.work_folder(), re.ASCII):
            self.fail("ERROR:BootGen - syntax error", "{0}.pdi")
        if product in ("elf", "full"):
            return b"\x7fELF" + self.digest(product, self.text, linked)
        digest = self.digest(self.without_sequence_bodies(), linked)
        if product == "pdi":
            return digest
        xclbin = objects.read(f"{os.path.dirname(__file__)}/npu{npu}.xclbin")
        return xclbin[:416] + digest[:16] + xclbin[432:]

    def work_folder(self):
        return os.path.abspath(self.flags.setdefault("--tmpdir", "design.prj"))

    def run(self, words):
        if "--help" in words:
            title = "usage: aiecc" if self.is_python else "OVERVIEW: AIE Compiler Driver"
            print("OVERVIEW: aiecc declarative driver" if self.is_graph else title)
            print("".join(f"  {flag}=<value>  - ...\n" for flag in self.known_flags()))
            return
        self.parse_flags(words)
        if os.path.exists(self.work_folder()) and os.listdir(self.work_folder()):
            self.fail("aiecc: the leftovers of an earlier run are in the way")
        os.makedirs(self.work_folder(), exist_ok=True)
        if self.is_graph and "--no-progress" not in self.flags:
            print("\r(1/30) [0/1] placed.mlir", end="", file=sys.stderr)
        self.parse_design()
        objects.write(f"{self.work_folder()}/input_with_addresses.mlir", self.text.encode())
        if self.is_python:
            self.need("aie-translate")

        wanted = [name for name, flags in PRODUCTS.items() if flags[self.is_graph] in self.flags]
        skips_cores = "--no-compile" in self.flags or (self.is_graph and wanted == ["insts"])
        linked = self.link() if self.release >= DIRECT_ACQUIRE or not skips_cores else []
        devices = re.findall(r"aie\.device\(\w+\) *(?:@(\w+))?", self.text)
        chosen = [d for d in devices if self.flags.get("--device-name", d or "main") == (d or "main")]
        if self.is_graph and len(chosen) > 1 and "full" not in wanted:
            self.fail("aiecc: edge 'aie.xclbin' produced duplicate output path './aie.xclbin'")
        for product in wanted if chosen else []:
            if product == "insts" and "runtime_sequence" not in self.text:
                continue
            if product == "xclbin" and not shutil.which("xclbinutil"):
                if not self.is_graph and not self.is_python:
                    continue
                self.need("xclbinutil")
            objects.write(self.flags[PRODUCTS[product][2]], self.make(product, linked))
        if "--get-input-with-addresses" in self.flags:
            shutil.copy(f"{self.work_folder()}/input_with_addresses.mlir",
                        self.flags.get("--output-dir", "."))  # fmt: skip
        if not self.is_graph and not self.is_python:
            print("Compilation completed successfully")
