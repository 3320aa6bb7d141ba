"""A loopback relay in front of a test server, which can slow, alter, cut or swallow its traffic."""

import contextlib
import socket
import threading
import time


class Proxy:
    def __init__(self, server, bytes_per_second=None):
        self.target = ("127.0.0.1", server.port)
        self.bytes_per_second = bytes_per_second
        self.alter = self.alter_request = lambda data: data
        self.on_request = lambda data: None  # before a client's bytes go on; it may return a reply
        self.is_linked = threading.Event()
        self.is_linked.set()
        self.sockets, self.silenced = set(), set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"mysql://root@127.0.0.1:{self.port}"
        self.cut_after = None  # bytes from a client, once: the server acts, and its reply is lost
        self.doomed = set()
        self.round_trips = 0  # how often a server has begun to answer
        self.awaited = set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                try:
                    server = socket.create_connection(self.target)
                except ConnectionError:
                    client.close()
                    continue
                self.sockets |= {client, server}
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self.relay, args=ends, daemon=True).start()

    def relay(self, source, sink, from_server):
        with source, contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 15):
                if not from_server and (reply := self.on_request(data)):
                    source.sendall(reply)
                    continue
                self.is_linked.wait()
                if source in self.doomed:
                    break
                if not from_server and (mark := self.cut_after) and mark in data:
                    self.cut_after = None
                    self.doomed.add(sink)
                if not from_server:
                    self.awaited.add(sink)
                elif source in self.awaited:
                    self.awaited.discard(source)
                    self.round_trips += 1
                if source not in self.silenced:
                    sink.sendall((self.alter if from_server else self.alter_request)(data))
                if from_server and (rate := self.bytes_per_second):
                    time.sleep(len(data) / rate)
        self.is_linked.wait()
        self.sockets.discard(source)
        if source not in self.silenced:
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for end in self.sockets.copy():
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """Leaves the present connections open, with nothing getting through."""
        self.silenced |= self.sockets

    def unplug(self):
        """Like a cut network: nothing is read, and neither end learns that the other has closed."""
        self.is_linked.clear()

    def point_at(self, server):
        self.target = ("127.0.0.1", server.port)
        self.cut()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()
        self.is_linked.set()
