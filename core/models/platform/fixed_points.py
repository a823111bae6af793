"""The exhaustive search for the fixed points of platform choice, for any number of platforms and any reward.

At equilibrium each group's Q equals its reward R. With u = artanh O, eqs. 1 and 10 give each platform the same
equation,

    H(u) = u − β (R₊(O) − R₋(O)) / 2 = h,    h = ½ ln(n₊ Z₋ / (n₋ Z₊)),

where Z is a group's sum of weights, silence included. It has at most one solution on each monotonic segment of H. So a
kind of fixed point is a number of platforms on each segment, and a root of one equation in h. The paper's reward gives
H up to three segments, and the bonus five. H is sampled, so no form of the reward is assumed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from ...array_types import FloatArray
from ...compute.jit import internal_jit
from ...theory.clusters import Clusters, FixedPointKinds, Units
from ...theory.field import NoTheoryError
from ...theory.kernels.compiling import disable_loop_unrolling, get_address
from ...theory.kernels.system import apply_to_rows
from .equations import FieldConstants, compute_equilibrium_q, compute_side_rewards, unpack_constants
from .kernels.fixed_points import (
    MAX_STACK_DEPTH,
    MINUS,
    OPINION,
    PLUS,
    Curve,
    Indices,
    U,
    compute_log_partition,
    compute_log_partition_ratio,
    find_roots,
)
from .rows import (
    INDEX,
)

# A cluster's level is asinh(u / UNIT), which widens the bonus's step and compresses the large u of a high β.
UNIT = 0.02
SATURATED = 20.0  # for u above this, O rounds to 1
_SAMPLES_PER_INTERVAL = 30  # samples of H per initial interval of the search in h
_CLUSTER_TOLERANCE = 3e-7  # clusters whose u differ by less are one cluster, which is found separately
_DIFFERENCE_STEP = 1e-7  # in opinion, for the reward's slope
_MAX_PARTITIONS = 300_000  # limit on partitions of the platforms, even among the potentially stable ones


@cache
def _build_u_samples() -> FloatArray:
    """Return values of u that are evenly spaced in O, but denser near 0, where a reward may have a kink, and ±1."""
    middle = np.arctanh(np.arange(10, 990, 2) / 1000)
    half = np.concatenate([np.geomspace(1e-6, 0.01, 90)[:-1], middle, np.geomspace(2.6, SATURATED, 110)])
    return np.concatenate([-half[::-1], [0], half])


@cache
def _list_compositions(total: int, parts: int) -> FloatArray:
    """Return the compositions of `total` into `parts` positive integers, one per row."""
    if not parts or total < parts:
        return np.empty((int(total == parts), parts))
    cuts = np.array(list(combinations(range(1, total), parts - 1)), float)
    return np.diff(cuts, axis=1, prepend=0, append=total)


@dataclass(frozen=True, eq=False)
class FixedPointSearch:
    """Finds the kinds of fixed point of identical platforms."""

    constants: FloatArray
    platforms: int  # number of open platforms
    beta: float
    n_plus: float
    silence: bool

    def __call__(self, max_partitions: float) -> FixedPointKinds:
        """Return all kinds, or only the potentially stable ones if the number of partitions exceeds the limit."""
        if self.n_plus in (0, 1):
            level = math.asinh(SATURATED / UNIT) * (2 * self.n_plus - 1)
            return FixedPointKinds(
                [Clusters(np.array([[self.platforms]], float), np.array([[level]]))], is_complete=True
            )
        curve = self._build_curve()
        heights = curve.h[curve.ends]
        segment_sets = list(
            self._iter_segment_sets(np.minimum(heights[:-1], heights[1:]), np.maximum(heights[:-1], heights[1:]))
        )
        is_complete = (
            sum(math.comb(self.platforms - 1, len(segments) - 1) for segments, _, _ in segment_sets) <= max_partitions
        )
        if (
            not is_complete
            and sum(math.comb(self.platforms, sum(p % 2 == 0 for p in s[0][1:])) for s in segment_sets)
            > _MAX_PARTITIONS
        ):
            raise NoTheoryError(f"With this reward, {self.platforms} platforms have too many fixed points to search.")
        nodes = np.unique([*curve.h[1:-1:_SAMPLES_PER_INTERVAL], *heights, *curve.h[curve.u == 0], curve.h[-2]])
        roots_by_count: dict[int, list[FloatArray]] = {}
        for segments, low, high in segment_sets:
            sizes = (
                _list_compositions(self.platforms, len(segments))
                if is_complete
                else self._list_stable_partitions(segments)
            )
            if len(sizes):
                rows = _find_cluster_roots(curve, np.array(segments), sizes, nodes[(nodes >= low) & (nodes <= high)])
                roots_by_count.setdefault(len(segments), []).append(rows)
        groups = [np.hsplit(np.concatenate(roots_by_count[count]), 2) for count in sorted(roots_by_count)]
        return FixedPointKinds(
            [Clusters(sizes, np.arcsinh(u / UNIT)) for sizes, u in groups if len(sizes)], is_complete
        )

    def _compute_h(self, u: FloatArray) -> FloatArray:
        rewards = np.empty((1, 2 * u.size))
        apply_to_rows(get_address(compute_equilibrium_q), np.tanh(u).reshape(1, -1), self.constants[None], rewards)
        plus, minus = rewards.reshape(2, *u.shape)
        return np.asarray(u - self.beta / 2 * (plus - minus))

    def _build_curve(self) -> Curve:
        """Sample H, including its turning points. The first segment increases, and the range contains every root."""
        odds, u = math.log(self.n_plus / (1 - self.n_plus)) / 2, _build_u_samples()
        max_offset = np.abs(self._compute_h(u) - u).max()  # bounds the distance of h from `odds`
        u_bound = abs(odds) + 3 * max_offset + 2 * SATURATED
        u, noise = np.concatenate([[-u_bound], u, [u_bound]]), 2e-15 * (1 + max(max_offset, self.beta))
        steps = np.diff(h := self._compute_h(u))
        significant = np.flatnonzero(np.abs(steps) > noise)
        turns = np.flatnonzero(np.diff(steps[significant] > 0))
        if not len(turns):
            ends = np.array([0, len(u) - 1])
        else:
            turning = self._find_extrema(
                u[significant[turns]], u[significant[turns + 1] + 1], np.sign(steps[significant[turns]])
            )
            h = self._compute_h(u := np.union1d(u, turning))
            ends = np.array([0, *np.searchsorted(u, turning), len(u) - 1])
        return Curve(
            get_address(compute_equilibrium_q), self.constants, float(self.beta), odds, self.silence, u, h, ends, noise
        )

    def _find_extrema(self, low: FloatArray, high: FloatArray, signs: FloatArray) -> FloatArray:
        """Return the u that maximises `signs` × H between `low` and `high`, by grid refinement."""
        centre, half, grid = (low + high) / 2, (high - low) / 2, np.linspace(-1, 1, 129)
        for _ in range(5):
            u = centre[:, None] + half[:, None] * grid
            centre, half = u[np.arange(len(u)), (signs[:, None] * self._compute_h(u)).argmax(axis=1)], half / 64
        return centre

    def _iter_segment_sets(
        self,
        lows: FloatArray,
        highs: FloatArray,
        chosen: tuple[int, ...] = (),
        low: float = -np.inf,
        high: float = np.inf,
    ) -> Iterator[tuple[tuple[int, ...], float, float]]:
        """Yield each set of segments that the platforms can occupy, with the range of h that is common to them."""
        for segment in range(chosen[-1] + 1 if chosen else 0, len(lows) if len(chosen) < self.platforms else 0):
            shared = max(low, lows[segment]), min(high, highs[segment])
            if shared[0] < shared[1]:
                yield (*chosen, segment), *shared
                yield from self._iter_segment_sets(lows, highs, (*chosen, segment), *shared)

    def _list_stable_partitions(self, segments: tuple[int, ...]) -> FloatArray:
        """Return the partitions with one platform on each decreasing segment, since two there would diverge."""
        rising = np.array(segments) % 2 == 0
        others = _list_compositions(self.platforms - int((~rising).sum()), int(rising.sum()))
        sizes = np.ones((len(others), len(segments)))
        sizes[:, rising] = others
        return sizes


def _find_cluster_roots(curve: Curve, segments: Indices, sizes: FloatArray, nodes: FloatArray) -> FloatArray:
    """Return a row for each fixed point: the sizes of its clusters, and then their u."""
    heights = np.interp(np.arange(4 * len(nodes) - 3) / 4, np.arange(len(nodes)), nodes)
    table, work = np.empty((len(heights) + 1, len(segments), 4)), np.empty((MAX_STACK_DEPTH, 7))
    out = np.empty((4 * len(sizes) + 8, 1 + len(segments)))
    while (count := find_roots(curve, segments, sizes, heights, table, work, out)) > len(out):
        out = np.empty((count, 1 + len(segments)))
    out = out[:count][(np.diff(out[:count, 1:]) > _CLUSTER_TOLERANCE).all(axis=1)]
    return np.column_stack([sizes[out[:, 0].astype(int)], out[:, 1:]])


# `compute_residual`, `expand_levels` and `compute_jacobian_blocks` take the levels of clusters of platforms,
# as `Units` describes.


@internal_jit
def _evaluate_clusters(levels: FloatArray, constants: FloatArray) -> FloatArray:
    disable_loop_unrolling()
    clusters = np.empty((len(levels), 4))
    for j in range(len(levels)):
        u = UNIT * math.sinh(levels[j])
        clusters[j, U], clusters[j, OPINION] = u, math.tanh(u)
        clusters[j, PLUS], clusters[j, MINUS] = compute_side_rewards(constants, 0, clusters[j, OPINION], 1.0)
    return clusters


def compute_residual(levels: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with the scaled residual h − H(u) of each cluster, as the module docstring defines it."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    clusters, beta, share = _evaluate_clusters(levels, constants), s.parameters[INDEX.beta], s.shares[0]
    h = math.log(share / (1 - share)) / 2 - compute_log_partition_ratio(
        clusters, constants[-len(levels) :], beta, s.parameters[INDEX.silence] > 0
    )
    for j in range(len(levels)):
        out[j] = (h - clusters[j, U] + beta / 2 * (clusters[j, PLUS] - clusters[j, MINUS])) / (1 + beta)
        if share * (1 - share) == 0:
            out[j] = 2 * share - 1 - clusters[j, U] / SATURATED


def expand_levels(levels: FloatArray, constants: FloatArray, state: FloatArray) -> None:
    """Fill `state` with all Q-values. The open platforms are numbered in descending order of opinion."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    clusters, count, cluster, remaining = _evaluate_clusters(levels, constants), len(state) // 2, len(levels), 0.0
    for k in range(count):
        if s.open[k] and not remaining:
            cluster -= 1
            remaining = constants[cluster - len(levels)]
        remaining -= s.open[k]
        opinion = clusters[cluster, OPINION] if s.open[k] else 0.0
        state[k], state[count + k] = compute_side_rewards(constants, 0, opinion, 1.0)


@internal_jit
def _compute_slopes(cluster: FloatArray, direction: float, constants: FloatArray) -> tuple[float, float]:
    """Return the derivative in u of each side's reward, one-sided in the direction +1 or −1."""
    opinion = cluster[OPINION]
    other = min(max(opinion + direction * _DIFFERENCE_STEP, -1.0), 1.0)
    plus, minus = compute_side_rewards(constants, 0, other, 1.0)
    per_u = (1 - opinion**2) / (other - opinion) if other != opinion else 0.0
    return (plus - cluster[PLUS]) * per_u, (minus - cluster[MINUS]) * per_u


def compute_jacobian_blocks(levels: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with the blocks of the Jacobian that `Units` describes.

    A group's Q on a platform changes that platform's u by ±β/2, and through h every platform's by ∓β p/2.

    A cluster may lie on a kink of the reward. If k of its n platforms then move to one side and the rest to the other,
    the two slopes have the weights n − k and k. A single platform diverges most easily, so it determines stability.
    """
    disable_loop_unrolling()
    s = unpack_constants(constants)
    clusters, count, rows = _evaluate_clusters(levels, constants), len(levels), 2 * len(levels)
    sizes, beta, silence = constants[-count:], s.parameters[INDEX.beta], s.parameters[INDEX.silence] > 0
    splitting, log_p, unstable_splits = out[rows * rows :], out[-3 * count : -count], out[-count:]
    for i in range(rows):
        group = PLUS + i % 2
        log_p[i] = beta * clusters[i // 2, group] - compute_log_partition(clusters, group, sizes, beta, silence)
    for j in range(count):
        lower = _compute_slopes(clusters[j], -1.0, constants)
        upper = _compute_slopes(clusters[j], 1.0, constants)
        n = sizes[j]
        below, above = beta / 2 * (lower[0] - lower[1]) - 1, beta / 2 * (upper[0] - upper[1]) - 1  # −H′
        unstable_splits[j] = 0
        for k in range(1, int(n)):
            unstable_splits[j] += k * below + (n - k) * above > 0
        weight = 1 / n if below < above else 1 - 1 / n
        for i in range(2 * j, 2 * j + 2):
            low, high = lower[i % 2], upper[i % 2]
            for k in range(rows):
                sensitivity = beta / 2 * (1 - 2 * (k % 2))
                out[i * rows + k] = (
                    (low + high) / 2 * sensitivity * ((j == k // 2) - sizes[k // 2] * math.exp(log_p[k]))
                )
                if j == k // 2:
                    splitting[2 * i + k % 2] = (weight * low + (1 - weight) * high) * sensitivity - (i == k)
            out[i * rows + i] -= 1
    for i in range(rows):
        log_p[i] *= 1 - s.parameters[INDEX.learning_counterfactual]


def build_platform_units(setting: FieldConstants) -> Units:
    """Return the `Units` of the paper's two kinds, for rewards that depend only on a platform's opinion."""
    count, open_indices, parameters = len(setting.open), np.flatnonzero(setting.open), setting.parameters
    constants, n_plus = np.array(setting.pack()), float(setting.shares[0])
    search = FixedPointSearch(
        constants, len(open_indices), float(parameters[INDEX.beta]), n_plus, bool(parameters[INDEX.silence])
    )
    members = np.column_stack([open_indices, count + open_indices])
    return Units(
        members,
        2 * count,
        search,
        compute_residual,
        expand_levels,
        compute_jacobian_blocks,
        "opinion",
        odd_columns=("dq_plus", "dq_minus"),
    )
