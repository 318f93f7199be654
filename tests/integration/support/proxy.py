"""A loopback proxy in front of one of our servers, to slow, cut or freeze its connections."""
import contextlib
import itertools
import queue
import socket
import threading
import time

from .server import HOST


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Link:
    """One client's connection. A `mute` link still delivers requests, but no answer returns."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.mute = False
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def cut(self):
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def cut_after_request(self):
        """The server acts on what it is being sent, and the client never learns of it."""
        self.mute = True
        threading.Timer(0.05, self.cut).start()


class Proxy:
    """Calls `on_request(number, data, link)` before it passes on each piece that a client sends."""

    def __init__(self, server, round_trip_seconds=0.0, host=HOST):
        self.address = (HOST, server.port)
        self.delay_seconds = round_trip_seconds / 2
        self.listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.port = self.listener.getsockname()[1]
        self.links = []
        self.watch(None)

    def __enter__(self):
        in_background(self.accept)
        return self

    def __exit__(self, *exception):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for end in (self.listener, *(end for link in self.links for end in (link.client, link.server))):
            end.close()

    def watch(self, on_request):
        """Sets the callback, and counts requests from 1 again."""
        self.on_request = on_request
        self.numbers = itertools.count(1)
        self.requests = 0

    def cut(self):
        for link in list(self.links):
            link.cut()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                in_background(self.serve, self.listener.accept()[0])

    def serve(self, client):
        try:
            link = Link(client, socket.create_connection(self.address))
        except OSError:
            client.close()
            return
        self.links.append(link)
        in_background(self.relay, link, self.answers(link), link.client)
        self.relay(link, self.requests_of(link), link.server)

    @staticmethod
    def pieces(end):
        with contextlib.suppress(OSError):
            while data := end.recv(1 << 18):
                yield data

    def requests_of(self, link):
        for data in self.pieces(link.client):
            self.requests = number = next(self.numbers)
            if self.on_request:
                self.on_request(number, data, link)
            yield data

    def answers(self, link):
        return (data for data in self.pieces(link.server) if not link.mute)

    def delayed(self, pieces):
        """Each piece is late by the same time, so that the delay does not limit the rate."""
        waiting = queue.Queue(maxsize=256)

        def receive():
            for data in itertools.chain(pieces, [b""]):
                waiting.put((time.monotonic() + self.delay_seconds, data))
        in_background(receive)
        while (item := waiting.get())[1]:
            time.sleep(max(0, item[0] - time.monotonic()))
            yield item[1]

    def relay(self, link, pieces, end):
        with contextlib.suppress(OSError):
            for data in self.delayed(pieces) if self.delay_seconds else pieces:
                end.sendall(data)
        link.cut()


@contextlib.contextmanager
def distant(*databases, **login):
    """Gives a proxy for each database, with its `url`, that is just slow enough for the program to call it distant."""
    with contextlib.ExitStack() as stack:
        proxies = [stack.enter_context(Proxy(database.server, 0.003)) for database in databases]
        for proxy, database in zip(proxies, databases):
            proxy.url = database.url_with(port=proxy.port, **login)
        yield proxies
