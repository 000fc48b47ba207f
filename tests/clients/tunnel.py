"""
Carries TCP connections over one pair of pipes, so that a client here reaches a server in the lab,
which has no network. `python3 tunnel.py PORT` is the far end.
"""

import contextlib
import itertools
import queue
import socket
import struct
import sys
import threading

HEAD = struct.Struct("<Ii")  # a connection, and a size: 0 ends it, and -1 opens it
OPEN = -1


def spawn(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class End:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.lock, self.queues = threading.Lock(), {}

    def send(self, number, data, size=None):
        with self.lock, contextlib.suppress(OSError, ValueError):
            self.writer.write(HEAD.pack(number, size or len(data)) + data)
            self.writer.flush()

    def carry(self, number, connection):
        """Either side's end is the end of both."""
        def deliver(waiting):
            with contextlib.suppress(OSError):
                while data := waiting.get():
                    connection.sendall(data)
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        spawn(deliver, self.queues[number])
        with connection, contextlib.suppress(OSError):
            while data := connection.recv(1 << 16):
                self.send(number, data)
        self.send(number, b"")

    def dial(self, number, port):
        try:
            self.carry(number, socket.create_connection(("127.0.0.1", port)))
        except ConnectionRefusedError:
            self.send(number, b"")

    def receive(self, port=None):
        while len(head := self.reader.read(HEAD.size)) == HEAD.size:
            number, size = HEAD.unpack(head)
            if size == OPEN:
                self.queues[number] = queue.SimpleQueue()
                spawn(self.dial, number, port)
            else:
                self.queues[number].put(self.reader.read(size))

    def accept(self, listener, first=0):
        """If both ends accept, one has the odd numbers."""
        with contextlib.suppress(OSError):
            for number in itertools.count(first, 2):
                connection, _ = listener.accept()
                self.queues[number] = queue.SimpleQueue()
                self.send(number, b"", OPEN)
                spawn(self.carry, number, connection)


if __name__ == "__main__":
    End(sys.stdin.buffer, sys.stdout.buffer).receive(int(sys.argv[1]))
