"""Other ways to a daemon: over TLS with a token, and through a relay that breaks on cue."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

import tabledock

from operations.service import Service


class SecureDaemon(Service):
    """`tabledock-server --secure`. `settings` are what it tells its user to export."""

    def __init__(self, data_dir):
        super().__init__(data_dir, "--secure")
        self.settings = {
            variable.removeprefix("TABLEDOCK_").lower(): value
            for variable, value in self.exports().items()
        }

    def dock(self, **changes):
        return tabledock.Client(**self.settings | changes)


class Relay(socketserver.ThreadingTCPServer):
    """Passes bytes on, but hangs up instead of passing the next ones that hold `cue`."""

    daemon_threads = True

    def __init__(self, daemon_url):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"grpc://127.0.0.1:{self.server_address[1]}"
        self.daemon_url = daemon_url
        self.cue = None
        self.bytes_passed = 0
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def finish_request(self, client, _):
        address = ("127.0.0.1", int(self.daemon_url.rsplit(":", 1)[1]))
        with suppress(OSError), socket.create_connection(address) as daemon:
            while True:
                for source in select.select([client, daemon], [], [])[0]:
                    data = source.recv(1 << 20)
                    if not data:
                        return
                    if self.cue and self.cue in data:
                        self.cue = None
                        return
                    self.bytes_passed += len(data)
                    (daemon if source is client else client).sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
