"""The state of agents with individual Q-values, stored in SIMD blocks of `WIDTH`.

A group of agents with equal rewards occupies separate blocks. Its last block is padded with agents who are always
silent. Silence has the index after the last platform.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int32
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.memory import allocate_aligned_zeros
from ....compute.rng import VectorStream
from ....compute.simd import WIDTH, Pointer, get_pointer
from .. import MAX_PLATFORMS
from .lookup import TABLE_SIZE

Float32Array = NDArray[np.float32]
Counts = NDArray[np.int64]
Offsets = Float32Array | None  # (blocks, WIDTH): each agent's μ minus its side's. None omits that code from the kernel.
COUNT_BITS = 5  # bits per packed count of speakers
TILE = 2**COUNT_BITS - 1  # maximum number of blocks per tile
PLATFORM_INDICES = np.arange(MAX_PLATFORMS, dtype=int32)  # loading a vector of k is cheaper than broadcasting it
GROUP, MEMBERS = range(2)  # rows of `Agents.blocks`
# Indices into `Agents.status`: a bound on |Q|; the β of the weights, or NaN; a deferred update's α, or NaN.
Q_BOUND, WEIGHT_BETA, DEFERRED_ALPHA = range(3)


class Agents(NamedTuple):
    """The agents' state and the kernel's work buffers."""

    q: Float32Array  # (blocks, platforms, WIDTH)
    weight: Float32Array  # the same shape: eq. 1's numerators; that of the last choice is stale
    chosen_q: Float32Array  # (blocks, WIDTH): the Q of the last chosen platform
    choice: NDArray[np.int32]  # (blocks, WIDTH)
    blocks: NDArray[np.int32]  # (2, blocks): the group, and its remaining members, capped at 2 WIDTH
    stream: VectorStream
    draws: Float32Array  # (TILE, WIDTH), scratch
    lane_counts: NDArray[np.int32]  # (platforms, WIDTH), scratch
    speakers: Counts  # (groups, platforms), in the last step
    rewards: Float32Array  # a row of platforms for each group's reward, each side's slope in μ, and α if not chosen
    status: FloatArray


def allocate_agents(blocks: int, groups: int, platforms: int, stream: VectorStream) -> Agents:
    """Allocate the arrays for `blocks` blocks in `groups` groups. `assign_blocks` initialises them."""
    buffer = allocate_aligned_zeros((blocks * (2 * platforms + 2) + TILE, WIDTH), float32)
    q, weight = buffer[: 2 * blocks * platforms].reshape(2, blocks, platforms, WIDTH)
    chosen_q, choice = buffer[2 * blocks * platforms : -TILE].reshape(2, blocks, WIDTH)
    return Agents(
        q=q,
        weight=weight,
        chosen_q=chosen_q,
        choice=choice.view(int32),
        blocks=np.zeros((2, blocks), int32),
        stream=stream,
        draws=buffer[-TILE:],
        lane_counts=allocate_aligned_zeros((platforms, WIDTH), int32),
        speakers=np.zeros((groups, platforms), np.int64),
        rewards=np.zeros((groups + 3 + TABLE_SIZE, platforms), float32),  # padded for `look_up_lanes`
        status=np.empty(3),
    )


@inline_jit
def get_unchosen_rates(agents: Agents) -> Pointer:
    """Return the row of `Agents.rewards` with each platform's learning rate for agents who did not choose it."""
    return get_pointer(agents.rewards[len(agents.speakers) + 2])


@noalloc_kernel
def assign_blocks(agents: Agents, sizes: Counts) -> int:
    """Assign separate blocks to groups with the given `sizes`, and return the number of blocks used."""
    block = 0
    for group in range(len(sizes)):
        for first in range(0, sizes[group], WIDTH):
            agents.blocks[GROUP, block], agents.blocks[MEMBERS, block] = group, min(sizes[group] - first, 2 * WIDTH)
            block += 1
    agents.status[Q_BOUND], agents.status[WEIGHT_BETA], agents.status[DEFERRED_ALPHA] = 1.0, np.nan, np.nan
    return block


@inline_jit
def count_blocks(size: int) -> int:
    """Return the number of blocks that `size` agents occupy."""
    return (size + WIDTH - 1) // WIDTH


@inline_jit
def compute_q_index(agent: int, k: int, platforms: int) -> int:
    """Return the flat index of `agent` and platform `k` in an array with the shape of `Agents.q`."""
    return (agent & -WIDTH) * platforms + k * WIDTH + (agent & WIDTH - 1)


@noalloc_kernel
def fill_mean_q(agents: Agents, first: Counts, sizes: Counts, means: FloatArray) -> None:
    """Fill `means` (kinds, platforms) with the mean Q of the `sizes[kind]` agents from index `first[kind]`."""
    for kind in range(len(sizes)):
        for k in range(means.shape[1]):
            means[kind, k] = 0.0
        for agent_index in range(first[kind], first[kind] + sizes[kind]):
            for k in range(means.shape[1]):
                means[kind, k] += agents.q[agent_index // WIDTH, k, agent_index % WIDTH]
        for k in range(means.shape[1]):
            means[kind, k] /= sizes[kind]
