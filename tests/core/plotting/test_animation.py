import shutil
from pathlib import Path

import numpy as np
import pytest
from cli import run_socsim
from PIL import Image, ImageColor

import socsim
from socsim.errors import InputError
from socsim.requests import prepare_animation

SMALL_RUN = {"agents": 30, "steps": 20, "tail": 5, "seed": 1}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_command_and_function_write_the_same_looping_gif():
    outcome = run_socsim(
        "animate", "platform", "agents=30", "steps=20", "tail=5", "--seed=1", "--frames=3", "-o", "a.gif"
    )
    assert outcome.status == 0
    assert socsim.animate("platform", output="b.gif", frames=3, **SMALL_RUN).read_bytes() == Path("a.gif").read_bytes()
    with Image.open("a.gif") as image:
        assert (image.n_frames, image.size, image.info["loop"]) == (3, (1000, 560), 0)


def test_each_frame_shows_the_series_up_to_its_step():
    animation = prepare_animation("spiral-theory", output="a.gif", frame_count=3)
    frames = animation.render_frames(lambda done, total: None)
    first_half, second_half = (np.nonzero(frames[index] != frames[index + 1])[1] for index in (0, 1))
    assert first_half.max() < second_half.min()
    assert np.ptp(first_half) == pytest.approx(np.ptp(second_half), abs=3)


def test_no_platforms_line_has_the_colour_of_an_opinion():
    animation = prepare_animation("platform", output="a.gif", frame_count=2, until=20)
    frame = animation.render_frames(lambda done, total: None)[-1]
    is_pink = (frame[..., :3] == ImageColor.getrgb(socsim.Colour.PINK.value)).all(axis=-1)
    assert is_pink[:, :640].any() and not is_pink[:, 640:].any()


def test_short_run_has_one_frame_for_each_step():
    assert prepare_animation("platform", output="a.gif", until=3).frame_steps == [0, 1, 2, 3]


def test_interrupted_animation_leaves_the_existing_file():
    def raise_interrupt(done_count, total_count):
        if done_count:
            raise KeyboardInterrupt

    Path("a.gif").write_text("previous")
    with pytest.raises(KeyboardInterrupt):
        prepare_animation("platform", output="a.gif", overwrite=True).write(raise_interrupt)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.gif": "previous"}


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_mp4_suffix_selects_mp4():
    assert socsim.animate("platform", output="a.mp4", frames=2, **SMALL_RUN).read_bytes()[4:8] == b"ftyp"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "a.png"}, "must end in .gif or .mp4"),
        ({"output": "a.mp4"}, "needs the program ffmpeg"),
        ({"output": "existing.gif"}, "exists"),
        ({"output": "missing/a.gif"}, "no directory"),
        ({"frames": 1}, "frames must be"),
        ({"frames": 301}, "frames must be"),
        ({"until": 0}, "at least one step"),
        ({"schedule": "at 99 mu=0.2"}, "never happens"),
    ],
)
def test_invalid_request_is_refused(options, message, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    Path("existing.gif").touch()
    with pytest.raises(InputError, match=message):
        socsim.animate("platform", **{"output": "a.gif", **SMALL_RUN, **options})
