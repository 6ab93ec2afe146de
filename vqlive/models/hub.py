"""Fetching one file from a Hugging Face hub, with retries and resumption."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from threading import Event

from vqlive.errors import ErrorHint, ModelError

_TIMEOUT_S = 60
_BLOCK_BYTES = 1 << 16
# The delay before each retry. Any progress starts the sequence again.
RETRY_DELAYS_S = (0.5, 1.0, 2.0, 4.0)
_MAX_RETRY_AFTER_S = 60
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    filename: str
    sha256: str
    size_bytes: int

    @property
    def url(self) -> str:
        return f"{get_hub_url()}/{self.repository}/resolve/{self.revision}/{self.filename}"


def get_hub_url() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def get_hub_name() -> str:
    """Return the hub's address as messages show it."""
    return get_hub_url().removeprefix("https://")


def fetch_blocks(source: HubFile, cancelled: Event) -> Iterator[bytes]:
    """Yield the bytes of `source`. If `cancelled` is set, stop early.

    Raises:
        ModelError: If a failure is permanent, or persists through every retry.
    """
    from http.client import HTTPException

    received_bytes = 0
    retry_count = 0
    while not cancelled.is_set():
        try:
            for block in _request_blocks(source, received_bytes):
                received_bytes += len(block)
                retry_count = 0
                yield block
                if cancelled.is_set():
                    break
            return
        except (OSError, HTTPException, ValueError) as error:
            delay_s = _get_retry_delay_s(error, retry_count, has_connected=received_bytes > 0)
            if delay_s is None:
                cause = str(error) or type(error).__name__
                raise ModelError(
                    f"could not download {source.url} ({cause})", ErrorHint.USE_ENCODER_FILE
                ) from error
        retry_count += 1
        cancelled.wait(delay_s)


def _request_blocks(source: HubFile, start_byte: int) -> Iterator[bytes]:
    """Make one request, and yield the bytes from `start_byte` on."""
    import ssl
    from http import HTTPStatus
    from urllib.request import Request, urlopen

    import truststore  # the system's certificates, which a bundled Python would not find

    request = Request(source.url, headers={"Range": f"bytes={start_byte}-"} if start_byte else {})
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with urlopen(request, timeout=_TIMEOUT_S, context=context) as response:
        # A server may ignore the range, and send the whole file.
        position = start_byte if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        if response.length is not None and position + response.length != source.size_bytes:
            size_bytes = position + response.length
            raise ValueError(f"the file has {size_bytes:,} bytes, not {source.size_bytes:,}")
        while position < source.size_bytes:
            block = response.read1(min(_BLOCK_BYTES, source.size_bytes - position))
            if not block:  # http.client raises nothing for a truncated body
                progress = f"{max(position, start_byte):,} of {source.size_bytes:,} bytes"
                raise ConnectionError(f"the connection closed after {progress}")
            if position + len(block) > start_byte:
                yield block[max(0, start_byte - position) :]
            position += len(block)


def _get_retry_delay_s(error: Exception, retry_count: int, *, has_connected: bool) -> float | None:
    """Return the delay before the next attempt, or None if `error` must not be retried."""
    from urllib.error import HTTPError, URLError

    if retry_count >= len(RETRY_DELAYS_S) or isinstance(error, ValueError):
        return None
    if isinstance(error, HTTPError):
        if error.code not in _TRANSIENT_STATUSES:
            return None
        retry_after = error.headers.get("Retry-After", "")
        if retry_after.isdecimal():
            return int(retry_after) if int(retry_after) <= _MAX_RETRY_AFTER_S else None
    elif isinstance(error, URLError) and not has_connected:  # offline: fail immediately
        return None
    return RETRY_DELAYS_S[retry_count]
