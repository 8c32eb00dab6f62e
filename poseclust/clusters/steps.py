"""The one entry to the cluster kernels. Its steps share most of their code, which is thus compiled once."""

from ..field.graph import Nearby
from ..field.sites import Sites
from ..kernels.jit import by_reference, entry
from ..kernels.records import Array
from .conclusion import Reading, conclude, sum_label_odds
from .moves import Task, move_clusters
from .state import Labelling, Scratch, Stage

MOVE, CONCLUDE, WEIGH_LABELS = range(3)


@entry
def take_step(
    step: int, setups: Array, fits: Array, points: Array, sites: Sites, nearby: Nearby, state: Labelling,
    scratch: Scratch, task: Task, reading: Reading,
) -> int:  # fmt: skip
    """Work on the present labels and the field `sites`. Returns the number of slots in use."""
    tally, labels, gains = state.tallies[0], state.labels[0][: task.active], state.gains[0][: task.active]
    graph = sites.starts, sites.adjacent, sites.bonds, sites.strengths, nearby
    present = tally, labels, gains, state.groups, state.clusters[0]
    stage = by_reference(Stage(setups, fits[0], points, scratch, *graph, *present, state))
    if step == MOVE:
        move_clusters(stage, by_reference(task))
    elif step == CONCLUDE:
        conclude(stage, reading.chosen, reading.limit, reading.posteriors)
    else:
        sum_label_odds(stage, reading.chosen, reading.limit, reading.odds)
    return stage.tally.slots
