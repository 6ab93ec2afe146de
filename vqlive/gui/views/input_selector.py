"""Combo boxes that select the input device and its channel."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QWidget

from vqlive.audio.device_selection import find_device, find_device_by_name
from vqlive.audio.devices import Device, input_devices
from vqlive.gui.common.widgets import create_row, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.viewmodel.transport import MicrophoneTransport

_DEVICE_RELEASE_MS = 600
_MAX_CHANNEL_COUNT = 32


class InputSelector(QWidget):
    """`dialog_microphone` is the transport of a dialog, which may not be the main window's."""

    def __init__(
        self, controller: Controller, dialog_microphone: MicrophoneTransport | None = None
    ) -> None:
        super().__init__()
        self._controller = controller
        self._dialog_microphone = dialog_microphone
        self._devices: list[Device] = []
        self.device = set_accessible_name(
            QComboBox(minimumContentsLength=16), "Microphone", "Microphone"
        )
        self.device.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.setLayout(create_row(self.device))
        self.device.activated.connect(self._handle_activation)
        controller.input_changed.connect(self._populate)
        controller.status_changed.connect(self._refresh)  # as after a device is reconnected
        self._populate()

    def list_devices(self) -> None:
        _query_devices(self._controller, self, self._set_devices)

    def _refresh(self) -> None:
        if self.isVisible():
            self.list_devices()

    def _set_devices(self, devices: list[Device]) -> None:
        if devices != self._devices:  # repopulating would reset an open popup
            self._devices = devices
            self._populate()

    def _populate(self) -> None:
        selected_name, _ = self._controller.audio_input
        selected_device = selected_name and find_device_by_name(self._devices, selected_name)
        if selected_device:
            selected_name = selected_device.name  # which may have a new card number
        default_device = find_device(self._devices, None)
        default_text = "Default microphone"
        if default_device and default_device.name != "default":
            default_text += f" ({default_device.name})"
        names = [device.name for device in self._devices]
        if selected_name:
            names.append(selected_name)  # even if it is unplugged
        self.device.clear()
        self.device.addItem(default_text, None)
        for name in dict.fromkeys(names):
            self.device.addItem(name, name)
        self.device.addItem("Look for new microphones")
        self.device.setCurrentIndex(self.device.findData(selected_name) if selected_name else 0)

    def _select_device(self, name: str | None) -> None:
        self._controller.select_input(name, None)
        if self._dialog_microphone and self._dialog_microphone is not self._controller.transport:
            self._dialog_microphone.select_input(name, None)

    def _handle_activation(self, index: int) -> None:
        if index < self.device.count() - 1:
            self._select_device(self.device.currentData())
        else:
            self._rescan_devices()
        self._populate()

    def _rescan_devices(self) -> None:
        """Close the microphone briefly, since PortAudio finds new devices only with none open."""
        microphone = self._dialog_microphone or self._controller.transport.microphone
        if microphone is None:
            return
        was_running = microphone.is_running

        def resume() -> None:
            is_in_use = microphone in (self._dialog_microphone, self._controller.transport)
            microphone.set_running(was_running and is_in_use)
            self.list_devices()

        microphone.set_running(False)
        QTimer.singleShot(_DEVICE_RELEASE_MS, self, resume)


class ChannelSelector(QComboBox):
    """The channels of the selected device. It queries the devices only while it is visible."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        set_accessible_name(self, "Channel", "The input that the microphone is plugged into")
        self._controller = controller
        self._devices: list[Device] = []
        self.activated.connect(self._select_channel)
        controller.input_changed.connect(self._refresh)
        self._populate()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _refresh(self) -> None:
        self._populate()
        if self.isVisible():
            _query_devices(self._controller, self, self._set_devices)

    def _set_devices(self, devices: list[Device]) -> None:
        self._devices = devices
        self._populate()

    def _populate(self) -> None:
        device_name, selected_channel = self._controller.audio_input
        device = find_device(self._devices, device_name)
        channel_count = max(device.channels if device else 0, selected_channel or 0)
        channel_count = min(channel_count, _MAX_CHANNEL_COUNT)
        self.clear()
        self.addItem("Channels 1 + 2")
        self.addItems([f"Channel {index + 1}" for index in range(channel_count)])
        self.setCurrentIndex(selected_channel or 0)
        self.setEnabled(channel_count > 1 or selected_channel is not None)

    def _select_channel(self, index: int) -> None:
        device_name, _ = self._controller.audio_input
        self._controller.select_input(device_name, index or None)


def _query_devices(
    controller: Controller, owner: QWidget, on_devices: Callable[[list[Device]], None]
) -> None:
    # An error is ignored here, since the microphone reports it too.
    controller.tasks.run(owner, input_devices, on_devices, lambda _: None, queue="detached")
