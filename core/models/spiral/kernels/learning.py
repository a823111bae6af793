"""Learning whether to speak (§2.3) in batches of WIDTH updates, whose result equals that of sequential updates.

Each agent's probability of speaking is a fixed-point integer with its group's sign, so an encounter is one addition
and one shift. A batch sums its encounters speculatively, in vectors, from the current probabilities. Those of the
batch's own agents carry a marker offset that is detectable in a sum. A lane that read a marked value is recomputed in
order, with the same draws, unless the probabilities have changed too little to alter any draw's outcome. While one
batch waits for memory, the next two are drawn and prefetched.

`aliases` is the alias table of a weighted network, and `rewards` is the `build_reward_table` of a custom reward.
Otherwise they are None. Numba compiles each case separately.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32, uint32
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.exponential import select_max, select_min
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.memory import allocate_aligned_zeros
from ....compute.rng import draw_words, load_state, store_state
from ....compute.simd import (
    WIDTH,
    Pointer,
    Vector,
    broadcast_scalar,
    cast_to_signed,
    compute_high_product,
    convert_type,
    gather_elements,
    gather_indirect,
    gather_pairs,
    get_lane_indices,
    get_pointer,
    load_vector,
    prefetch_element,
    select_where,
    signed,
    store_vector,
)
from ....modelling.accumulator import TailAccumulator
from ...convergence import accumulate_row, find_next_sample_index, is_observed
from ...network.kernels.aliases import Aliases, draw_weighted_indices
from ...network.kernels.graph import FIELDS, Graph, prefetch_list
from .measures import store_group_means
from .update_rule import (
    CERTAIN,
    PROBABILITY_BITS,
    AgentState,
    Parameters,
    apply_ramp,
    call_custom_reward,
    compute_new_q,
    compute_sampled_reward,
    compute_signed_probability,
)

_CORE_CACHE_AGENTS, _SHARED_CACHE_AGENTS = 2**12, 2**16  # agents whose lists fit into each cache
_DRAW_SHIFT = 32 - PROBABILITY_BITS  # reduces a random word to the precision of a probability
_MARKED = 2046  # a marked agent adds this to a sum of opinions, which allows up to 1022 encounters
_MARK = _MARKED * CERTAIN
_PAUSED_BATCHES = 32  # run without speculation, after a batch in which most lanes were recomputed
# A batch's rows in Scratch.words. From _ENCOUNTERS on, each encounter has a row of pool indices and a row of draws.
_AGENT, _RECORD, _START, _DEGREE, _END, _OWN_DRAW, _ENCOUNTERS = range(0, 7 * WIDTH, WIDTH)
_DRAW, _ENCOUNTER = WIDTH, 2 * WIDTH
_OLD_P, _NEW_P, _HEARD, _SPOKE, _MARGIN, _MOVE, _NUMBERS = range(0, 7 * WIDTH, WIDTH)  # rows of Scratch.numbers


class Scratch(NamedTuple):
    """Work buffers. Every row has one lane for each update of a batch."""

    words: NDArray[np.uint32]  # of three batches
    numbers: NDArray[np.int32]
    q: NDArray[np.float64]


def allocate_scratch(encounters: int) -> Scratch:
    """Allocate the work buffers for that number of `encounters`."""
    size = 3 * (_ENCOUNTERS + encounters * _ENCOUNTER)
    buffer = allocate_aligned_zeros((size + _NUMBERS + 2 * WIDTH,), uint32)
    return Scratch(buffer[:size], buffer[size : -2 * WIDTH].view(int32), buffer[-2 * WIDTH :].view(float64))


@inline_jit
def _compute_abs(number: Vector) -> Vector:
    return select_max(number, 0 - number)


@inline_jit
def _choose_learners(graph: Graph, learners: AgentState, costs: FloatArray, words: Pointer, batch: int) -> None:
    word, state = draw_words(load_state(learners.stream))
    agents = compute_high_product(word, broadcast_scalar(uint32(len(graph.agents))))
    store_vector(words, batch + _AGENT, agents)
    store_vector(words, batch + _RECORD, agents * FIELDS)
    word, state = draw_words(state)
    store_vector(words, batch + _OWN_DRAW, word >> _DRAW_SHIFT)
    store_state(learners.stream, state)
    for lane in range(batch, batch + WIDTH * (len(graph.agents) > _SHARED_CACHE_AGENTS)):
        prefetch_element(graph.agents, words[_RECORD + lane])
        prefetch_element(learners.q, words[_AGENT + lane])
        prefetch_element(learners.signed_probability, words[_AGENT + lane])
        if len(costs):
            prefetch_element(get_pointer(costs), words[_AGENT + lane])


@inline_jit
def _find_lists(graph: Graph, aliases: Aliases | None, words: Pointer, batch: int) -> None:
    """Look up the learners' lists, and prefetch them if the network exceeds the cache."""
    starts, degrees = gather_pairs(graph.agents, load_vector(words, batch + _RECORD))
    store_vector(words, batch + _START, starts)
    store_vector(words, batch + _DEGREE, degrees)
    if len(graph.agents) > (_SHARED_CACHE_AGENTS if aliases is None else _CORE_CACHE_AGENTS):
        for lane in range(batch, batch + WIDTH):
            start, degree = signed(words[_START + lane]), signed(words[_DEGREE + lane])
            prefetch_list(get_pointer(graph.pool), start, degree)
            if aliases is not None:
                prefetch_list(get_pointer(aliases), start, degree)
            for index in range(start + 2 * WIDTH, start + min(degree, 12 * WIDTH), WIDTH):  # a hub's whole list
                prefetch_element(graph.pool, index)
                if aliases is not None:
                    prefetch_element(aliases, index)
    elif len(graph.agents) > _CORE_CACHE_AGENTS:
        store_vector(words, batch + _END, starts + degrees)
        for lane in range(WIDTH):
            prefetch_element(graph.pool, words[batch + _START + lane])
            prefetch_element(graph.pool, words[batch + _END + lane])


@inline_jit
def _resolve_weighted_encounters(aliases: Aliases, words: Pointer, batch: int, encounters: int) -> None:
    starts, degrees = load_vector(words, batch + _START), load_vector(words, batch + _DEGREE)
    for at in range(batch + _ENCOUNTERS, batch + _ENCOUNTERS + encounters * _ENCOUNTER, _ENCOUNTER):
        store_vector(words, at, draw_weighted_indices(get_pointer(aliases), starts, degrees, load_vector(words, at)))


@inline_jit
def _mark_learners(learners: AgentState, scratch: Scratch, batch: int) -> None:
    probabilities = get_pointer(learners.signed_probability)
    words, numbers = get_pointer(scratch.words), get_pointer(scratch.numbers)
    old = gather_elements(probabilities, load_vector(words, batch + _AGENT))
    store_vector(numbers, _OLD_P, old)
    store_vector(numbers, _NEW_P, old + _MARK)
    for lane in range(WIDTH):
        probabilities[words[batch + _AGENT + lane]] = numbers[_NEW_P + lane]


@inline_jit
def _decode_opinion(probability_plus_draw: Vector) -> Vector:
    """Return the speaker's group sign with its probability of speaking, and otherwise 0."""
    return probability_plus_draw >> PROBABILITY_BITS


@inline_jit
def _draw_and_sum_encounters(
    graph: Graph,
    aliases: Aliases | None,
    learners: AgentState,
    words: Pointer,
    batches: tuple[int, int, int],
    encounters: int,
    listens: bool,
) -> tuple[Any, tuple[Vector, Vector, Vector]]:
    """Draw the last batch's words, decode the upcoming batch's, and sum the current batch's encounters.

    Return the stream's next state, and three values for each lane: the sum of opinions, the number of speakers, and the
    smallest margin between a draw and its probability.
    """
    (current, upcoming, last), state = batches, load_state(learners.stream)
    starts, degrees = load_vector(words, upcoming + _START), load_vector(words, upcoming + _DEGREE)
    heard, spoke, margin = broadcast_scalar(int32(0)), broadcast_scalar(int32(0)), broadcast_scalar(int32(2**31 - 1))
    for at in range(_ENCOUNTERS, _ENCOUNTERS + encounters * _ENCOUNTER, _ENCOUNTER):
        word, state = draw_words(state)
        store_vector(words, last + at, word)
        if aliases is None:
            word = load_vector(words, upcoming + at)
            store_vector(words, upcoming + at, starts + compute_high_product(word, degrees))
            store_vector(words, upcoming + at + _DRAW, word * degrees >> _DRAW_SHIFT)  # the low half is uniform too
        else:
            word, state = draw_words(state)
            store_vector(words, last + at + _DRAW, word >> _DRAW_SHIFT)
        if listens:
            sums = gather_indirect(learners.signed_probability, graph.pool, load_vector(words, current + at))
            sums += cast_to_signed(load_vector(words, current + at + _DRAW))
            heard, spoke = heard + _decode_opinion(sums), spoke + (_decode_opinion(sums) & 1)
            margin = select_min(margin, _compute_abs(sums << _DRAW_SHIFT))
    return state, (heard, spoke, margin >> _DRAW_SHIFT)


@inline_jit
def _remove_marks(heard: Vector) -> Vector:
    """Return a sum of opinions without the nearest whole number of marker offsets."""
    return heard - _MARKED * convert_type(convert_type(heard, float32) * float32(1 / _MARKED) + float32(0.5), int32)


@inline_jit
def _speculate_batch(
    graph: Graph,
    learners: AgentState,
    scratch: Scratch,
    parameters: Parameters,
    rewards: FloatArray | None,
    batch: int,
    count: int,
    sums: tuple[Vector, Vector, Vector],
) -> None:
    """Compute each lane's update, assuming that no other lane conflicts with it."""
    words, numbers, (marked, spoke, margin) = get_pointer(scratch.words), get_pointer(scratch.numbers), sums
    old_q, old_p, heard = (
        gather_elements(learners.q, load_vector(words, batch + _AGENT)),
        load_vector(numbers, _OLD_P),
        _remove_marks(marked),
    )
    learns = (load_vector(words, batch + _DEGREE) > 0) & (get_lane_indices() < count)
    if parameters.only_speakers_learn:
        learns &= cast_to_signed(load_vector(words, batch + _OWN_DRAW)) < _compute_abs(old_p)
    store_vector(numbers, _HEARD, heard)
    if rewards is not None:  # the speaker count is otherwise unused
        store_vector(numbers, _SPOKE, spoke)
    store_vector(numbers, _MARGIN, select_where(marked == heard, 2 * CERTAIN, margin))
    agents = cast_to_signed(load_vector(words, batch + _AGENT))
    reward_values = compute_sampled_reward(graph, parameters, rewards, agents, heard, spoke)
    if rewards is not None:  # noqa: SIM102 (numba drops the branch only if its test stands alone)
        if len(parameters.costs):
            for lane in range(WIDTH):
                get_pointer(scratch.q)[lane] = call_custom_reward(
                    graph, parameters, words[batch + _AGENT + lane], numbers[_HEARD + lane], numbers[_SPOKE + lane]
                )
            reward_values = load_vector(scratch.q, 0)
    new_q = compute_new_q(parameters, old_q, reward_values)
    new_p = select_where(learns, compute_signed_probability(graph, learners, parameters, agents, new_q), old_p)
    store_vector(scratch.q, 0, select_where(learns, new_q, old_q))
    store_vector(numbers, _NEW_P, new_p)
    store_vector(numbers, _MOVE, _compute_abs(new_p - old_p))


@inline_jit
def _sum_lane_encounters(
    graph: Graph, learners: AgentState, words: Pointer, encounters: int, first: int
) -> tuple[int, int]:
    pool, probabilities, heard, spoke = get_pointer(graph.pool), get_pointer(learners.signed_probability), 0, 0
    for at in range(first, first + encounters * _ENCOUNTER, _ENCOUNTER):
        prefetch_element(words, at)  # keeps LLVM from gather instructions, which are slower here
        opinion = _decode_opinion(probabilities[pool[words[at]]] + signed(words[at + _DRAW]))
        heard, spoke = heard + opinion, spoke + (opinion & 1)
    return _remove_marks(heard) if heard > encounters else heard, spoke


@inline_jit
def _commit_batch(
    graph: Graph,
    learners: AgentState,
    scratch: Scratch,
    parameters: Parameters,
    rewards: FloatArray | None,
    batch: int,
    count: int,
) -> int:
    """Apply the updates in order, removing each agent's marker. Return the number of recomputed lanes."""
    q, probabilities = get_pointer(learners.q), get_pointer(learners.signed_probability)
    words, numbers = get_pointer(scratch.words), get_pointer(scratch.numbers)
    max_change, retry_count = signed(0), 0  # the largest change of a probability since speculation
    for lane in range(WIDTH):
        agent, is_valid = signed(words[batch + _AGENT + lane]), numbers[_MARGIN + lane] > max_change
        if probabilities[agent] > CERTAIN:
            if is_valid:
                q[agent], probabilities[agent] = get_pointer(scratch.q)[lane], numbers[_NEW_P + lane]
                max_change = select_max(max_change, numbers[_MOVE + lane])
                continue
            probabilities[agent] -= _MARK
        learns = lane < count and words[batch + _DEGREE + lane] > 0
        if parameters.only_speakers_learn:
            learns &= words[batch + _OWN_DRAW + lane] < abs(probabilities[agent])
        if learns:
            heard, spoke = signed(numbers[_HEARD + lane]), signed(numbers[_SPOKE + lane])
            if not is_valid:
                heard, spoke = _sum_lane_encounters(
                    graph, learners, words, parameters.encounters, batch + _ENCOUNTERS + lane
                )
                retry_count += 1
            reward_value = compute_sampled_reward(graph, parameters, rewards, agent, heard, spoke)
            if rewards is not None:  # noqa: SIM102 (as above)
                if len(parameters.costs):
                    reward_value = call_custom_reward(graph, parameters, agent, heard, spoke)
            q[agent] = compute_new_q(parameters, q[agent], reward_value)
            probabilities[agent] = compute_signed_probability(graph, learners, parameters, agent, q[agent])
            max_change = select_max(max_change, abs(probabilities[agent] - numbers[_OLD_P + lane]))
    return retry_count


@noalloc_kernel
def run_learning(
    graph: Graph,
    aliases: Aliases | None,
    learners: AgentState,
    scratch: Scratch,
    parameters: Parameters,
    rewards: FloatArray | None,
    ramp: FloatArray,
    start: int,
    steps: int,
    accumulator: TailAccumulator,
    row: FloatArray,
) -> None:
    """Run steps of learning.

    Parameters
    ----------
    graph, aliases, parameters, rewards
        The network and the parameter values. A ramp overwrites the arrays of `parameters`, and `rewards`.
    learners, scratch
        Updated in place.
    ramp : array of shape (steps, values), or empty
        For each step, `parameters.rates` followed by `parameters.custom_reward`.
    start, steps : int
        The simulation's current step, and the number of steps to run.
    accumulator : TailAccumulator
        Receives `row` at the steps that it selects.
    row : array of shape (columns,)
        A buffer for `store_group_means`.
    """
    sample_index, step, size, done = find_next_sample_index(accumulator, start), start, len(learners.q), 0
    words, length = get_pointer(scratch.words), _ENCOUNTERS + parameters.encounters * _ENCOUNTER
    current, upcoming, last = signed(0), length, 2 * length
    batches, paused = steps * -(-size // WIDTH), 0
    for batch in range(-2, batches):
        draws, listens = batch + 2 < batches, batch >= 0 and not paused
        if len(ramp) and batch >= 0 and not done:
            apply_ramp(graph, learners, parameters, rewards, ramp[step - start])
        if draws:
            _choose_learners(graph, learners, parameters.costs, words, last)
        if aliases is not None:  # noqa: SIM102 (numba drops the branch only if its test stands alone)
            if batch >= 0:
                _resolve_weighted_encounters(aliases, words, current, parameters.encounters)
        count = min(WIDTH, size - done)
        if listens:
            _mark_learners(learners, scratch, current)
        ring = current, upcoming, last
        state, sums = _draw_and_sum_encounters(graph, aliases, learners, words, ring, parameters.encounters, listens)
        if draws:  # otherwise the words are discarded, which is faster than a branch in the loop
            store_state(learners.stream, state)
        if listens:
            _speculate_batch(graph, learners, scratch, parameters, rewards, current, count, sums)
        else:
            store_vector(scratch.numbers, _MARGIN, broadcast_scalar(int32(0)))  # invalidates every lane
        _find_lists(graph, aliases, words, last)
        if batch >= 0:
            retry_count = _commit_batch(graph, learners, scratch, parameters, rewards, current, count)
            paused, done = paused - 1 if paused else _PAUSED_BATCHES * (2 * retry_count > count), done + count
        if done == size:
            step, done = step + 1, 0
            if is_observed(accumulator, step, sample_index):
                store_group_means(graph, learners, parameters, row)
                sample_index = accumulate_row(accumulator, step, sample_index, row)
        current, upcoming, last = upcoming, last, current
