"""A station's poor link: a proxy on loopback that is slow, and cuts its connections."""

import random
import socket
import threading
import time
from contextlib import suppress

from support.servers.process import HOST

PIECE = 500  # bytes


class Link:
    """Each direction carries `bits` a second, for all connections together. `sent` counts the bytes upwards.

    Every connection is cut after a time between the two of `lasts`, in seconds.
    """

    def __init__(self, port, target, bits, lasts=None):
        self.sent = self.cuts = 0
        self._target, self._rate, self._open = target, bits / 8, set()
        self._up, self._down, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        self._listener = socket.create_server((HOST, port))
        _in_background(self._accept)
        if lasts:
            _in_background(self._cut_often, lasts)

    def close(self):
        self._closed.set()
        _end([self._listener, *self._open])

    def _accept(self):
        while not self._closed.is_set():
            with suppress(OSError):
                near, _ = self._listener.accept()
                far = socket.create_connection((HOST, self._target))
                self._open |= {near, far}
                _in_background(self._carry, near, far, self._up)
                _in_background(self._carry, far, near, self._down)

    def _carry(self, source, sink, wire):
        with suppress(OSError):
            while piece := source.recv(PIECE):
                with wire:
                    time.sleep(len(piece) / self._rate)
                    self.sent += len(piece) * (wire is self._up)
                sink.sendall(piece)
        self._open -= {source, sink}
        _end([source, sink])

    def _cut_often(self, lasts):
        draw = random.Random(0)
        while not self._closed.wait(draw.uniform(*lasts)):
            self.cuts += bool(self._open)
            _end(list(self._open))


def _end(sockets):
    for each in sockets:
        with suppress(OSError), each:
            each.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()
