"""A loopback relay in front of a test server, which can slow or alter what the server sends."""

import contextlib
import socket
import threading
import time


class Proxy:
    def __init__(self, server, bytes_per_second=None):
        self.target = ("127.0.0.1", server.port)
        self.bytes_per_second = bytes_per_second
        self.alter = lambda data: data
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mysql://root@127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection(self.target)
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self.relay, args=ends, daemon=True).start()

    def relay(self, source, sink, from_server):
        with source, contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 15):
                sink.sendall(self.alter(data) if from_server else data)
                if from_server and (rate := self.bytes_per_second):
                    time.sleep(len(data) / rate)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
