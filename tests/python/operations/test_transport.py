"""When the daemon asks for TLS and tokens, and whose certificate it shows."""

import socket
import ssl

import pytest
from pyarrow import flight

from harness import PROGRAMS, Client
from operations.service import failed_start, run

SAMPLE = "samples/marketing"


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    made = run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
        *("-out", certificate, "-keyout", key),
    )
    assert made.returncode == 0, made.stderr
    return certificate, key


def assert_needs_a_token(daemon):
    assert daemon.get(table=SAMPLE).num_rows == 1000
    with pytest.raises(flight.FlightUnauthenticatedError):
        daemon.client().get(table=SAMPLE)


def verify_as(daemon, name):
    """Connects over loopback, and checks the certificate as a client of that name would."""
    trust = ssl.create_default_context(cafile=daemon.certificate)
    with socket.create_connection(("127.0.0.1", daemon.port)) as plain:
        trust.wrap_socket(plain, server_hostname=name).close()


def test_loopback_needs_no_set_up(start):
    daemon = start()
    assert daemon.stdout() == f"listening on grpc://127.0.0.1:{daemon.port}\n"
    assert daemon.get(table=SAMPLE).num_rows == 1000
    assert not (daemon.data_dir / "tls/cert.pem").exists()


def test_any_other_address_gets_tls_and_tokens_unasked(start):
    daemon = start(listen="0.0.0.0:0")
    assert daemon.url.startswith("grpc+tls://")
    assert_needs_a_token(daemon)
    with pytest.raises(flight.FlightUnavailableError):
        Client(f"grpc://127.0.0.1:{daemon.port}").get(table=SAMPLE)


def test_the_printed_lines_are_all_that_the_command_line_needs(secure, tmp_path):
    exports = secure.exports()
    assert set(exports) == {"TABLEDOCK_SERVER", "TABLEDOCK_CA_CERT", "TABLEDOCK_TOKEN"}
    assert exports["TABLEDOCK_SERVER"] in (secure.url, f"grpc+tls://localhost:{secure.port}")
    assert "marketing" in run(PROGRAMS / "tabledock", "ls", **exports).stdout
    for missing, word in (("TABLEDOCK_TOKEN", "token"), ("TABLEDOCK_CA_CERT", "cert")):
        others = {key: value for key, value in exports.items() if key != missing}
        ended = run(PROGRAMS / "tabledock", "ls", **others)
        assert ended.returncode == 1 and word in ended.stderr.lower()


def test_the_printed_lines_suit_a_folder_with_an_awkward_name(start, tmp_path):
    daemon = start("--secure", folder=tmp_path / "it's my $data")
    assert daemon.exports()["TABLEDOCK_CA_CERT"] == str(daemon.certificate)


def test_a_later_start_keeps_the_certificate_and_prints_no_token(start):
    daemon = start("--secure")
    certificate = daemon.certificate.read_bytes()
    daemon.stop()
    daemon.start("--secure")
    assert daemon.certificate.read_bytes() == certificate
    assert "TABLEDOCK_TOKEN" not in daemon.exports()
    assert_needs_a_token(daemon)


def test_the_certificate_is_valid_for_the_given_names_only(start):
    daemon = start("--secure", "--tls-name", "dock.example")
    for name in ("dock.example", "localhost", "127.0.0.1", socket.gethostname()):
        verify_as(daemon, name)
    with pytest.raises(ssl.SSLCertVerificationError):
        verify_as(daemon, "other.example")


def test_a_new_name_gets_a_new_certificate_that_keeps_the_old_names(start):
    daemon = start("--tls-name", "old.example")
    daemon.stop()
    daemon.start("--tls-name", "new.example")
    for name in ("old.example", "new.example"):
        verify_as(daemon, name)


def test_a_client_that_never_finishes_its_tls_greeting_holds_up_nobody(secure):
    with socket.create_connection(("127.0.0.1", secure.port)):
        assert secure.client(secure.token).get(table=SAMPLE).num_rows == 1000


def test_a_certificate_of_ones_own(start, tmp_path):
    (certificate, key), (other, _) = (make_certificate(tmp_path, name) for name in ("own", "other"))
    daemon = start("--tls-cert", certificate, "--tls-key", key, certificate=certificate)
    assert daemon.certificate == certificate and not (daemon.data_dir / "tls/cert.pem").exists()
    assert_needs_a_token(daemon)
    assert "marketing" in daemon.cli("ls").stdout
    distrustful = daemon.cli("ls", "--ca-cert", other)
    assert distrustful.returncode == 1 and "cert" in distrustful.stderr.lower()


def test_an_unusable_certificate_stops_the_start(tmp_path):
    (certificate, key), (_, other_key) = (make_certificate(tmp_path, name) for name in "ab")
    data, missing = tmp_path / "data", tmp_path / "missing.pem"
    assert "--tls-key" in failed_start(data, "--tls-cert", certificate)
    assert "missing.pem" in failed_start(data, "--tls-cert", missing, "--tls-key", key)
    assert "key" in failed_start(data, "--tls-cert", certificate, "--tls-key", other_key).lower()


def test_a_start_that_fails_does_not_use_up_the_admin_token(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert address in failed_start(tmp_path / "data", "--secure", listen=address)
    assert_needs_a_token(start("--secure"))


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "0.0.0.0:0"])
def test_behind_a_proxy_there_is_no_tls_but_there_are_tokens(start, listen):
    daemon = start("--behind-proxy", listen=listen)
    assert daemon.url.startswith("grpc://")
    assert_needs_a_token(daemon)
    assert "marketing" in daemon.cli("ls").stdout
    assert daemon.http_get("/metrics")[0] == 401
