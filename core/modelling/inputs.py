"""The types of a model's input files: how they are parsed, and the parameter value that holds the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from ..io.input_files import InputFile

Options = Mapping[str, str]  # the values of the parameters that affect parsing
OptionsKey = tuple[str, ...]  # the same values, in the order of `InputLoader.option_defaults`


@dataclass(frozen=True, eq=False)
class InputData:
    """The result of parsing input files with one set of options. It is shared between runs, so it is read-only."""

    data: Any  # such as a `Network` or a `Population`
    measured: Mapping[str, Any]  # the parameter values that follow from the data
    summary: str = ""  # what was read, ignored and dropped, unless the parser logs it
    labels: Mapping[str, str] = field(default_factory=dict)  # the options that were inferred, for results to record


class InputPath(str):
    """The value of a `File` parameter once the file has been read. As a string, it is the path.

    It carries the hash and the parsed data, so they reach every run, theory and result that gets the values.
    """

    sha256: str
    content: bytes | None  # only for the serialisation of a data frame or graph, which is not on disk
    # Set only on the parameter that declares the loader: by the hashes of the loader's other files, then by options
    parsed: Mapping[tuple[str, ...], Mapping[OptionsKey, InputData]]

    def __new__(cls, path: str, sha256: str = "", content: bytes | None = None) -> Self:
        self = super().__new__(cls, path)
        self.sha256, self.content, self.parsed = sha256, content, {}
        return self

    def with_path(self, path: str) -> "InputPath":
        """Return the same input under another spelling of its path."""
        renamed = InputPath(path)
        vars(renamed).update(vars(self))
        return renamed

    def __deepcopy__(self, memo: object) -> Self:
        return self


def get_parsed_data(paths: Sequence[object]) -> Mapping[OptionsKey, InputData]:
    """Return the data that was parsed from exactly `paths`, which has an item for each of a loader's `files`."""
    first, *others = paths
    if not isinstance(first, InputPath) or any(path and not isinstance(path, InputPath) for path in others):
        return {}
    return first.parsed.get(tuple([path.sha256 if isinstance(path, InputPath) else "" for path in others]), {})


@dataclass(frozen=True, eq=False)
class InputLoader:
    """How one kind of input is read.

    Parameters
    ----------
    files : tuple of str
        The `File` parameters that it reads. The first declares the loader, and the others are optional.
    option_defaults : mapping of str to str
        The parameters that affect parsing, with their defaults.
    get_size_limit : callable
        Takes a path, and returns the largest size in bytes that the file may have.
    parse : callable
        Takes the files by parameter and the options, and returns the `InputData`.
    serialize : callable
        Takes paths, data frames or graphs by parameter, and every set of options in use. Returns a file for each
        object, with only the columns and attributes that the model uses.
    live_options : tuple of str
        The options that can change during a run. Data that was parsed with other values of these still serves.
    """

    files: tuple[str, ...]
    option_defaults: Options
    get_size_limit: Callable[[Path], int]
    parse: "Callable[[Mapping[str, InputFile], Options], InputData]"
    serialize: "Callable[[Mapping[str, Any], Sequence[Options]], Mapping[str, InputFile]]"
    live_options: tuple[str, ...] = ()

    def get_key(self, values: Mapping[str, Any]) -> OptionsKey:
        return tuple([values.get(name, default) for name, default in self.option_defaults.items()])

    def get_options(self, key: OptionsKey) -> Options:
        return dict(zip(self.option_defaults, key, strict=True))

    def find_data(self, values: Mapping[str, Any]) -> InputData | None:
        """Return the data for `values`, or None if they name no file or it has not been loaded with their options."""
        parsed = get_parsed_data([values.get(name, "") for name in self.files])
        if data := parsed.get(key := self.get_key(values)):
            return data
        for other_key, data in parsed.items():
            differing = {
                name for name, old, new in zip(self.option_defaults, other_key, key, strict=True) if old != new
            }
            if differing.issubset(self.live_options):
                return data
        return None

    def get_data(self, values: Mapping[str, Any]) -> InputData:
        """Return the data for `values`, which must have passed through `load_values`."""
        if (data := self.find_data(values)) is None:
            raise RuntimeError(f"{self.files[0]}={values.get(self.files[0])} is used before it has been loaded.")
        return data
