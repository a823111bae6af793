"""The kernel for many kinds of agent. Choice and learning are those of `individuals`; rewards use `population.py`.

A few large kinds each occupy separate blocks, and have one reward per platform. A survey's respondents would leave
such blocks nearly empty, so they share blocks, and each agent is a kind. `survey_rewards.py` then vectorises the
built-in reward. A custom reward is computed only for the agent's chosen platform, unless learning is counterfactual or
a platform's curation is negative.
"""

from ....array_types import FloatArray
from ....compute.jit import inline_jit, internal_jit, noalloc_kernel
from ....compute.simd import WIDTH, get_pointer, select_where, signed
from ....modelling.accumulator import TailAccumulator
from ...convergence import accumulate_row, find_next_sample_index, is_observed
from ..population import CURATED, SIZE, fill_approval_and_diversity
from ..rows import BLOCK, INDEX
from .agents import Q_BOUND, Agents, Offsets, compute_q_index, count_blocks, get_unchosen_rates
from .choice import choose_platforms
from .kind_table import FIRST_OPINION, SHARE, Entries, Kinds, Survey, compute_kind_mu, fill_kind_mu, fill_unchosen_rates
from .learning import apply_deferred_update
from .market import CURATION, REWARD_SUM, SPEAKERS, Market, compute_reward, fill_row, is_sample_step
from .polar_rewards import fill_polar_rewards
from .stop_checks import MarketMonitor, check_steps, has_stopped, is_check_due
from .survey_rewards import fill_survey_rewards

_COUNT, _WEIGHT, _APPROVAL, _DIVERSITY = range(4)  # rows of `Entries.values`


@inline_jit
def _count_entries(
    market: Market, agents: Agents, kinds: Kinds, entries: Entries, agent_rewards: Offsets, entries_per_kind: int
) -> None:
    """Fill the entries, and every platform's speakers, size and opinion."""
    platforms, choices, speakers = len(market.closed), get_pointer(agents.choice), get_pointer(market.speakers)
    count, weight = get_pointer(entries.values[_COUNT]), get_pointer(entries.values[_WEIGHT])
    mean_opinion = get_pointer(market.row[BLOCK.opinion_k * platforms :])
    for k in range(platforms):
        market.speakers[0, k] = market.speakers[1, k] = market.speakers[2, k] = mean_opinion[k] = 0
    for kind in range(len(kinds.side)):
        for entry_offset in range(entries_per_kind):
            entry, k = (
                kind * entries_per_kind + entry_offset,
                choices[kind] if entries_per_kind < platforms else entry_offset,
            )
            member_count = get_pointer(agents.speakers)[entry] if agent_rewards is None else int(choices[kind] == k)
            get_pointer(entries.platform)[entry], count[entry], weight[entry] = k, member_count, member_count
            if k < platforms:
                speakers[get_pointer(kinds.side)[kind] * platforms + k] += member_count
                mean_opinion[k] += member_count * get_pointer(kinds.traits)[4 * kind + FIRST_OPINION]
    for k in range(platforms):
        size = market.speakers[0, k] + market.speakers[1, k] + market.speakers[2, k]
        curation = market.modifiers[CURATION, k]
        mean_opinion[k], kinds.sums[SIZE, k], kinds.sums[CURATED, k] = mean_opinion[k] / size, size, max(curation, 0.0)
        for kind in range(len(kinds.side) if curation < 0 else 0):
            weight[kind * entries_per_kind + k] += curation * (
                count[kind * entries_per_kind + k] - size * kinds.traits[kind, SHARE]
            )


@inline_jit
def _compute_entry_rewards(
    market: Market,
    parameters: FloatArray,
    agents: Agents,
    kinds: Kinds,
    entries: Entries,
    agent_rewards: Offsets,
    entries_per_kind: int,
    is_sample: bool,
) -> None:
    """Compute the reward of every entry."""
    platforms, values, traits = len(market.closed), entries.values, get_pointer(kinds.traits)
    per_agent, max_reward = 1 / (market.sizes[0] + market.sizes[1] + market.sizes[2]), agents.status[Q_BOUND]
    opinions, reward_sums = (
        get_pointer(market.row[BLOCK.opinion_k * platforms :]),
        get_pointer(market.row[BLOCK.reward_k * platforms :]),
    )
    unchosen_rate = get_unchosen_rates(agents)
    fill_unchosen_rates(kinds, parameters, agents)
    for k in range(platforms):
        reward_sums[k] = 0
    for kind in range(len(kinds.side)):
        side, own_opinion = get_pointer(kinds.side)[kind], traits[4 * kind + FIRST_OPINION]
        mu = compute_kind_mu(kinds, parameters, kind)
        for entry_offset in range(entries_per_kind):
            entry = kind * entries_per_kind + entry_offset
            k, member_count = signed(get_pointer(entries.platform)[entry]), get_pointer(values[_COUNT])[entry]
            if k < platforms and (member_count or unchosen_rate[k]):
                approval, diversity = get_pointer(values[_APPROVAL])[entry], get_pointer(values[_DIVERSITY])[entry]
                activity = get_pointer(kinds.sums[SIZE])[k] * per_agent
                appeal = get_pointer(market.modifiers)[side * platforms + k]
                reward = compute_reward(
                    parameters,
                    k,
                    opinions[k],
                    own_opinion,
                    approval,
                    diversity,
                    mu,
                    activity,
                    opinions[k] * own_opinion < 0,
                    appeal,
                )
                reward_sums[k], max_reward = (
                    reward_sums[k] + member_count * reward,
                    select_where(abs(reward) > max_reward, abs(reward), max_reward),
                )
                if agent_rewards is None:
                    get_pointer(agents.rewards)[entry] = reward
                else:
                    get_pointer(agent_rewards)[compute_q_index(kind, k, platforms)] = reward
                if is_sample:
                    market.sample_sums[SPEAKERS, kind, k] += member_count
                    market.sample_sums[REWARD_SUM, kind, k] += member_count * reward
    agents.status[Q_BOUND] = max_reward


@inline_jit
def _fill_rewards(
    market: Market,
    parameters: FloatArray,
    agents: Agents,
    kinds: Kinds,
    entries: Entries,
    agent_rewards: Offsets,
    entries_per_kind: int,
    is_sample: bool,
) -> None:
    _count_entries(market, agents, kinds, entries, agent_rewards, entries_per_kind)
    approval, diversity = entries.values[_APPROVAL, : len(kinds.side) * entries_per_kind], entries.values[_DIVERSITY]
    fill_approval_and_diversity(
        entries.order,
        entries.position,
        entries.platform,
        entries.values[_WEIGHT],
        kinds.sums,
        entries.sweep_state,
        approval,
        diversity[: len(approval)],
    )
    _compute_entry_rewards(market, parameters, agents, kinds, entries, agent_rewards, entries_per_kind, is_sample)


@inline_jit
def _fill_entry_rewards(
    market: Market,
    parameters: FloatArray,
    agents: Agents,
    kinds: Kinds,
    entries: Entries,
    agent_rewards: Offsets,
    needs_row: bool,
    is_sample: bool,
) -> None:
    """Fill the rewards, with as few entries as the step needs."""
    platforms, is_polar = len(market.closed), entries.polar.loop_address != 0
    needs_all_platforms = agent_rewards is None or parameters[INDEX.learning_counterfactual] > 0
    for k in range(platforms):
        needs_all_platforms |= market.modifiers[CURATION, k] < 0
        is_polar &= market.modifiers[CURATION, k] == 0
    if agent_rewards is not None and is_polar:
        fill_polar_rewards(market, parameters, agents, entries.polar, agent_rewards, needs_row, is_sample)
    elif needs_all_platforms:
        _fill_rewards(market, parameters, agents, kinds, entries, agent_rewards, platforms, is_sample)
    else:  # a constant lets the compiler remove the inner loops
        _fill_rewards(market, parameters, agents, kinds, entries, agent_rewards, signed(1), is_sample)


@internal_jit
def _compute_mean_dq(market: Market, agents: Agents, kinds: Kinds, side: int) -> float:
    summed, first = 0.0, 0
    for group in range(len(kinds.sizes) if len(market.closed) == 2 else 0):
        for member in range(kinds.sizes[group]):
            if kinds.side[member if len(kinds.sizes) < len(kinds.side) else group] == side:
                block, lane = first + member // WIDTH, member % WIDTH
                summed += agents.q[block, 1, lane] - agents.q[block, 0, lane]
        first += count_blocks(kinds.sizes[group])
    return summed / market.sizes[side]


@noalloc_kernel
def advance_kinds(
    market: Market,
    table: FloatArray,
    agents: Agents,
    kinds: Kinds,
    entries: Entries | None,
    survey: Survey | None,
    agent_rewards: Offsets,
    start: int,
    steps: int,
    accumulator: TailAccumulator,
    monitor: MarketMonitor | None,
) -> None:
    """Run `steps` steps after step `start`, or until `monitor` stops. `table` has one row, or one per step.

    The array of rewards per agent has the shape of `agents.q` if kinds share blocks, and is None otherwise. Either
    `entries` or `survey` is None, so that only the other's code is compiled.
    """
    sample_index, platforms = find_next_sample_index(accumulator, start), len(market.closed)
    for step in range(start + 1, start + steps + 1):
        parameters = table[min(step - start, len(table)) - 1]
        choose_platforms(market, agents, None, agent_rewards, parameters, parameters, len(agents.q))
        needs_row = is_observed(accumulator, step, sample_index) or step == start + steps or is_check_due(monitor)
        is_sample = is_sample_step(accumulator, step, sample_index)
        if entries is not None:
            if agent_rewards is not None and step - start <= len(table):
                fill_kind_mu(kinds, parameters, entries.polar.mu)
            _fill_entry_rewards(market, parameters, agents, kinds, entries, agent_rewards, needs_row, is_sample)
        if survey is not None and agent_rewards is not None:
            if step - start <= len(table):
                fill_kind_mu(kinds, parameters, survey.mu)
            fill_survey_rewards(market, parameters, agents, kinds, survey, agent_rewards, needs_row, is_sample)
        if needs_row:
            if step == start + steps or platforms == 2:
                apply_deferred_update(agents, None, agent_rewards, parameters, len(agents.q))
            dq_plus = dq = 0.0
            for side in range(2):
                dq_plus, dq = dq, _compute_mean_dq(market, agents, kinds, side)
            fill_row(market, dq_plus, dq)
            sample_index = accumulate_row(accumulator, step, sample_index, market.row)
            check_steps(monitor, market, table, start, step)
            if has_stopped(monitor):
                apply_deferred_update(agents, None, agent_rewards, parameters, len(agents.q))
                break
