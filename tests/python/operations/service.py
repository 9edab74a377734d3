"""The daemon as an operator has it: flags, output, signals, and the doors beside Flight."""

import http.client
import json
import os
import re
import shlex
import ssl
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import grpc
from pyarrow import flight

from checks import eventually
from harness import PATIENT, PROGRAMS, Client

SERVER = PROGRAMS / "tabledock-server"
MANUAL = Path(__file__).parents[3] / "docs/operations.md"
OWN_CONNECTION = ("grpc.use_local_subchannel_pool", 1)
HEALTH, SERVING = "/grpc.health.v1.Health/Check", b"\x08\x01"


def environment(**variables):
    """This process's variables, without any that would steer the programs."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("TABLEDOCK_")}
    return kept | {key: str(value) for key, value in variables.items()}


def run(*command, **variables):
    return subprocess.run(
        command, capture_output=True, text=True, env=environment(**variables), timeout=180
    )


def failed_start(data_dir, *flags, listen="127.0.0.1:0"):
    """What a daemon says when it refuses to start."""
    ended = run(SERVER, "--data-dir", data_dir, "--listen", listen, *flags)
    assert ended.returncode != 0 and "listening" not in ended.stdout
    assert "panicked" not in ended.stderr
    return ended.stderr


class Authorization(flight.ClientMiddlewareFactory, flight.ClientMiddleware):
    """Sends one `authorization` header with every call."""

    def __init__(self, value):
        self.value = value

    def start_call(self, _):
        return self

    def sending_headers(self):
        return {"authorization": self.value}


class Service(Client):
    """A running daemon, and a client of it that has the admin token if there is one."""

    def __init__(self, data_dir, *flags, **options):
        self.data_dir, self.token, self.certificate = data_dir, None, None
        self.start(*flags, **options)

    def start(self, *flags, listen="127.0.0.1:0", descriptors=None, certificate=None, **variables):
        """With `listen=None`, the variables must give the address and the folder."""
        place = ["--data-dir", self.data_dir, "--listen", listen] if listen else []
        limit = ["prlimit", f"--nofile={descriptors}"] if descriptors else []
        self.output = tempfile.TemporaryDirectory()
        with self.path_of("stdout").open("w") as stdout, self.path_of("stderr").open("w") as stderr:
            self.process = subprocess.Popen(
                [*limit, SERVER, *place, *flags],
                stdout=stdout,
                stderr=stderr,
                env=environment(**variables),
            )
        try:
            self.attach(certificate)
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise

    def attach(self, certificate):
        eventually(lambda: "\n" in self.stdout() or self.process.poll() is not None)
        ready = re.match(r"listening on (grpc|grpc\+tls)://\S+:(\d+)\n", self.stdout())
        assert ready, f"the daemon didn't start: {self.log()}"
        scheme, self.port = ready[1], int(ready[2])
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        own = certificate or self.data_dir / "tls/cert.pem"
        self.certificate = own if scheme == "grpc+tls" else None
        # Once it answers, it has printed all that it prints at a start.
        with suppress(flight.FlightUnauthenticatedError):
            self.client().flight.list_actions(PATIENT)
        self.token = self.exports().get("TABLEDOCK_TOKEN", self.token)
        self.flight = self.client(self.token).flight

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        assert "panicked" not in self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        return self.process.wait(180)

    def path_of(self, stream):
        return Path(self.output.name, stream)

    def stdout(self):
        return self.path_of("stdout").read_text()

    def log(self):
        return self.path_of("stderr").read_text()

    def exports(self):
        """The variables that a shell would have after running the printed lines."""
        lines = (line for line in self.stdout().splitlines() if line.startswith("export "))
        return dict(shlex.split(line)[1].split("=", 1) for line in lines)

    def client(self, token=None, header=None, buffers=True):
        """A client on a connection of its own, with a token, a whole header, or neither.

        Without `buffers`, it takes in little more than it has been asked to read.
        """
        options = {"generic_options": [OWN_CONNECTION, ("grpc.http2.bdp_probe", int(buffers))]}
        if header := header or (token and f"Bearer {token}"):
            options["middleware"] = [Authorization(header)]
        if self.certificate:
            options["tls_root_certs"] = self.certificate.read_bytes()
        return Client(self.url, **options)

    def grant(self, name, grants):
        """Makes a token."""
        return self.act("create_token", name=name, grants=grants)["token"]

    def channel(self, library=grpc):
        """A plain gRPC channel, for the calls that pyarrow can't make."""
        address, options = f"127.0.0.1:{self.port}", [OWN_CONNECTION]
        if not self.certificate:
            return library.insecure_channel(address, options)
        trust = grpc.ssl_channel_credentials(self.certificate.read_bytes())
        return library.secure_channel(address, trust, options)

    def is_healthy(self):
        with self.channel() as channel:
            return channel.unary_unary(HEALTH)(b"", timeout=60) == SERVING

    def http_get(self, path, token=None):
        """The status and the body."""
        if self.certificate:
            trust = ssl.create_default_context(cafile=self.certificate)
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=trust)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port)
        with closing(connection):
            connection.request("GET", path, headers=dict(bearer(token)))
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metrics(self):
        """Each sample's value, by its name and labels."""
        status, text = self.http_get("/metrics", self.token)
        assert status == 200
        samples = (line.rsplit(" ", 1) for line in text.splitlines() if line and line[0] != "#")
        return {name: float(value) for name, value in samples}

    def cli(self, *words, token=None):
        """Runs `tabledock` against this daemon, as the admin unless another token is given."""
        variables = {"TABLEDOCK_TOKEN": token or self.token, "TABLEDOCK_CA_CERT": self.certificate}
        variables = {key: value for key, value in variables.items() if value}
        return run(PROGRAMS / "tabledock", "--server", self.url, *words, **variables)

    def cli_json(self, *words):
        ended = self.cli(*words, "--json")
        assert ended.returncode == 0, ended.stderr
        return json.loads(ended.stdout)

    def peak_megabytes(self):
        """The most memory that the process has had resident, in millions of bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 // 10**6

    def reset_peak(self):
        """Lowers the peak to what is resident now, and returns that."""
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        return self.peak_megabytes()

    def open_files(self):
        """What its descriptors refer to."""
        links = Path(f"/proc/{self.process.pid}/fd").iterdir()
        return [os.path.realpath(link) for link in links]


def bearer(token):
    return [("authorization", f"Bearer {token}")] if token else []
