"""AIE objects and archives, as far as names go: a header, global symbols and a digest for code."""

import struct
from collections import namedtuple

ARCHITECTURES = {"aie2": 2, "aie2p": 3}
EM_AIE = 264
ARCHIVE = b"!<arch>\n"
NAMES = b"\0.text\0.symtab\0.strtab\0"

Object = namedtuple("Object", "flags code symbols")


def pack(flags, code, symbols):
    strings, table = NAMES, bytes(16)
    for symbol in symbols:
        table += struct.pack("<IIIBBH", len(strings), 0, 0, 0x12, 0, 1)
        strings += symbol.encode() + b"\0"
    strings += bytes(-len(strings) % 4)
    code += bytes(-len(code) % 4)
    at = 52
    sections = bytes(40)
    for name, kind, link, entry, data in [
        (1, 1, 0, 0, code),
        (7, 2, 3, 16, table),
        (15, 3, 0, 0, strings),
    ]:
        info = int(kind == 2)
        sections += struct.pack("<10I", name, kind, 0, 0, at, len(data), link, info, 4, entry)
        at += len(data)
    header = b"\x7fELF\1\1\1" + bytes(9)
    header += struct.pack("<HHIIIIIHHHHHH", 1, EM_AIE, 1, 0, 0, at, flags, 52, 0, 0, 40, 4, 3)
    return header + code + table + strings + sections


def unpack(data):
    if data[:5] != b"\x7fELF\1" or struct.unpack_from("<H", data, 18)[0] != EM_AIE:
        raise ValueError("not an AIE object")
    at, flags = struct.unpack_from("<II", data, 32)
    extents = (struct.unpack_from("<II", data, at + 40 * index + 16) for index in (1, 2, 3))
    code, table, strings = (data[start : start + size] for start, size in extents)
    starts = [entry[0] for entry in struct.iter_unpack("<I12x", table[16:])]
    return Object(flags, code, [strings[start:].split(b"\0")[0].decode() for start in starts])


def archive(contents):
    data = ARCHIVE
    for index, member in enumerate(contents):
        data += f"{f'{index}.o/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(member):<10}`\n".encode()
        data += member
    return data


def members(data):
    """The objects of an archive, or the one object."""
    if not data.startswith(ARCHIVE):
        return [data]
    found, at = [], len(ARCHIVE)
    while at < len(data):
        size = int(data[at + 48 : at + 58])
        if data[at : at + 2] not in (b"/ ", b"//"):
            found.append(data[at + 60 : at + 60 + size])
        at += 60 + size + size % 2
    return found


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(path, data):
    with open(path, "wb") as file:
        file.write(data)
