"""The offer to download the neural preset, when the download fails."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PySide6.QtCore import QObject, QPoint, Qt, QUrl, Slot
from PySide6.QtGui import QDesktopServices

from support.audio import CONVERSATION
from support.window_driver import UNENROLLED_S
from vqlive.models.download import CAM_PLUS_PLUS


class ForbiddingHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(403)


class MockBrowser(QObject):
    def __init__(self):
        super().__init__()
        self.opened_urls = []

    @Slot(QUrl)
    def open_url(self, url):
        self.opened_urls.append(url.toString())


@pytest.fixture
def browser(qapp):
    browser = MockBrowser()
    QDesktopServices.setUrlHandler("http", browser, "open_url")
    yield browser
    QDesktopServices.unsetUrlHandler("http")


@pytest.fixture
def failed_offer(database, app, monkeypatch):
    """The offer, after a hub on the loopback interface has refused the download."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ForbiddingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        offer = app.open_paused(CONVERSATION, UNENROLLED_S).encoder_offer
        assert not offer.link_label.isVisible()
        app.click(offer, "Download")
        app.wait_until(offer.link_label.isVisible)
        server.shutdown()
    return offer


def test_failed_download_shows_reason_and_link_for_mouse_and_keyboard(app, failed_offer, browser):
    assert "(Forbidden)" in failed_offer.label.text()
    link_label = failed_offer.link_label
    app.wait(0.1)  # for the layout
    x = link_label.fontMetrics().horizontalAdvance("Try again, or download the")
    position = QPoint(x, link_label.height() // 2)
    app.qtbot.mouseClick(link_label, Qt.MouseButton.LeftButton, pos=position)
    assert browser.opened_urls == [CAM_PLUS_PLUS.url]

    link_label.setFocus()
    app.press("Return")
    assert browser.opened_urls == [CAM_PLUS_PLUS.url] * 2


def test_link_stays_until_usable_file_is_chosen(app, failed_offer, encoder_file):
    app.click(failed_offer, "Use a file…")
    app.select_file(CONVERSATION)
    app.wait_until(lambda: "not a usable ONNX" in failed_offer.label.text())
    assert failed_offer.link_label.isVisible()

    app.click(failed_offer, "Use a file…")
    app.select_file(encoder_file)
    app.wait_until(lambda: app.controller.preset_name == "neural")
    assert not failed_offer.isVisible()
