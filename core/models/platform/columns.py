"""The columns of `platform` and `platform-theory`. `kernels/market.py` and `observation.py` compute their values."""

from ...colours import Colour
from ...modelling.columns import SETTLED, STABLE, Category, Column
from ..shared import SHARE
from . import RANK_COUNT

SIGNED_LIMITS = (-1.0, 1.0)

REGIME = Column(
    "regime",
    "silenced if over half of either group is silent; else segregated if segregation_net ≥ 0.5; else mega if "
    "top_share ≥ (1 + 1/M)/2, where M counts the open platforms; else diverse",
    categories=(
        Category("segregated", "Echo chambers: each opinion keeps to itself", Colour.ORANGE, "echo chambers"),
        Category("mega", "Mega-platform: both opinions meet in one place", Colour.BLUE, "mega-platform"),
        Category("diverse", "Diverse: not fully split, not all in one place", Colour.GREEN),
        Category("silenced", "Silenced: most of one side has stopped speaking", Colour.GREY),
    ),
    ours=True,
)

RANKED_COLUMNS = tuple(
    Column(
        f"{name}_top{rank}",
        f"{description} the platform that ranks {rank} in activity",
        limits=limits,
        only="scan",
        ours=True,
    )
    for name, description, limits in (
        ("activity", "Share of agents on", SHARE),
        ("opinion", "Mean opinion on", SIGNED_LIMITS),
    )
    for rank in range(1, RANK_COUNT + 1)
)

COLUMNS = (
    Column("activity_k", "Share of agents on platform k", label="{k}", limits=SHARE, per="platforms", only="series"),
    Column(
        "opinion_k", "Mean opinion on platform k", label="{k}", limits=SIGNED_LIMITS, per="platforms", only="series"
    ),
    Column("reward_k", "Mean reward on platform k", label="{k}", per="platforms", only="series"),
    Column("silent", "Share choosing silence", label="silent", colour=Colour.GREY, limits=SHARE),
    Column("silent_plus", "Share of those holding +1 who choose silence", label="silent +1", limits=SHARE, ours=True),
    Column(
        "silent_minus",
        "Share of those holding −1 who choose silence",
        label="silent −1",
        colour=Colour.ORANGE,
        limits=SHARE,
        ours=True,
    ),
    Column("plus_share", "Share that drew opinion +1", label="share of +1", limits=SHARE),
    Column(
        "segregation",
        "Dissimilarity index among speakers; 0 if a group has none",
        label="segregation",
        colour=Colour.ORANGE,
        limits=SHARE,
    ),
    Column(
        "segregation_net",
        "Segregation beyond what blind choice would give: 0 by chance alone, 1 when complete",
        label="net segregation",
        colour=Colour.ORANGE,
        ours=True,
    ),
    Column("top_share", "Share of speakers on the busiest platform", label="top share", limits=SHARE),
    Column("reward", "Mean reward of those who spoke", label="mean", colour=Colour.INK),
    Column(
        "dq_plus", "How far opinion +1 prefers platform 2 to 1: its mean Q(2) − Q(1), with two platforms", label="ΔQ⁺"
    ),
    Column(
        "dq_minus",
        "How far opinion −1 prefers platform 2 to 1: its mean Q(2) − Q(1), with two platforms",
        label="ΔQ⁻",
        colour=Colour.ORANGE,
    ),
    *RANKED_COLUMNS,
    Column(
        "activity_k",
        "Share of agents on platform k, for k up to `track`",
        label="activity of {k}",
        limits=SHARE,
        per="track",
        only="scan",
        ours=True,
    ),
    Column(
        "opinion_k",
        "Mean opinion on platform k, for k up to `track`",
        label="opinion on {k}",
        limits=SIGNED_LIMITS,
        per="track",
        only="scan",
        ours=True,
    ),
    REGIME,
    SETTLED,
)

_BY_NAME = {column.name: column for column in COLUMNS if column.per != "track"}
THEORY_COLUMNS = (
    *(_BY_NAME[name] for name in ("dq_plus", "dq_minus", "segregation", "top_share", "silent", "reward", "regime")),
    *(_BY_NAME[name] for name in ("silent_plus", "silent_minus", "segregation_net")),
    Column("q_plus_k", "Q of platform k among +1", label="Q⁺({k})", per="platforms"),
    Column("q_minus_k", "Q of platform k among −1", label="Q⁻({k})", per="platforms"),
    *(_BY_NAME[name] for name in ("activity_k", "opinion_k", "reward_k")),
    *RANKED_COLUMNS,
    SETTLED,
    STABLE,
)
