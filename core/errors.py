"""Exceptions whose messages are shown to the user."""

import difflib
from collections.abc import Iterable, Mapping


class SocsimError(Exception):
    """A failure with a message for the user, such as a full disk.

    Examples
    --------
    >>> issubclass(socsim.InputError, socsim.SocsimError)
    True
    """


class InputError(SocsimError, ValueError):
    """An argument or input file is invalid. The message names the cause, and no file has been modified.

    Examples
    --------
    >>> try:
    ...     socsim.run("platform", mu=2)
    ... except socsim.InputError as error:
    ...     print(error)
    mu must be a number from 0 to 1, not 2.
    """


class ChoiceRequiredError(InputError):
    """Reading a file requires a value for `parameter`. An interactive front end prompts with `options`.

    If there are suggested `assignments`, the last line of `message` lists them.
    """

    def __init__(
        self,
        message: str,
        parameter: str = "",
        options: Mapping[str, str] | None = None,
        assignments: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.assignments = assignments or {}
        self.parameter, self.options = parameter, options or {}  # value -> description; empty if the value is a path


def build_unknown_name_error(kind: str, name: str, known_names: Iterable[str]) -> InputError:
    """Return an InputError for an unknown name, with the closest match or else the list of valid names.

    Parameters
    ----------
    kind : str
        What the name refers to, such as "column".
    name : str
        The invalid name.
    known_names : iterable of str
        The valid names.
    """
    by_casefolded_name = {option.casefold(): option for option in known_names}
    nearest = difflib.get_close_matches(name.casefold(), by_casefolded_name, n=1, cutoff=0.7)
    if nearest:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {by_casefolded_name[nearest[0]]!r}?")
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(by_casefolded_name.values()) or 'none'}.")
