"""The stream of docs/formats.md, from that page alone."""

import ctypes
import struct
from collections import namedtuple

MANIFEST, MACHINE, TASKS, MEMORY, MEMORY_ZEROS, DISK, DISK_ZEROS, END, LOG, PROCEED = range(10)
OPENING = b"vmmsaved" + struct.pack("<Q", 1)
HEAD = struct.Struct("<IIQQ")

Chunk = namedtuple("Chunk", "kind offset data")  # for zeros, data is their count

xxh64 = ctypes.CDLL("libxxhash.so.0").XXH64
xxh64.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64
xxh64.restype = ctypes.c_uint64


def write_chunks(chunks):
    parts, checksum = [OPENING], 0
    for kind, offset, data in chunks:
        size, data = (data, b"") if isinstance(data, int) else (len(data), data)
        checksum = xxh64(data, len(data), xxh64(HEAD.pack(kind, size, offset, 0), 16, checksum))
        parts += HEAD.pack(kind, size, offset, checksum), data
    return b"".join(parts)


def read_chunks(stream):
    chunks, at = [], len(OPENING)
    while at < len(stream):
        kind, size, offset, _ = HEAD.unpack_from(stream, at)
        at += HEAD.size
        is_zeros = kind in (MEMORY_ZEROS, DISK_ZEROS)
        chunks.append(Chunk(kind, offset, size if is_zeros else stream[at:at + size]))
        at += 0 if is_zeros else size
    assert write_chunks(chunks) == stream
    return chunks
