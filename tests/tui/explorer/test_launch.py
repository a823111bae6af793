import re
import signal
import termios
from pathlib import Path

import pytest
from cli import run_socsim
from job_records import wait_for_rows
from terminal import Terminal

from socsim.job_queue.records import get_job

RESTORE_SCREEN_SEQUENCE = b"\x1b[?1049l\x1b[?25h"
FAULTY_DECODER = """
from socsim.models.platform.plain import *
from socsim.tui.explorer.driver import InputDecoder

InputDecoder.decode = lambda *arguments, **options: 1 / 0
"""


def test_without_a_terminal_it_points_to_socsim_run():
    outcome = run_socsim("tui")
    assert (outcome.status, outcome.out) == (2, "")
    assert "socsim run" in outcome.err


def test_a_dumb_terminal_gets_no_escapes():
    with Terminal(TERM="dumb") as terminal:
        assert terminal.wait() == 2
        assert b"socsim run" in terminal.output
        assert b"\x1b" not in terminal.output


def test_a_bad_value_is_refused_before_the_screen_changes():
    with Terminal("spiral", "agents=5") as terminal:
        assert terminal.wait() == 2
        assert b"mean degree" in terminal.output
        assert b"\x1b" not in terminal.output


@pytest.mark.parametrize(
    ("way", "status", "environment", "foreign"),
    [
        ("q", 0, {"TERM": "xterm"}, rb"[34]8;[25];"),
        ("\x03", 130, {"NO_COLOR": "1"}, rb"\x1b\[([0-9;]*;)?([349][0-8]|10[0-7])(;[0-9;]*)?m"),
        (signal.SIGTERM, 143, {"SOCSIM_BRAILLE": "0"}, rb"\xe2[\xa0-\xa3]"),
    ],
)
def test_output_respects_terminal_capabilities_and_the_terminal_is_restored(way, status, environment, foreign):
    with Terminal(**environment) as terminal:
        terminal.expect("people")
        terminal.expect("step [1-9]")
        terminal.press(way) if isinstance(way, str) else terminal.process.send_signal(way)
        assert terminal.wait() == status
        assert RESTORE_SCREEN_SEQUENCE in terminal.output
        assert termios.tcgetattr(terminal.slave) == terminal.modes
        assert not re.search(foreign, terminal.output)


def test_a_latin_1_terminal_gets_substitutes_and_its_input_is_understood():
    with Terminal(PYTHONIOENCODING="latin-1") as terminal:
        terminal.expect("people")
        terminal.press(b"\xe9\x1b[M \x96H\x1b[M#\x96H")  # é, then an X10 click on "quit" in column 118 of row 40
        assert terminal.wait() == 0
        assert b"-----" in terminal.output
        assert b"\\u" not in terminal.output


def test_a_crash_of_the_input_thread_gives_status_1_and_restores_the_terminal():
    Path("faulty.py").write_text(FAULTY_DECODER)
    with Terminal("--model-file", "faulty.py") as terminal:
        terminal.expect("quit")
        terminal.press("x")
        assert terminal.wait() == 1
        assert b"ZeroDivisionError" in terminal.output.partition(RESTORE_SCREEN_SEQUENCE)[2]
        assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_the_terminal_is_restored_after_sigkill():
    with Terminal() as terminal:
        terminal.expect("quit")
        terminal.process.kill()
        for _ in range(600):
            if RESTORE_SCREEN_SEQUENCE not in terminal.output:
                terminal.read_for(0.05)
        assert RESTORE_SCREEN_SEQUENCE in terminal.output
        assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_a_hang_up_ends_the_explorer_but_not_its_scan():
    Path("long.toml").write_text('model="platform"\nreplicates=1000000\n[values]\nmu="0,1"')
    with Terminal("long.toml") as terminal:
        terminal.expect("Ready")
        terminal.press(" ")
        terminal.expect(r" [1-9]\d* of 2,000,000")
        terminal.hang_up()
        assert terminal.wait() == 129
    assert wait_for_rows(1, get_job(1).done + 1).state == "running"


def test_a_list_of_links_opens_from_the_command_line_with_its_values():
    Path("links.csv").write_text("source,target\na,b\nb,c\nc,d\n")
    Path("people.csv").write_text("id,side\na,x\nb,x\nc,y\nd,y\n")
    with Terminal("links.csv", "nodes=people.csv", "committed1=1") as terminal:
        terminal.expect("4 people")
        terminal.expect("★ committed")
