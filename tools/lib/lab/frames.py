"""The frames that pass between tools/lab and the server on the emulated host.

Each command is a job with its own number. A sender of bytes waits for an ACK once WINDOW frames
are unacknowledged, so a job that nobody reads holds up neither memory nor other jobs.
"""

import io
import os
import struct
import threading

READY, RUN, STDIN, STDOUT, STDERR, ACK, SIGNAL, RESIZE, EXIT, HANGUP, POWER_OFF, NUDGE = range(12)
CHUNK_BYTES = 65536
WINDOW = 8

HEADER = struct.Struct("<IBI")
Frame = tuple[int, int, bytes]


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view):]


class Port:
    """One end of a byte stream. Any thread may send; one receives."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.reader = io.BufferedReader(io.FileIO(fd, closefd=False), CHUNK_BYTES)
        self.lock = threading.Lock()

    def send(self, job: int, kind: int, data: bytes = b"") -> None:
        """A peer that has gone is not an error here: the receiver finds out."""
        with self.lock:
            try:
                write_all(self.fd, HEADER.pack(job, kind, len(data)) + data)
            except OSError:
                pass

    def receive(self) -> Frame | None:
        try:
            job, kind, size = HEADER.unpack(self.reader.read(HEADER.size))
            return job, kind, self.reader.read(size)
        except (OSError, struct.error):
            return None

    def close(self) -> None:
        with self.lock:
            os.close(self.fd)
            self.fd = -1
