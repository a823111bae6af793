"""A theory's equations, and the basic numerical operations on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..array_types import FloatArray
from ..compute.fingerprint import is_built_in
from ..errors import InputError
from ..modelling.parameters import Value
from .clusters import ZERO_EIGENVALUE, Units
from .kernels.compiling import EquationError, Equations, get_address
from .kernels.newton import solve_newton
from .kernels.stepping import integrate_states
from .kernels.system import System, allocate_workspace, apply_to_rows, fill_jacobians
from .symmetry import Symmetry

SearchResult = tuple[FloatArray, tuple[str, ...]]  # fixed points, and the reasons why there may be more
_EMPTY = np.empty((0, 0))
MAX_SLOPE = 1e6  # the largest slope that finite differences can measure
_MIN_RELATIVE_PACE = 1e-8  # below this relative pace, a coordinate's eigenvalue is lost in rounding error
_GAIN_SAMPLES = 32
_GAIN_BITS = 10  # `gain` changes in steps of 2¹⁰, since each of its values is compiled separately


class NoTheoryError(InputError):
    """No theory, or not the requested analysis, applies at these values. The message tells the user why."""

    def __init__(self, message: str, remedy: Mapping[str, Value] | None = None) -> None:
        super().__init__(message)
        self.remedy = remedy or {}  # parameter values at which it would apply


@dataclass(eq=False)
class VectorField:
    """A theory's equations: d(state)/d(step) = speed × pace × flow, coordinate by coordinate.

    `flow`, `pace` and `observe` are plain functions `(state, constants, out)` of three arrays of floats. Each fills
    `out`. socsim compiles them with numba, and takes their derivatives itself.

    Parameters
    ----------
    flow : callable
        The right-hand side, which is 0 at the fixed points.
    names : sequence of str
        The columns that make up the state.
    constants : sequence of float
        The numbers that the equations take from the model's values.
    start : sequence of float
        The state at step 0.
    bounds : sequence of (float, float)
        The box that is searched and drawn.
    speed : float
        An overall rate, such as a learning rate.
    pace : callable, optional
        Factors of 0 or more, which slow a coordinate but make no fixed point.
    observe : callable, optional
        Fills a row of the model's columns. Without it, only those in `names` are filled.
    jumps : bool
        Whether the flow is discontinuous, or as good as.
    search : callable, optional
        The model's own search for its fixed points. It returns them, and the reasons why there may be more.
    partial : bool
        Whether that search finds only some attractors, so that a diagram shows only what is stable.
    units : optional
        How a built-in theory of identical units finds its fixed points, kind by kind.
    symmetry, jacobian, attractor_search, limit : optional
        For a built-in theory whose flow is expensive: its interchangeable units; equations that fill the flow's
        derivatives, in rows of equal length that may have spare columns; a faster `search` that may omit unstable
        points; and the values at which the theory becomes the paper's, which charts draw beside it.
    plane : callable, optional
        Returns the two-dimensional equations for a phase portrait.
    caption : str, optional
        The title of a phase portrait.

    Examples
    --------
    >>> def logistic(state, constants, out):
    ...     out[0] = constants[0] * state[0] * (1 - state[0])
    >>> field = socsim.VectorField(logistic, names=["x"], constants=[2], start=[0.1], bounds=[(0, 1)])
    >>> field.velocities([0.5]).tolist()
    [[0.5]]
    """

    flow: Equations
    _: KW_ONLY
    names: Sequence[str]
    constants: Sequence[float]
    start: Sequence[float]
    bounds: Sequence[tuple[float, float]]
    speed: float = 1.0
    pace: Equations | None = None
    observe: Equations | None = None
    jumps: bool = False
    search: Callable[[], SearchResult] | None = None
    partial: bool = False
    units: Units | None = None
    symmetry: Symmetry | None = None
    jacobian: Equations | None = None
    attractor_search: Callable[[], SearchResult] | None = None
    limit: Mapping[str, Value] | None = None
    plane: "Callable[[], VectorField] | None" = None
    caption: str = ""

    @cached_property
    def box(self) -> FloatArray:
        """The lower and the upper corner."""
        return np.array(self.bounds, float).T.copy()

    @cached_property
    def constant_array(self) -> FloatArray:
        """`constants` as the equations take them."""
        return np.array(self.constants, float)

    @cached_property
    def system(self) -> System:
        """The field as the solvers take it. The first access compiles its equations."""
        if not len(self.names) == len(self.start) == len(self.bounds):
            raise InputError("A vector field's names, start and bounds must have one entry for each coordinate.")
        constants, scale = self.constant_array, np.array([high - low for low, high in self.bounds], float)
        flow, pace = get_address(self.flow, self.gain), get_address(self.pace)
        return System(flow, pace, constants, _EMPTY, scale, len(scale), bool(self.jumps), get_address(self.jacobian))

    @cached_property
    def gain(self) -> float:
        """The factor by which `system` and `apply` scale a user's flow, since the solvers' tolerances assume order 1.

        It is a power of 2, so it adds no rounding error. It is 1 unless the flow is tiny or huge throughout the box.
        """
        if is_built_in(self.flow):
            return 1.0
        low, high = self.box
        states = low + (high - low) * np.random.default_rng(0).random((_GAIN_SAMPLES, len(low)))
        rates = np.full_like(states, np.nan)
        try:
            apply_to_rows(get_address(self.flow), states, self.constant_array[None], rates)
        except EquationError:  # it is reported if a run or a search reaches that state
            return 1.0
        with np.errstate(all="ignore"):
            magnitudes = np.log2(np.abs(rates / (high - low)).max(axis=1))
        if not len(magnitudes := magnitudes[np.isfinite(magnitudes)]):
            return 1.0
        exponent = np.clip(0, np.quantile(magnitudes, 0.1), magnitudes.max())  # of the typical magnitude nearest to 1
        return float(2 ** (-_GAIN_BITS * np.trunc(exponent / _GAIN_BITS)))

    @property
    def time_scale(self) -> float:
        """The factor that turns the scaled flow into a change per step."""
        return self.speed / self.gain

    @property
    def tracks_edges(self) -> bool:
        """Whether integration controls the relative error near 0 and the box's sides. Built-in theories skip it."""
        return not (self.jumps or is_built_in(self.flow))

    def get_planar_field(self) -> "VectorField":
        """Return the two-dimensional field that a portrait shows, or raise `NoTheoryError`."""
        if len(self.names) == 2:
            return self
        if self.plane is None:
            raise NoTheoryError(f"A portrait needs two dimensions, and this theory has {len(self.names)}.")
        return self.plane()

    def to_rows(self, states: ArrayLike) -> FloatArray:
        """Return a C-contiguous copy of `states` with shape (states, coordinates), as the kernels require."""
        return np.array(states, float, order="C").reshape(-1, len(self.names))

    def apply(
        self, equations: Equations, states: FloatArray, width: int = 0, constants: FloatArray | None = None
    ) -> FloatArray:
        """Evaluate `equations` at each state.

        Parameters
        ----------
        equations : callable
            `flow`, `pace` or `observe`.
        states : array of shape (states, coordinates)
            C-contiguous.
        width : int, optional
            The number of outputs. The default is the number of coordinates.
        constants : array, optional
            A row for each state. The default is this field's constants.
        """
        out = np.full((len(states), width or len(self.names)), np.nan)
        function = get_address(equations, self.gain if equations is self.flow else 1.0)
        apply_to_rows(function, states, self.system.constants[None] if constants is None else constants, out)
        return out

    def velocities(self, states: ArrayLike) -> FloatArray:
        """Return the change per step at each of `states`."""
        rows = self.to_rows(states)
        return self.time_scale * self.apply(self.flow, rows) * (self.apply(self.pace, rows) if self.pace else 1)

    def integrate(
        self,
        states: FloatArray,
        steps: float = np.inf,
        *,
        chained: bool = False,
        tolerance: float = 1e-7,
        attempts: int = 0,
        targets: FloatArray = _EMPTY,
        work_array: FloatArray | None = None,
    ) -> NDArray[np.int64]:
        """Integrate each row of `states` in place, and return its status from `integrate_states`.

        Parameters
        ----------
        states : array of shape (states, coordinates)
            C-contiguous.
        steps : float
            The duration in model steps. If infinite, integration continues to an equilibrium.
        chained : bool
            Whether each row starts from the result of the previous one.
        tolerance : float
            The maximum error of an integration step, as a fraction of the box.
        attempts : int, optional
            The maximum number of integration steps to try for each row.
        targets : array of shape (targets, coordinates + 1), optional
            Centres and radii. A row stops when it enters one.
        work_array : array, optional
            From `allocate_workspace`, if the caller reads it afterwards.
        """
        statuses, time = np.empty(len(states), np.int64), steps * self.time_scale if steps < np.inf else steps
        attempts = attempts or (10_000 if len(self.names) <= 10 else 1500)  # an attempt costs O(dimensions³)
        box = self.box if self.tracks_edges else None
        if work_array is None:
            work_array = allocate_workspace(len(self.names))
        integrate_states(
            self.system, states, chained, float(time), tolerance, attempts, targets, box, statuses, work_array
        )
        return statuses

    def find_roots(self, guesses: FloatArray, max_distance: float = 1.0) -> FloatArray:
        """Return the fixed points that Newton's method finds within `max_distance` of `guesses`, which it overwrites.

        The distance is a fraction of the box, and points outside the box are omitted.
        """
        system, work_array = self.system, allocate_workspace(len(self.names))
        converged = [solve_newton(system, guess, system.scale, max_distance, work_array) for guess in guesses]
        return guesses[np.array(converged, bool) & self.contains(guesses)]

    def contains(self, states: FloatArray) -> NDArray[np.bool_]:
        """Return whether each of `states` lies in the box."""
        margin = 1e-7 * self.system.scale
        return np.all((states >= self.box[0] - margin) & (states <= self.box[1] + margin), axis=-1)

    def compute_stability_matrices(
        self, jacobians: FloatArray, states: FloatArray, constants: FloatArray | None = None
    ) -> FloatArray:
        """Return matrices whose eigenvalues have the true signs at the fixed points `states`, at any pace."""
        if not self.pace:
            return jacobians
        pace = self.apply(self.pace, states, constants=constants) + 1e-300
        return np.maximum(pace / pace.max(axis=1, keepdims=True), _MIN_RELATIVE_PACE)[:, :, None] * jacobians


def count_unstable_directions(matrices: FloatArray) -> NDArray[np.intp]:
    """Return the number of eigenvalues with a positive real part, for each of `matrices`."""
    counts: NDArray[np.intp] = (np.linalg.eigvals(matrices).real > 0).sum(axis=-1)
    return counts


def is_degenerate(jacobians: FloatArray) -> NDArray[np.bool_]:
    """Return where linearisation is inconclusive: an eigenvalue is numerically 0, or the point lies on a jump."""
    magnitudes = np.abs(np.linalg.eigvals(jacobians))
    return np.asarray((magnitudes.min(axis=-1) < ZERO_EIGENVALUE) | (magnitudes.max(axis=-1) > MAX_SLOPE))


def compute_jacobians(system: System, points: FloatArray) -> FloatArray:
    """Return the Jacobian of the flow at each of `points`, with shape (points, rates, coordinates)."""
    out = np.empty((len(points), system.size, points.shape[1]))
    fill_jacobians(system, points, out, allocate_workspace(points.shape[1]))
    return np.nan_to_num(out, copy=False) if np.isnan(out.sum()) else out
