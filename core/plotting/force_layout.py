"""A force-directed layout for pictures of a whole network.

The forces are those of ForceAtlas2 (Jacomy, Venturini, Heymann and Bastian, 2014): links attract in proportion to their
length, and nodes repel in proportion to their degrees and inversely to their distance. Groups have no effect on them.
"""

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..compute.jit import kernel
from ..results.result import IndexArray
from .layout import align_principal_axis, hash_to_uniform

_COLD_START_ITERATIONS, _WARM_START_ITERATIONS = 300, 12
_CONVERGENCE_CALL_COUNT = 5  # the calls in which nodes keep moving after the links have changed
_MAX_REPULSION_PAIRS = 4_000_000  # in one iteration; a network of more than 2,000 nodes samples the repelling ones
_GRAVITY = 0.02  # towards the origin, relative to a link; it keeps small components in view
_SOFTENING = 1e-4  # added to squared distances, so that coincident nodes repel with a finite force
_MOMENTUM = 0.8
_MAX_DISPLACEMENT = 0.3  # in the first iteration; the layout's radius is about 1
_CORE_QUANTILE = 0.97  # nodes outside this quantile of the radius are drawn closer to the rest


class ForceLayout:
    """The layout of one evolving network. Each call continues from the last, and nodes move only after links change."""

    def __init__(self) -> None:
        self._positions = np.empty((0, 2))
        self._links = np.empty((0, 2), np.intp)
        self._pending_call_count = 0

    def compute_positions(self, links: IndexArray, initial_positions: FloatArray) -> FloatArray:
        """Return each node's position in the unit square, or NaN for a node without links.

        Parameters
        ----------
        links : array of shape (link_count, 2)
            Pairs of node indices.
        initial_positions : array of shape (node_count, 2)
            Where the nodes start in the first call, in the unit square.
        """
        node_count = len(initial_positions)
        degree = np.bincount(links.ravel(), minlength=node_count)
        positions = np.full((node_count, 2), np.nan)
        if not len(links):
            return positions
        if len(self._positions) != node_count:
            jitter = hash_to_uniform(np.arange(node_count)) / 100
            self._positions = 2 * initial_positions - 1 + jitter
            _relax_positions(self._positions, links, degree, _COLD_START_ITERATIONS)
            self._positions = align_principal_axis(self._positions, degree)
        else:
            if not np.array_equal(links, self._links):
                self._pending_call_count = _CONVERGENCE_CALL_COUNT
            if self._pending_call_count:
                self._pending_call_count -= 1
                _relax_positions(self._positions, links, degree, _WARM_START_ITERATIONS)
        self._links = links
        positions[degree > 0] = _fit_unit_square(self._positions[degree > 0])
        return positions


def _relax_positions(positions: FloatArray, links: IndexArray, degree: IndexArray, iteration_count: int) -> None:
    """Move `positions` in place along the forces, by displacements whose limit falls to zero."""
    masses = (degree + 1.0) * (degree > 0)
    masses /= masses.sum()
    velocities = np.zeros_like(positions)
    for iteration, (offset,) in enumerate(hash_to_uniform(np.arange(iteration_count), 1)):
        sources, weights = _select_repelling_nodes(masses, offset)
        x, y = np.ascontiguousarray(positions.T, np.float32)
        repulsion = _compute_repulsion(x, y, sources, weights)
        attraction = _compute_attraction(positions, links) / (degree[:, None] + 1)
        velocities = _MOMENTUM * velocities + 0.5 * (attraction + 0.1 * repulsion.T - _GRAVITY * positions)
        max_displacement = _MAX_DISPLACEMENT * (1 - iteration / iteration_count) ** 2
        velocities *= (max_displacement / np.maximum(np.hypot(*velocities.T), max_displacement))[:, None]
        positions += velocities


def _select_repelling_nodes(masses: FloatArray, offset: float) -> tuple[IndexArray, FloatArray]:
    """Return node indices and weights that sum to 1: all linked nodes, or a systematic sample by mass."""
    linked = np.flatnonzero(masses)
    sample_size = _MAX_REPULSION_PAIRS // len(masses)
    if len(linked) <= sample_size:
        return linked, masses[linked]
    quantiles = (np.arange(sample_size) + offset) / sample_size
    sources, counts = np.unique(np.searchsorted(np.cumsum(masses)[:-1], quantiles), return_counts=True)
    return sources, counts / sample_size


@kernel
def _compute_repulsion(
    x: NDArray[np.float32], y: NDArray[np.float32], sources: IndexArray, weights: FloatArray
) -> NDArray[np.float32]:
    """Return the repulsion by `sources` per unit of mass, with shape (2, len(x))."""
    forces = np.zeros((2, len(x)), np.float32)
    x_forces, y_forces = forces[0], forces[1]
    for index in range(len(sources)):
        source_x, source_y, weight = x[sources[index]], y[sources[index]], np.float32(weights[index])
        for node in range(len(x)):
            dx, dy = x[node] - source_x, y[node] - source_y
            factor = weight / (dx * dx + dy * dy + np.float32(_SOFTENING))
            x_forces[node] += factor * dx
            y_forces[node] += factor * dy
    return forces


@kernel
def _compute_attraction(positions: FloatArray, links: IndexArray) -> FloatArray:
    """Return for each node the sum of the vectors to its neighbours."""
    forces = np.zeros_like(positions)
    for index in range(len(links)):
        first, second = links[index, 0], links[index, 1]
        for dimension in range(2):
            difference = positions[second, dimension] - positions[first, dimension]
            forces[first, dimension] += difference
            forces[second, dimension] -= difference
    return forces


def _fit_unit_square(positions: FloatArray) -> FloatArray:
    """Scale `positions` to the unit square, and compress the radii of outliers so that they do not shrink the rest."""
    low, high = np.quantile(positions, [1 - _CORE_QUANTILE, _CORE_QUANTILE], axis=0)
    centred = (positions - (low + high) / 2) / np.maximum(high - low, (high - low).max() / 3 + 1e-9)
    radii = np.maximum(np.hypot(*centred.T), 1e-9)
    core_radius = np.quantile(radii, _CORE_QUANTILE)
    margin = core_radius / 6
    compressed = np.minimum(radii, core_radius) + margin * np.tanh(np.maximum(radii - core_radius, 0) / margin)
    centred *= (compressed / radii)[:, None]
    low, high = centred.min(axis=0), centred.max(axis=0)
    return 0.5 + (centred - (low + high) / 2) / np.maximum(high - low, (high - low).max() / 2 + 1e-9)
