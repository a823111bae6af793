"""A dialog that selects one item from a searchable list."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.strip import Strip
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from ..widgets.form import TextBox
from .base import Dialog

T = TypeVar("T")
MAX_VISIBLE_ITEMS = 300


@dataclass(frozen=True)
class Item(Generic[T]):
    """A selectable value, with its displayed name and descriptions."""

    value: T
    name: str
    summary: str = ""
    details: str = ""
    sparkline: str = ""  # shown between the name and the summary


def filter_items(items: Sequence[Item[T]], query: str) -> list[Item[T]]:
    """Return the items that contain every word of `query`, ranked by the matching field: name, summary, details."""
    words = query.casefold().split()

    def rank_item(item: Item[T]) -> int:
        texts = (item.name, f"{item.name} {item.summary}", f"{item.name} {item.summary} {item.details}")
        ranks = (i for i, text in enumerate(texts, 1) if all(word in text.casefold() for word in words))
        return 0 if item.name.casefold().split() == words else next(ranks, 4)

    return sorted((item for item in items if rank_item(item) < 4), key=rank_item)


class _List(OptionList, can_focus=False):
    def on_click(self, event: events.Click) -> None:
        if event.style.meta.get("option", 0) >= self.option_count:  # the index is stale after filtering
            event.prevent_default()

    def render_line(self, y: int) -> Strip:
        """Highlight the selection in reverse video, which Textual's option styles do not apply."""
        line = super().render_line(y)
        return line.apply_style(Style(reverse=True)) if y + self.scroll_offset.y == self.highlighted else line


class Picker(Dialog[Item[T]]):
    """A searchable list that returns the selected `Item`."""

    BINDINGS: ClassVar[list[BindingType]] = [  # without priority, an Enter in the same burst overtakes these keys
        Binding("up", "move('cursor_up')", priority=True),
        Binding("down", "move('cursor_down')", priority=True),
        Binding("pageup", "move('page_up')", priority=True),
        Binding("pagedown", "move('page_down')", priority=True),
    ]

    def __init__(
        self,
        title: str,
        items: Sequence[Item[T]] | Callable[[str], Iterable[Item[T]]],
        query: str = "",
        prompt: str = "Type to search",
        select: bool = True,
        on_highlight: Callable[[Sequence[Item[T]], int], object] = lambda matches, index: None,
        on_select: Callable[[Item[T]], object] | None = None,
    ) -> None:
        """`items` is a sequence or a search function. If `select` is true, typing replaces the initial `query`.

        `on_highlight` receives the listed items and the index of the highlighted one. With `on_select`, the picker
        stays open and passes each selected item to it.
        """
        super().__init__()
        self._report_highlight = on_highlight
        self._report_selection = on_select or self.submit_result
        self._heading = title
        self._search = items if callable(items) else lambda query: filter_items(items, query)
        self._matches: list[Item[T]] = []
        self._query = TextBox(query, prompt, select_on_focus=select)
        self._list, self._details = _List(compact=True), Static(id="details")

    def compose(self) -> ComposeResult:
        yield self.build_frame(
            self._heading, "↑↓ move · enter choose · esc close", self._query, self._list, self._details
        )

    def on_mount(self) -> None:
        self.set_focus(self._query)
        self._update_matches(self._query.value)
        self._details.display = any(item.details for item in self._matches)
        self.set_class(self._details.display or len(self._matches) > 8, "-tall")

    def _update_matches(self, query: str) -> None:
        self._matches = list(islice(self._search(query), MAX_VISIBLE_ITEMS))
        width = max((cell_len(item.name) for item in self._matches), default=0) + 2
        self._list.set_options(self._format_item(item, width) for item in self._matches)
        self._list.highlighted = 0 if self._matches else None
        self._details.update(Content(self._matches[0].details if self._matches else ""))
        if not self._matches:
            self._list.add_option(Option("Nothing matches.", disabled=True))

    def _format_item(self, item: Item[T], name_width: int) -> Content:
        name = set_cell_size(item.name, name_width)
        return Content.assemble((name, "bold"), item.sparkline, " ".join(item.summary.split()))

    def refresh_items(self) -> None:
        """Search again after the items' texts have changed, and keep the highlight and the scroll position."""
        highlighted_values = [item.value for item in self._matches][self._list.highlighted or 0 :][:1]
        scroll_y = self._list.scroll_y
        self._update_matches(self._query.value)
        self._list.scroll_to(y=scroll_y, animate=False, immediate=True)
        for index, item in enumerate(self._matches):
            if item.value in highlighted_values:
                self._list.highlighted = index

    def reset_query(self) -> None:
        """Clear the query, and list all items from the top."""
        with self.prevent(Input.Changed):
            self._query.value = ""
        self._update_matches("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._update_matches(event.value)

    def on_input_submitted(self) -> None:
        if self._matches and self._list.highlighted is not None:
            self._report_selection(self._matches[self._list.highlighted])

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)

    def on_option_list_option_highlighted(self) -> None:
        if self._matches and self._list.highlighted is not None:
            self._details.update(Content(self._matches[self._list.highlighted].details))
            self._report_highlight(self._matches, self._list.highlighted)

    def on_option_list_option_selected(self) -> None:
        self.on_input_submitted()
