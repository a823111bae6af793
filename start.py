"""Create a virtual environment in .venv if necessary, and run socsim, its tests or its checks there.

python3 start.py tui       or any other socsim command
python3 start.py test      further arguments go to pytest; `-m slow` runs the exhaustive tests that it leaves out
python3 start.py check     style, spelling, types and layers
"""

import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS_DIRECTORY = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 15)


def install_environment(extras: str, precompile: bool = True) -> None:
    """Install socsim with `extras` into .venv unless it is up to date, and precompile the kernels if `precompile`."""
    fingerprint = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")) + bytes(ROOT)
    marker_path = ENVIRONMENT / f"installed{extras}-{hashlib.sha256(fingerprint).hexdigest()[:12]}"
    if marker_path.exists():
        return
    print(f"Installing into {ENVIRONMENT}. It takes a minute or so, once.", file=sys.stderr)
    try:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot make .venv: {error}\nIt needs a clone that you can write to, and Python's ensurepip.")
    pip = [SCRIPTS_DIRECTORY / "python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
    if subprocess.call([*pip, "--editable", f".{extras}"], cwd=ROOT, stdout=sys.stderr):
        intel_mac = sys.platform == "darwin" and platform.machine() == "x86_64"
        hint = " numba has no wheel for Intel Macs; on a newer Mac, use a Python that is built for Arm." * intel_mac
        sys.exit(f"The installation failed. pip says why above.{hint}")
    if precompile:  # if this fails, each model is compiled on first use
        print("Compiling the models for this processor. It takes about as long again.", file=sys.stderr)
        subprocess.call([SCRIPTS_DIRECTORY / "python", "-P", "-m", "socsim.models.precompile"])
    marker_path.touch()


def run_checks() -> int:
    """Run the linters, and return the highest exit status.

    mypy and import-linter cannot follow the checkout's package mapping, so they read a copy in the installed layout.
    """
    settings = str(ROOT / "pyproject.toml")
    with tempfile.TemporaryDirectory() as scratch:
        for directory, destination in (("core", "socsim"), ("tui", "socsim/tui"), ("presets", "socsim/presets")):
            shutil.copytree(ROOT / directory, Path(scratch, destination))
        commands = (
            (ROOT, "ruff", "check", "."),
            (ROOT, "ruff", "format", "--check", "."),
            (ROOT, "codespell"),
            (scratch, "mypy", "--config-file", settings, "--cache-dir", str(ROOT / ".mypy_cache"), "socsim"),
            (scratch, "lint-imports", "--no-logo", "--no-cache", settings),
        )
        environment = {**os.environ, "PYTHONPATH": scratch}
        return max(
            subprocess.call([SCRIPTS_DIRECTORY / name, *arguments], cwd=working_directory, env=environment)
            for working_directory, name, *arguments in commands
        )


def check_python_version() -> None:
    """Exit unless constraints.txt has wheels for this interpreter. Without them, pip would try to compile SciPy."""
    oldest, newest = (".".join(map(str, version)) for version in (OLDEST_PYTHON, NEWEST_PYTHON))
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        sys.exit(f"start.py needs Python {oldest} to {newest}, not {platform.python_version()}.")


def main(arguments: list) -> None:
    """Replace this process with the command that `arguments` selects."""
    check_python_version()
    if arguments == ["check"]:
        install_environment("[cluster,lint]", precompile=False)
        sys.exit(run_checks())
    if arguments[:1] == ["test"]:
        install_environment("[test]")
        os.chdir(ROOT)
        program, arguments = (
            SCRIPTS_DIRECTORY / "pytest",
            ["--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal", "-m", "not slow", *arguments[1:]],
        )
    else:
        install_environment("")
        program = SCRIPTS_DIRECTORY / "socsim"
    if os.name == "nt":  # on Windows, execv returns the console to the shell while the program still runs
        signal.signal(signal.SIGINT, lambda number, frame: None)  # the child process handles Ctrl-C
        sys.exit(subprocess.call([program, *arguments]))
    os.execv(program, [str(program), *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
