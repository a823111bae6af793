"""The full-screen dialog that displays a tab's figures as images, in a terminal that supports graphics."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import Static

from socsim.plotting.chart import Chart, Figure

from ...graphics.detection import GraphicsSupport, detect_graphics, parse_mode
from ...graphics.terminal import get_cell_size
from ..dialogs.base import Dialog
from ..driver import query_through_driver
from ..session.exports import Export
from ..widgets.bar import Bar, TextSpan
from ..workers import LatestTaskWorker
from .base_app import BaseApp

if TYPE_CHECKING:
    from ...graphics.images import TerminalImage

_DELETE_KITTY_IMAGES = "\x1b_Ga=d,d=A,q=2\x1b\\"
_NO_GRAPHICS_MESSAGE = "This terminal shows neither sixel nor kitty graphics. Press e to export the picture."


def show_pictures(explorer: BaseApp, exports: Sequence[Export]) -> None:
    """Query the terminal in the background, then display the figures of `exports` if it supports graphics."""
    if not (pictures := [export for export in exports if export.figure]):
        return explorer.show_message("There is no picture to show yet.")
    tab = explorer.screen

    def detect_support() -> GraphicsSupport | None:
        query = partial(query_through_driver, partial(explorer.dispatch_call, explorer.write_sequence))
        return detect_graphics(parse_mode(None), query, get_cell_size())

    def open_dialog(support: GraphicsSupport | None) -> None:
        if support is None:
            explorer.show_message(_NO_GRAPHICS_MESSAGE)
        elif tab.is_active:
            explorer.clear_messages()
            explorer.show_dialog(PictureDialog(explorer, pictures, support))

    return explorer.graphics_query_worker.submit(detect_support, open_dialog, explorer.show_error)


class _ImageArea(Static):
    """A blank widget that reports each repaint, because a repaint erases the image."""

    def __init__(self, on_repaint: Callable[[], object]) -> None:
        super().__init__(id="image", markup=False)
        self._on_repaint = on_repaint

    def render_lines(self, crop: Region) -> list[Strip]:
        self._on_repaint()
        return super().render_lines(crop)


class PictureDialog(Dialog[None]):
    """A dialog that displays the figures of picture exports, one at a time."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("q,V,enter", "cancel"),
        ("right,v,space", "shift_index(1)"),
        ("left", "shift_index(-1)"),
    ]

    def __init__(self, explorer: BaseApp, pictures: Sequence[Export], support: GraphicsSupport) -> None:
        super().__init__()
        self._explorer, self._pictures, self._support = explorer, pictures, support
        self._index = 0
        self._image: TerminalImage | None = None
        self._request: object = None  # identifies the latest rendering, so that earlier results are dropped
        self._is_write_pending = False
        self._area, self._keys = _ImageArea(self._schedule_write), Bar("keys")
        self._worker = LatestTaskWorker(explorer.dispatch_call)

    def compose(self) -> ComposeResult:
        yield self._area
        yield self._keys

    def on_resize(self) -> None:
        self._request_image()

    def on_unmount(self) -> None:
        self._erase_image()

    def action_shift_index(self, offset: int) -> None:
        """Display the picture that is `offset` positions after the current one."""
        if len(self._pictures) > 1:
            self._index = (self._index + offset) % len(self._pictures)
            self._request_image()

    def _request_image(self) -> None:
        self._erase_image()
        self._area.update("Drawing…")
        keys = [TextSpan(" esc", "bold $accent", self.action_cancel), TextSpan(" close ", "", self.action_cancel)]
        if len(self._pictures) > 1:
            show_next = partial(self.action_shift_index, 1)
            position = f" picture {self._index + 1}/{len(self._pictures)}"
            keys += [TextSpan(" ← →", "bold $accent", show_next), TextSpan(position, "", show_next)]
        self._keys.show(keys)
        self._request = request = object()
        width, height = self._explorer.size
        render = partial(_render_image, self._pictures[self._index].figure, self._support, width, height - 1)
        self._worker.submit(render, partial(self._store_image, request), self._area.update)

    def _store_image(self, request: object, image: "TerminalImage") -> None:
        if request is self._request:
            self._image = image
            self._area.update("")

    def _erase_image(self) -> None:
        """Delete a kitty image. Text overwrites a sixel image."""
        if self._image and self._support.protocol == "kitty":
            self._explorer.write_sequence(_DELETE_KITTY_IMAGES)
        self._image = self._request = None

    def _schedule_write(self) -> None:
        if self._image and not self._is_write_pending:
            self._is_write_pending = True
            self.call_after_refresh(self._write_image)

    def _write_image(self) -> None:
        self._is_write_pending = False
        if (image := self._image) and self.is_active:
            width, height = self._area.size
            row, column = max(height - image.row_count, 0) // 2 + 1, max(width - image.column_count, 0) // 2 + 1
            prefix = _DELETE_KITTY_IMAGES if self._support.protocol == "kitty" else ""
            self._explorer.write_sequence(f"{prefix}\x1b7\x1b[{row};{column}H{image.sequence}\x1b8")


def _render_image(
    figure: Chart | Figure | None, support: GraphicsSupport, column_count: int, row_count: int
) -> "TerminalImage":
    """Import matplotlib on the worker thread, and render `figure`."""
    from ...graphics.images import render_image

    assert figure
    return render_image(figure, support, column_count, row_count)
