"""Model downloads, from a mock hub on the loopback interface."""

import hashlib
import os
import socket
import threading
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.commands import run_for_error
from vqlive import download_encoder, remove_encoder
from vqlive.errors import ModelError, ModelWarning
from vqlive.models.download import CAM_PLUS_PLUS, SEGMENTATION
from vqlive.models.hub import HubFile
from vqlive.system.paths import get_encoder_path, get_segmentation_path

# The hub that CI reaches may refuse CAM++, so the real hub is tested with another ONNX model.
TEXT_EMBEDDING_MODEL = HubFile(
    repository="Xenova/all-MiniLM-L6-v2",
    revision="main",
    filename="onnx/model_quantized.onnx",
    sha256="afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    size_bytes=22_972_370,
)
TRUNCATED_BODY_BYTES = 1_000_000
download_encoder_only = partial(download_encoder, segmentation_source=None)


class MockHub(ThreadingHTTPServer):
    """Serves only the pinned revision of CAM++, through a redirect as the real hub does.

    Attributes:
        pending_faults: One is consumed by each request for the content. It is an HTTP status,
            "truncated", "empty", "ignore range" or "captive portal".
        start_offsets: The byte offset from which each response was served.
    """

    def __init__(self, content):
        super().__init__(("127.0.0.1", 0), MockHubHandler)
        self.content = content
        self.pending_faults = []
        self.start_offsets = []

    def handle_error(self, request, client_address):
        """Ignore the broken connection of a client that cancels."""


class MockHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/blob":
            self.send_content()
        elif f"/resolve/{CAM_PLUS_PLUS.revision}/{CAM_PLUS_PLUS.filename}" in self.path:
            self.send_headers(HTTPStatus.FOUND, {"Location": "/blob"})
        else:
            self.send_headers(HTTPStatus.NOT_FOUND, {})

    def send_content(self):
        hub = self.server
        fault = hub.pending_faults.pop(0) if hub.pending_faults else None
        if isinstance(fault, int):
            is_rate_limited = fault == HTTPStatus.TOO_MANY_REQUESTS
            self.send_headers(fault, {"Retry-After": "0"} if is_rate_limited else {})
            return
        start_offset = 0
        if "Range" in self.headers and fault != "ignore range":
            start_offset = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        hub.start_offsets.append(start_offset)
        body = hub.content[start_offset:]
        if fault == "captive portal":
            body = b"<html>Please log in</html>"
        status = HTTPStatus.PARTIAL_CONTENT if start_offset else HTTPStatus.OK
        self.send_headers(status, {"Content-Length": len(body)})
        if fault == "truncated":
            self.wfile.write(body[:TRUNCATED_BODY_BYTES])
        elif fault != "empty":
            self.wfile.write(body)

    def send_headers(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


@pytest.fixture
def hub(encoder_file, monkeypatch):
    """A running `MockHub`, which `HF_ENDPOINT` names. Retries have no delay."""
    monkeypatch.setattr("vqlive.models.hub.RETRY_DELAYS_S", (0, 0, 0, 0))
    with MockHub(encoder_file.read_bytes()) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
def hub_file(hub):
    """The file that `hub` serves."""
    sha256 = hashlib.sha256(hub.content).hexdigest()
    return replace(CAM_PLUS_PLUS, sha256=sha256, size_bytes=len(hub.content))


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


@pytest.mark.os_specific
def test_download_installs_pinned_revision(hub_file, home):
    byte_counts = []
    download_encoder_only(hub_file, byte_counts.append)
    assert list_files(home) == [get_encoder_path()]
    assert byte_counts[-1] == get_encoder_path().stat().st_size


def test_download_installs_segmentation_and_reports_total_progress(hub_file, home):
    byte_counts = []
    download_encoder(hub_file, byte_counts.append, segmentation_source=hub_file)
    assert set(list_files(home)) == {get_encoder_path(), get_segmentation_path()}
    assert byte_counts[-1] == 2 * hub_file.size_bytes
    remove_encoder()
    assert not list_files(home)


def test_download_installs_encoder_if_only_segmentation_fails(hub_file, home):
    with pytest.warns(ModelWarning, match=f"{SEGMENTATION.repository}.*404"):
        download_encoder(hub_file)
    assert list_files(home) == [get_encoder_path()]


def test_download_with_wrong_hash_or_revision_installs_nothing(hub_file, home):
    with pytest.raises(ModelError, match="wrong SHA-256"):
        download_encoder_only(replace(hub_file, sha256="0" * 64))
    with pytest.raises(ModelError, match=r"could not download .*404"):
        download_encoder_only(replace(hub_file, revision="main"))
    assert not list_files(home)


@pytest.mark.parametrize(
    ("faults", "expected_offsets_mb"),
    [
        (["truncated"] * 6, [0, 1, 2, 3, 4, 5, 6]),
        ([429, 503, "truncated", 503], [0, 1]),
        (["truncated", "ignore range"], [0, 0]),
    ],
)
def test_download_retries_and_resumes(hub, hub_file, faults, expected_offsets_mb):
    hub.pending_faults += faults
    download_encoder_only(hub_file)
    assert get_encoder_path().read_bytes() == hub.content
    assert hub.start_offsets == [offset_mb * 1_000_000 for offset_mb in expected_offsets_mb]


@pytest.mark.parametrize(
    ("faults", "expected_cause"),
    [
        ([503] * 5, "503"),
        (["truncated", *["empty"] * 4], "the connection closed after 1,000,000 of"),
        (["captive portal"], "the file has 26 bytes"),
    ],
)
def test_download_failure_reports_url_and_cause(hub, hub_file, home, faults, expected_cause):
    hub.pending_faults += faults
    with pytest.raises(ModelError, match=expected_cause) as error_info:
        download_encoder_only(hub_file)
    assert f"{os.environ['HF_ENDPOINT']}/{hub_file.repository}" in str(error_info.value)
    assert "huggingface.co" not in str(error_info.value)
    assert not list_files(home)


@pytest.mark.parametrize("cancel_fraction", [0.1, 1])
@pytest.mark.os_specific
def test_download_stops_and_installs_nothing_when_cancelled(hub_file, home, cancel_fraction):
    cancelled = threading.Event()
    byte_counts = []

    def cancel_at_fraction(byte_count):
        byte_counts.append(byte_count)
        if byte_count >= cancel_fraction * hub_file.size_bytes:
            cancelled.set()

    with pytest.raises(ModelError, match="cancelled"):
        download_encoder_only(hub_file, cancel_at_fraction, cancelled)
    assert byte_counts[-1] < (cancel_fraction + 0.05) * hub_file.size_bytes
    assert not list_files(home)


def test_download_installs_nothing_when_cancelled_during_segmentation(hub_file, home):
    cancelled = threading.Event()

    def cancel_after_encoder(byte_count):
        if byte_count > hub_file.size_bytes:
            cancelled.set()

    with pytest.raises(ModelError, match="cancelled"):
        download_encoder(hub_file, cancel_after_encoder, cancelled, segmentation_source=hub_file)
    assert not list_files(home)


def test_download_command_suggests_model_use_if_connection_is_refused(home, monkeypatch):
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        _, port = non_listening_socket.getsockname()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
        message = run_for_error("model", "download")
    assert "could not download" in message
    assert "vqlive model use FILE" in message
    assert not list_files(home)


@pytest.mark.skipif(
    "VQLIVE_TEST_HUB" not in os.environ, reason="VQLIVE_TEST_HUB does not allow downloads"
)
def test_download_from_real_hub_passes_hash_check(home):
    """The model is not a speaker encoder, which is detected only after its hash is verified."""
    with pytest.raises(ModelError, match="not a usable ONNX speaker encoder"):
        download_encoder_only(TEXT_EMBEDDING_MODEL)
    assert not list_files(home)
