"""`socsim animate`: one run, as a GIF or an MP4 file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..text import print_message
from .options import Assignments, ModelFile, Overwrite, Seed, Target, Until


def run_command(
    target: Target,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .gif, or an .mp4 where ffmpeg is installed.")
    ],
    values: Assignments = None,
    seed: Seed = None,
    until: Until = None,
    frames: Annotated[
        int | None, typer.Option(metavar="N", help="The number of frames, shown ten a second. Default: 60.")
    ] = None,
    overwrite: Overwrite = False,
    model_file: ModelFile = None,
) -> None:
    """Write an animation of one run's people and charts.

    \b
    Examples:
      socsim animate mega-platform -o mega.gif
      socsim animate silent-minority --until 300 --frames 100 -o minority.mp4
      socsim animate spiral graph=friends.gml --seed 1 -o friends.gif
    """
    from socsim.experiments.syntax import parse_assignments
    from socsim.requests import prepare_animation
    from socsim.scans.writer import Progress

    from .monitoring import ProgressMonitor

    assignments = parse_assignments(values or ())
    animation = prepare_animation(
        target, assignments, output=output, overwrite=overwrite, frame_count=frames, seed=seed, until=until
    )
    if animation.experiment.model.random and seed is None:  # no sidecar records the seed
        print_message(f"Running with --seed {animation.experiment.seed}")
    with ProgressMonitor(unit="frame") as monitor:
        animation.write(lambda done, total: monitor(Progress(total, done, reused=0, reached=done, failed=0, workers=1)))
    if sys.stderr.isatty():
        print_message(f"Wrote {len(animation.frame_steps)} frames to {animation.output_path}.")
