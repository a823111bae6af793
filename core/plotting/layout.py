"""Network layout that shows group structure and stays stable while links change.

A small network is laid out by shortest-path distance. In a large one almost all distances are two or three, so they
are uninformative. There, groups separate in proportion to their assortativity, high-degree nodes move to the centre,
and nodes with many links to other groups move towards those groups.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..results.result import IndexArray

MAX_STRESS_NODES = 200  # the largest network that is laid out by distance
_SEPARATION_ASSORTATIVITY = 0.65  # the assortativity at which the groups no longer overlap
_COMPONENT_RADIUS = 0.7  # the drawn radius of a connected component, in units of its mean path length
_RANK_BLEND = 0.35  # the weight of a node's rank in its final coordinates
_COLD_START_ITERATIONS = 60  # of stress majorisation


def hash_to_uniform(keys: NDArray[np.integer], column_count: int = 2) -> FloatArray:
    """Hash each of `keys` to `column_count` pseudo-random floats in [0, 1) (SplitMix64; Steele and others, 2014)."""
    state: NDArray[Any] = keys.astype(np.uint64)[:, None] * 8 + np.arange(1, column_count + 1, dtype=np.uint64)
    state = state * 0x9E3779B97F4A7C15
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
    state = (state ^ state >> 27) * 0x94D049BB133111EB
    return (state >> 11) / 2.0**53


class NetworkLayout:
    """The layout of one evolving network. It keeps state between calls, so that nodes move gradually."""

    def __init__(self) -> None:
        self._step = 0
        self._features: FloatArray | None = None  # each node's deviation from its group's means, at the last call
        self._smoothed = np.empty((0, 2))  # the exponential moving average of those deviations
        self._distances = self._positions = np.empty((0, 2))

    def compute_positions(
        self,
        step: int,
        rows: IndexArray,
        group: IndexArray,
        degree: FloatArray,
        exposure: FloatArray,
        links: IndexArray,
    ) -> FloatArray:
        """Return each node's position in the unit square. `exposure` is the share of its links within its group."""
        elapsed, self._step = abs(step - self._step), step
        positions = self._position_by_neighbourhood(elapsed, rows, group, degree, exposure)
        return (
            self._position_by_distance(elapsed, positions, links)
            if len(rows) <= MAX_STRESS_NODES and len(links)
            else positions
        )

    def _position_by_neighbourhood(
        self, elapsed: int, rows: IndexArray, group: IndexArray, degree: FloatArray, exposure: FloatArray
    ) -> FloatArray:
        sizes, degree_sums = np.bincount(group), np.bincount(group, degree)
        within = np.bincount(group, np.nan_to_num(exposure) * degree)
        log_degree = np.log1p(degree)
        group_mean = (np.bincount(group, log_degree) / np.maximum(sizes, 1))[group]
        inward = np.nan_to_num(exposure - (within / np.maximum(degree_sums, 1))[group])
        log_degree, inward = self._smooth_features(elapsed, np.column_stack([log_degree - group_mean, inward])).T

        # Newman's (2003) assortativity: 0 for random mixing, and 1 for groups with no links between them.
        expected_within = ((degree_sums / max(degree_sums.sum(), 1)) ** 2).sum()
        separation = np.clip(
            (within.sum() / max(degree_sums.sum(), 1) - expected_within)
            / max(1 - expected_within, 1e-9)
            / _SEPARATION_ASSORTATIVITY,
            0,
            1,
        )
        widths = np.sqrt(sizes) / np.sqrt(sizes).sum()
        centres = 2 * np.cumsum(widths) - widths - 1

        jitter = hash_to_uniform(rows, 3)
        centrality = group_mean + log_degree + 1.2 * jitter[:, 0]
        single_group = np.zeros_like(group)
        radius = np.sqrt(
            1
            - (1 - separation) * _compute_group_ranks(centrality, single_group)
            - separation * _compute_group_ranks(centrality, group)
        )
        rightward = np.where(centres[group] < 0, -inward, inward) + 0.3 * jitter[:, 1]
        angle = np.pi * (1 - _compute_group_ranks(rightward, group)) * np.where(jitter[:, 2] < 0.5, 1, -1)
        x_radius, y_radius = 1 - separation * (1 - 0.9 * widths), 1 - separation * (1 - widths / widths.max())
        x = separation * (centres + 0.1 * widths * np.sign(centres))[group] + x_radius[group] * radius * np.cos(angle)
        return (np.column_stack([x, y_radius[group] * radius * np.sin(angle)]) + 1) / 2

    def _smooth_features(self, elapsed: int, features: FloatArray) -> FloatArray:
        """Return the moving average of `features`. It adapts slowly while links fluctuate, and faster after."""
        common_count, smoothed = min(len(features), len(self._smoothed)), features.copy()
        if self._features is not None:
            is_unchanged = np.abs(features[:common_count] - self._features[:common_count]).mean() < 1e-4
            rate = min(0.02 * elapsed, 1) if is_unchanged else min(0.01 * elapsed, 0.05)
            smoothed[:common_count] = self._smoothed[:common_count] + rate * (
                features[:common_count] - self._smoothed[:common_count]
            )
        self._features, self._smoothed = features, smoothed
        return smoothed

    def _position_by_distance(self, elapsed: int, start: FloatArray, links: IndexArray) -> FloatArray:
        """Return positions by stress majorisation (Gansner, Koren and North, 2004), warm-started from the last call."""
        distances, is_cold_start = _compute_path_lengths(len(start), links), not len(self._positions)
        if is_cold_start:
            self._positions = start * distances.max()
        if is_cold_start or (elapsed and not np.array_equal(distances, self._distances)):
            self._distances = distances
            weights = np.where(distances > 0, 1 / np.maximum(distances, 1) ** 2, 0)
            for _ in range(_COLD_START_ITERATIONS if is_cold_start else min(elapsed, _COLD_START_ITERATIONS // 4)):
                drawn_distances = np.hypot(*(coordinate[:, None] - coordinate for coordinate in self._positions.T))
                repulsion = weights * distances / np.maximum(drawn_distances, 1e-9)
                moved = (weights - repulsion) @ self._positions + repulsion.sum(1)[:, None] * self._positions
                self._positions += (0.9 if is_cold_start else 0.3) * (moved / weights.sum(1)[:, None] - self._positions)
            if is_cold_start:  # make the principal axis horizontal, since a terminal is wider than it is tall
                self._positions = align_principal_axis(self._positions, np.ones(len(start), np.intp))
        # Blend the coordinates with their ranks, so that a few outliers do not compress all other nodes.
        ranks = self._positions.argsort(0).argsort(0) / max(len(start) - 1, 1)
        positions = (self._positions - self._positions.min(0)) / np.maximum(np.ptp(self._positions, axis=0), 1e-9)
        return positions + _RANK_BLEND * (ranks - positions)


def align_principal_axis(positions: FloatArray, weights: IndexArray) -> FloatArray:
    """Return `positions`, centred and rotated so that their principal axis under `weights` is horizontal."""
    centred = positions - np.average(positions, axis=0, weights=weights)
    rotation = np.linalg.svd(centred * np.sqrt(weights)[:, None], full_matrices=False)[2]
    return centred @ (rotation * np.where(np.diag(rotation) < 0, -1, 1)[:, None]).T


def _compute_group_ranks(scores: FloatArray, group: IndexArray) -> FloatArray:
    """Return each score's rank within its group, scaled to the range 0 to 1."""
    sizes, ranks = np.bincount(group), np.empty(len(scores))
    ranks[np.argsort(scores + group * (np.ptp(scores) + 1))] = np.arange(len(scores))
    return (ranks - (np.cumsum(sizes) - sizes)[group] + 0.5) / sizes[group]


def _compute_path_lengths(node_count: int, links: IndexArray) -> FloatArray:
    """Return all shortest-path lengths. Nodes of different components are the sum of their radii apart."""
    adjacency = np.zeros((node_count, node_count), np.float32)
    adjacency[links[:, 0], links[:, 1]] = adjacency[links[:, 1], links[:, 0]] = 1
    distances, reached, length = np.zeros((node_count, node_count)), np.eye(node_count, dtype=bool), 0
    frontier = reached
    while (frontier := (frontier.astype(np.float32) @ adjacency > 0) & ~reached).any():
        length += 1
        distances[frontier], reached = length, reached | frontier
    radii = _COMPONENT_RADIUS * distances.sum(1) / reached.sum(1)
    return np.where(reached, distances, np.maximum(radii[:, None] + radii + 0.5, 1.5))
