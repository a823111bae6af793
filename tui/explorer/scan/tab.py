"""The Scan tab: runs a scan and plots its rows incrementally."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from socsim.errors import InputError
from socsim.experiments.command import format_command_line
from socsim.experiments.experiment import Draw, Experiment, Interval, Levels
from socsim.experiments.runs import list_varied_parameters, select_run_values, sort_ties
from socsim.formatting import format_count
from socsim.plotting.chart import Chart
from socsim.results.paths import count_rows
from socsim.results.result import RUN_KINDS, Result

from ...text import escape_control_characters
from ..dialogs.base import TextDialog
from ..dialogs.picker import MAX_VISIBLE_ITEMS, Item, Picker
from ..dialogs.prompts import ConfirmDialog
from ..run_config import extend_phases, get_scan_kind
from ..session import exports
from ..session.targets import get_result_path
from ..shared.base_tab import Tab
from ..shared.commands import Command
from ..simulation.time_series import build_placeholder_charts
from ..widgets.bar import TextSpan, build_progress_bar
from ..widgets.chart_grid import GridConstraints
from ..widgets.form import Field
from ..widgets.message_panel import wrap_text
from ..workers import AsyncValue
from .form import ScanForm
from .question_dialogs import choose_question
from .questions import QUESTIONS
from .replay import build_replay_config, describe_run, find_runs

_INTRODUCTION = (
    "A scan runs the model many times at each value under Vary, to show where each regime arises. "
    "Press A to ask another question, such as where it tips."
)
_UNSETTLED_NOTE = "An unsettled run may end elsewhere. Near a tipping point, settling can take far longer."
_LENGTH_FACTOR = 4  # by which an unsettled scan is extended
_LONG_STATUS_MIN_WIDTH = 86
_MAX_NOTE_LINES = 3


class ScanTab(Tab):
    """The tab that configures, runs and plots a scan."""

    NAME = "scan"
    ABOUT = (
        "Scan runs the model many times. Values are written as on the command line: 0.6,0.7 is a list, 0:1:0.05 a "
        "grid, 0~1 a random draw for each run, and @NAME follows another parameter. A scan continues after you log "
        "out, and a stopped one resumes where it was. Click a chart to find the runs there. The key A asks "
        "how long a regime lasts, where it tips, which parameters matter, or which values fit your data."
    )

    def initialise_view(self) -> None:
        self._scan_form = ScanForm(self.explorer, self.form)
        self._footnote = Static(id="notes")
        self._answer_table = Static(id="answer")
        self._preview: AsyncValue[Sequence[Chart]] = AsyncValue(self.explorer.dispatch_call)
        self.grid.on_pick, self.grid.constraints = self._choose_run_near, GridConstraints(max_charts=4)

    @property
    def current_title(self) -> str:
        """The preset's title, or the question once the scan is no longer the one that was opened."""
        session, kind = self.session, get_scan_kind(self.session.scan)
        opened_path = get_result_path(session.preset)
        is_other_file = opened_path and opened_path != session.scan_controller.path
        if is_other_file or kind != get_scan_kind(session.preset.experiment):
            return QUESTIONS[kind].title
        return super().current_title

    def build_fields(self) -> Sequence[Field]:
        return self._scan_form.build_fields()

    def get_commands(self) -> list[Command]:
        scan_controller = self.session.scan_controller
        stopped = (
            scan_controller.view_data
            and not scan_controller.view_data.result.complete
            and scan_controller.is_resumable(self.session.scan)
        )
        toggle = "stop" if scan_controller.running else "resume" if stopped else "start"
        can_queue = scan_controller.running and not scan_controller.is_resumable(self.session.scan)
        return [
            Command("space", "Start the scan, stop it, or resume it", self._toggle_scan, toggle),
            Command("m", f"Run again with {_LENGTH_FACTOR} times as many steps", self._start_longer_scan),
            Command("S", "Queue these values as another scan", self._start_scan, "queue" if can_queue else ""),
            Command(
                "A a",
                "Ask how long it lasts, where it tips, what matters or what fits",
                partial(choose_question, self.explorer),
                "ask",
            ),
            Command("x", "Vary the chosen parameter, or hold it fixed", self._scan_form.toggle_varied, "vary"),
            Command("r", "Choose a run, and replay it in Live", self._choose_run, "replay"),
            Command("c", "Show and copy the command that does the same", self._copy_command, "command"),
            Command("n", "Draw a new seed for the scan", partial(self._scan_form.set_option, "seed", None)),
        ]

    def list_exports(self) -> list[exports.Export]:
        view_data = self.session.scan_controller.view_data
        if not (view_data and len(view_data.result)):
            return []
        return exports.list_result_exports(
            view_data.result, exports.ChartSelection("", self.grid.visible_charts, view_data.charts)
        )

    def update_view(self) -> None:
        controller, view_data = self.session.scan_controller, self.session.scan_controller.view_data
        self.headline.show(self._format_progress())
        self.status.show(self._format_status(), self.paging)
        self.show_caption(
            controller.error_message or f"$ {self._format_command()}",
            is_error=bool(controller.error_message),
            lead=_UNSETTLED_NOTE if self._count_unsettled() and not controller.error_message else "",
        )
        _update_widget(self._answer_table, _format_table(view_data.table if view_data else (), self.size.height // 4))
        note_lines = wrap_text(self._get_notes(), self.caption_width, _MAX_NOTE_LINES)
        _update_widget(self._footnote, Content("\n".join(note_lines)))
        charts = view_data.charts if view_data else []
        if controller.running:
            placeholder = self.explorer.format_placeholder("Waiting for the first runs…")
            self.grid.show(charts or self._get_placeholder_charts(), placeholder)
        else:
            self.grid.show(charts, f"{self._get_introduction()}\n\nPress space to start.".strip())

    def _get_notes(self) -> str:
        """Return the notes on a study's answer, or else those on the visible charts."""
        if not (view_data := self.session.scan_controller.view_data):
            return ""
        if view_data.table:
            return " ".join(view_data.notes)
        charts = [view_data.charts[index] for index in self.grid.visible_indices if index < len(view_data.charts)]
        return " ".join(dict.fromkeys(note for chart in charts for note in chart.notes))

    def get_remark(self) -> str:
        return self.session.scan_controller.error_message or self._get_notes()

    def _get_introduction(self) -> str:
        """Return the preset's caption if the scan is still the preset's, or else a description of the question."""
        preset, scan = self.session.preset, self.session.scan
        kind = get_scan_kind(scan)
        is_preset_scan = scan.settings == preset.experiment.settings and kind == get_scan_kind(preset.experiment)
        if preset.watch and is_preset_scan and list_varied_parameters(preset.experiment):
            return preset.watch
        return _INTRODUCTION if kind == "grid" else f"{QUESTIONS[kind].title} {QUESTIONS[kind].summary}."

    def compose_body(self) -> Iterable[Widget]:
        yield Horizontal(
            self.form,
            Vertical(
                self.headline, self.status, self.caption_panel, self._answer_table, self.grid, self._footnote, id="main"
            ),
        )

    def _get_placeholder_charts(self) -> Sequence[Chart]:
        """Return charts to show until the first row: the theory's branches, or else the live run."""
        self._preview.request_update(compute_theory_preview, self.session.scan)
        if self._preview.is_current and self._preview.value:
            return self._preview.value
        return build_placeholder_charts(self.session.simulation_controller.status.frame, self.grid.chart_width)

    def _format_progress(self) -> list[TextSpan]:
        scan_controller = self.session.scan_controller
        job, result = scan_controller.job, scan_controller.view_data.result if scan_controller.view_data else None
        if job and job.state == "running":
            return build_progress_bar(job.reached, job.total, job.seconds_left)
        if job and job.state == "queued":
            return [TextSpan("… queued", "bold $warning"), TextSpan(f"  job {job.id}, {scan_controller.path}")]
        if scan_controller.running:
            return [TextSpan("… starting", "bold $warning")]
        if scan_controller.is_reading_last_rows and not (result is not None and result.complete):
            return [TextSpan("… reading", "bold $warning"), TextSpan(f"  {scan_controller.path}")]
        if result is not None:
            state = TextSpan("■ complete", "bold") if result.complete else TextSpan("‖ unfinished", "bold $warning")
            return [state, TextSpan(f"  {format_count(count_rows(result), 'row')} in {scan_controller.path}")]
        return [TextSpan("Ready", "bold", self._toggle_scan), TextSpan(f"  {self._scan_form.describe_size()}")]

    def _format_status(self) -> list[TextSpan]:
        scan_controller = self.session.scan_controller
        if (job := scan_controller.job) and job.failed:
            return [TextSpan(f"{job.failed:,} failed. {job.message}", "$error")]
        result = scan_controller.view_data.result if scan_controller.view_data else None
        if result is not None and result.experiment and not scan_controller.is_resumable(self.session.scan):
            return [TextSpan("The runs below have other values", "$warning")]
        if unsettled_count := self._count_unsettled():
            text = f"{unsettled_count:,} unsettled."
            if self.status.size.width >= _LONG_STATUS_MIN_WIDTH:
                text = f"{format_count(unsettled_count, 'run')} ended unsettled: too short to stop changing."
            parts = [TextSpan(text, "$warning")]
            if self._get_longer_phases() and not scan_controller.running:
                parts.append(TextSpan("  m", "bold $accent", self._start_longer_scan))
                parts.append(TextSpan(" run longer", "", self._start_longer_scan))
            return parts
        return [TextSpan("The same, without the explorer:", "dim")]

    def _count_unsettled(self) -> int:
        view_data = self.session.scan_controller.view_data
        if not view_data or "settled" not in view_data.result.words:
            return 0
        return int(view_data.result.match_label("settled", "false").sum())

    def _get_longer_phases(self) -> dict[str, int]:
        scan = self.session.scan
        return extend_phases(scan, {**self.session.config.values, **scan.settings}, _LENGTH_FACTOR)

    def _start_longer_scan(self) -> None:
        session = self.session
        if session.scan_controller.running:
            return self.explorer.show_message("A scan is running. Stop it with space, or wait for its end.")
        if not (lengths := self._get_longer_phases()):
            return self.explorer.show_message("This scan has no fixed number of steps to extend.")
        session.design = replace(session.design, settings={**session.design.settings, **lengths})
        return self._start_scan()

    def _format_command(self) -> str:
        return format_command_line(self.session.scan, "scan", self.session.scan_path)

    def _copy_command(self) -> None:
        self.explorer.copy_to_clipboard(self._format_command())
        self.explorer.show_dialog(
            TextDialog(
                "The same scan as a command",
                self._format_command(),
                "It is on the clipboard, if the terminal allows that.",
            )
        )

    def _toggle_scan(self) -> None:
        if self.session.scan_controller.running:
            self.session.scan_controller.stop()
        else:
            self._start_scan()

    def _start_scan(self) -> None:
        session, output_path = self.session, self.session.scan_file
        if session.rejected_inputs:
            return self.explorer.show_error(
                f"Correct {', '.join(session.rejected_inputs)} first, or press esc to discard it."
            )
        if output_path and (conflict := self._scan_form.find_file_conflict()):
            dialog = ConfirmDialog("Overwrite?", f"{conflict}\n\nReplace {output_path}?", "Replace")
            return self.explorer.show_dialog(
                dialog, lambda _: session.scan_controller.start(session.scan, output_path, overwrite=True)
            )
        return session.scan_controller.start(session.scan, output_path)

    def _choose_run_near(self, chart: Chart, x: float, y: float) -> None:
        if not (view_data := self.session.scan_controller.view_data):
            return
        for view, built_chart in zip(view_data.views, view_data.charts, strict=False):
            # Match by labels, because the displayed chart may be older than `view_data`.
            if (built_chart.title, built_chart.x.label, built_chart.y.label) == (
                chart.title,
                chart.x.label,
                chart.y.label,
            ):
                names = [view.x, *view.y[: view.kind in ("runs", "map", "reached")]] if view else []
                point = zip(names, (x, y), strict=False)
                self._choose_run(
                    " ".join(f"{name}={at:.3g}" for name, at in point if name not in view_data.result.words)
                )
                return

    def _choose_run(self, query: str = "") -> None:
        view_data = self.session.scan_controller.view_data
        if not view_data or view_data.result.kind not in RUN_KINDS or not len(view_data.result):
            return self.explorer.show_message("There are no runs yet. Start a scan with space, or open one with o.")
        result = view_data.result

        def find_matches(words: str) -> Iterator[Item[int]]:
            return (
                Item(row, *describe_run(result, row)) for row in find_runs(result, words)[:MAX_VISIBLE_ITEMS].tolist()
            )

        example = " ".join(part.partition(" ")[0] for part in describe_run(result, len(result) // 2))
        picker = Picker("Replay a run", find_matches, query, f"Search, as in: {example}")
        return self.explorer.show_dialog(picker, lambda item: self._replay_run(result, item.value))

    def _replay_run(self, result: Result, row: int) -> None:
        on_load = partial(self.explorer.start_replay, describe_run(result, row))
        self.session.load_worker.submit(partial(build_replay_config, result, row), on_load, self.explorer.show_error)


def _update_widget(widget: Static, content: Content) -> None:
    widget.display = bool(content)
    if content != widget.content:
        widget.update(content)


def _format_table(table: Sequence[Sequence[str]], max_rows: int) -> Content:
    """Format the header and the first `max_rows` rows in aligned columns."""
    rows = [[*map(escape_control_characters, row)] for row in table[: 1 + max_rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        Content.styled("  ".join(map(str.ljust, row, widths)), "bold" if at else "dim") for at, row in enumerate(rows)
    ]
    more = [Content.styled(f"… e exports all {len(table) - 1} rows", "dim")] * (len(table) > len(rows))
    return Content("\n").join(lines + more)


def compute_theory_preview(scan: Experiment) -> Sequence[Chart]:
    """Return diagrams along the first varied parameter that has one, or an empty list if no theory applies."""
    from ..theory.analysis import compute_diagram

    ties, given = sort_ties(scan.settings), select_run_values(scan)
    for name in list_varied_parameters(scan):
        setting = scan.settings[name]
        ends = (setting.values[0], setting.values[-1]) if isinstance(setting, Levels) else ()
        ends = (setting.low, setting.high) if isinstance(setting, Draw | Interval) else ends
        if not all(isinstance(end, float) for end in ends):
            continue
        fixed = {other: value for other, value in given.items() if other != name and other not in ties}
        try:
            diagram_data = compute_diagram(scan.model, fixed, ties, name, *sorted(map(float, ends)))
        except InputError:
            continue
        return [replace(chart, title="Meanwhile, the theory") for chart in diagram_data.charts]
    return []
