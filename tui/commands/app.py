"""The `socsim` entry point: command registration, and conversion of errors to messages and exit statuses."""

import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from socsim.errors import ChoiceRequiredError, InputError, SocsimError
from socsim.experiments.study_registry import STUDIES
from socsim.formatting import format_assignments, quote_for_shell

from ..encoding import enable_substitutes
from ..text import print_message
from .log_output import print_log_messages

# Each command other than a study is the function `run_command` of the module with its name.
COMMANDS = (
    *("tui", "run", "scan", *STUDIES, "equilibria", "bifurcations"),
    *("summary", "plot", "animate", "reproduce", "jobs", "models", "presets", "new"),
)
EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"socsim {version('socsim-explorer')}")
        raise typer.Exit


def _run_root_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Explore two models of public debate: platform choice and the spiral of silence.

    \b
    Examples:
      socsim tui
      socsim run platform mu=0.75
      socsim scan platform mu=0:1:0.05 --replicates 20 -o mu.csv
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


class _Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        """Return the help text without the Python types and the braces that typer adds to arguments."""
        text = re.sub(r"(?m)(?<=\S) <[\w\[\]]+>(?=  |$)", lambda match: " " * len(match[0]), super().get_help(ctx))
        return re.sub(r"\{([A-Z]\S*)\}", r"\1", text)


def _build_app(arguments: Sequence[str]) -> typer.Typer:
    # rich_markup_mode=None avoids importing rich, which would triple the time of --help.
    app = typer.Typer(rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback(invoke_without_command=True)(_run_root_command)
    for name in [arguments[0]] if arguments and arguments[0] in COMMANDS else COMMANDS:
        if name in STUDIES:
            from .studies import build_study_command

            callback = build_study_command(STUDIES[name])
        else:
            callback = import_module(f".{name}", __package__).run_command
        app.command(name, cls=_Command)(callback)
    return app


def _format_choice_error(error: ChoiceRequiredError, argv: Sequence[str]) -> str:
    """Return the message of `error`, with its suggested assignments added to the user's own command."""
    if not error.assignments:
        return str(error)
    retained = (word for word in argv if word.partition("=")[0].strip().lower() not in error.assignments)
    command = " ".join(["socsim", *map(quote_for_shell, retained), format_assignments(error.assignments)])
    explanation, _, _ = str(error).rpartition("\n")
    return f"{explanation}\n  {command}"


def _format_usage_error(error: typer.TyperException, arguments: Sequence[str]) -> str:
    if name := getattr(error, "option_name", "").lstrip("-").replace("-", "_").lower():
        from socsim.models.registry import get_loaded_models

        if any(name in model.parameters_by_name for model in get_loaded_models().values()):
            return f"{name} is a parameter, not an option. Write {name}=VALUE, without dashes."
    command = f" {arguments[0]}" if arguments and arguments[0] in COMMANDS else ""
    message = error.format_message()
    return f"{message}{'' if message.endswith(('.', '?')) else '.'} See `socsim{command} --help`."


def _prepare_process() -> None:
    enable_substitutes(sys.stdout)
    enable_substitutes(sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():  # CSV in a pipe is always UTF-8
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # Imports create many long-lived objects, so garbage collection at startup and at exit frees nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line `arguments` (default: `sys.argv[1:]`), and return its exit status."""
    argv = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        _prepare_process()
    try:
        with print_log_messages():
            status = typer.main.get_command(_build_app(argv)).main(argv, "socsim", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit raises again
        return 0
    except SystemExit as exit_error:
        if not isinstance(exit_error.__context__, BrokenPipeError):  # typer exits with status 1 on a closed pipe
            raise
        return 0
    except (KeyboardInterrupt, typer.Abort):
        return EXIT_INTERRUPTED
    except ChoiceRequiredError as error:
        print_message(f"Error: {_format_choice_error(error, argv)}")
        return EXIT_BAD_INPUT
    except (SocsimError, OSError, MemoryError) as error:
        print_message(f"Error: {str(error) or 'Out of memory.'}")
        return EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILURE
    except typer.TyperException as error:
        print_message(f"Error: {_format_usage_error(error, argv)}")
        return EXIT_BAD_INPUT
    return status or 0
