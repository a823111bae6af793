"""Starts the explorer on a terminal, and shuts it down."""

import asyncio
import gc
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from logging.handlers import BufferingHandler

from rich.console import Console

from socsim.compute.background_compile import compile_in_background
from socsim.experiments.presets import Preset

from ..charts import TerminalProfile
from ..text import escape_control_characters
from .app import Explorer
from .driver import install_input_decoder
from .session.exit_message import build_exit_message
from .session.targets import choose_initial_tab, prepare_preset
from .shared.base_app import BaseApp
from .shared.theme import DARK, LIGHT
from .shared.tour_panel import is_first_start

GC_THRESHOLD = 20_000  # allocations; a collection of that many takes under 10 ms
SHUTDOWN_TIMEOUT_SECONDS = 3  # for a job to be submitted or to stop, and for the app to exit


def run_explorer(
    preset: Preset,
    *,
    braille: bool,
    light: bool,
    welcome: bool = False,
    open_input: Callable[[BaseApp], object] | None = None,
) -> int:
    """Run the explorer. Invalid values raise InputError before the screen changes.

    Parameters
    ----------
    preset : Preset
        The preset to open.
    braille : bool
        Whether to draw with braille characters, if the terminal supports them.
    light : bool
        Whether to use the light theme.
    welcome : bool
        Whether to offer a tour on the user's first start.
    open_input : callable, optional
        Opens a network or a survey. It is called after startup, so that the app can prompt for missing options.

    Returns
    -------
    int
        The exit status.
    """
    log, log_buffer = logging.getLogger("socsim"), BufferingHandler(100)
    log.addHandler(log_buffer)  # messages from reading input files are repeated in the app
    terminal_profile = TerminalProfile.from_console(Console(stderr=True))
    terminal_profile = replace(
        terminal_profile, braille=terminal_profile.braille and braille, background=(LIGHT if light else DARK).background
    )
    explorer = Explorer(*prepare_preset(preset), terminal_profile, choose_initial_tab(preset), open_input)
    explorer.first_frame_callbacks.append(_enable_garbage_collection)
    explorer.session.offer_tour = welcome and is_first_start()
    explorer.message_history.extend(dict.fromkeys(record.getMessage() for record in log_buffer.buffer))
    log.handlers.clear()  # log output would corrupt the screen
    compile_in_background(f"all={preset.experiment.model.name}", "socsim")
    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    sys.setswitchinterval(0.001)  # a kernel thread must reacquire the GIL quickly between chunks
    install_input_decoder()
    received_signals: list[int] = []
    start_time = time.time()
    try:
        asyncio.run(_run_app(explorer, received_signals))
    except Exception:
        explorer.has_crashed = True
        if not received_signals:  # after a hang-up, every write to the terminal fails
            with suppress(OSError):
                traceback.print_exc()
    finally:
        explorer.session.close()
        explorer.session.wait(SHUTDOWN_TIMEOUT_SECONDS)
    status = 128 + received_signals[0] if received_signals else explorer.return_code or int(explorer.has_crashed)
    if exit_message := build_exit_message(start_time, SHUTDOWN_TIMEOUT_SECONDS):
        with suppress(OSError):
            print(escape_control_characters(exit_message), file=sys.stderr, flush=True)
    if (
        received_signals
        or explorer.has_crashed
        or any(thread.name.startswith("socsim-") for thread in threading.enumerate())
    ):
        # Kernels and the compiler cannot be interrupted, and crash if the interpreter finalises while they run.
        os._exit(status)
    return status


def _enable_garbage_collection() -> None:
    """Start collecting, except for the objects from startup, which stay alive and would lengthen each pause."""
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    gc.enable()


async def _run_app(explorer: Explorer, received_signals: list[int]) -> None:
    if os.name != "posix":
        return await explorer.run_async()
    from .signals import install_signal_handlers, run_terminal_watchdog

    install_signal_handlers(explorer, received_signals, SHUTDOWN_TIMEOUT_SECONDS)
    with run_terminal_watchdog():
        return await explorer.run_async()
