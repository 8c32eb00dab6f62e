"""The labels and the clusters, and how a label changes.

A label is k for an inlier of cluster k, -k for a near miss of it, and 0 for a match that no pose accounts for.
"""

from typing import Annotated, NamedTuple

from ..field.graph import Nearby
from ..kernels.jit import inlined, kernel
from ..kernels.records import Array, Cluster, Fit, Record, Setup

OUTLIER = 0
ISOLATED, COHERENT, UNVISITED = range(3)  # how the field left a match
GROUPS = 3


class Tally(Record):
    slots: int  # of `clusters` that have been used; slot 0 never is
    active: int  # only the first so many matches have labels yet
    borders: int  # uncut edges between the inliers of two different clusters
    matches: Annotated[Array, (GROUPS,), int]  # by how the field left them
    inliers: Annotated[Array, (GROUPS,), int]
    misses: int
    inlier_priors: Annotated[Array, (GROUPS,)]  # log odds against an outlier, as held during a relabelling
    coherence: float
    splitting: bool  # clusters cost half, while splits are on trial
    energy: float  # when last saved
    pair_energy: float  # that term of it
    moves: int  # rows of `history`


class Labelling(NamedTuple):
    """The first four have a row for the present state, and one for the state to return to if a move fails."""

    tallies: Array
    labels: Array  # (2, matches)
    gains: Array  # (2, matches): the log of each match's density under its label over the background's
    clusters: Array  # (2, slots)
    groups: Array  # how the field left each match
    history: Array  # E by term after each accepted move


class Scratch(NamedTuple):
    """Working arrays with a place for each match. The first six describe the matches near one pose."""

    near: Array
    squares: Array  # in sigmas
    rarities: Array  # of the background, where the pose's noise is the unit
    gains: Array  # as inliers
    miss_gains: Array
    cloud_squares: Array  # in the sigmas of the near misses' cloud
    members: Array
    others: Array
    promise: Array  # of each site as a seed
    piece: Array  # sites that strong bonds join
    piece_sizes: Array  # of the piece that each site lies in
    seen: Array  # the tightest grade of bond at which its piece has been listed
    prospects: Array  # two records, and no place for each match: see `outreach`


class Stage(NamedTuple):
    """Everything that a cluster move works on. Arrays by match are cut to the active ones."""

    setups: Array  # the class that is searched, then any that a cluster may be narrowed to
    fit: Fit
    points: Array
    scratch: Scratch
    starts: Array
    adjacent: Array
    bonds: Array
    strengths: Array
    nearby: Nearby  # for each match, those nearest in src
    tally: Tally
    labels: Array
    gains: Array
    groups: Array
    clusters: Array
    state: Labelling  # those five, and the saved state


@inlined
def setup_of(stage: Stage, cluster: Cluster) -> Setup:
    return stage.setups[cluster.class_index]


@kernel
def variance_of(cluster: Cluster) -> float:
    """Of its noise, in the call's units."""
    return cluster.noise.variance * cluster.frames[1, 3] ** 2


@kernel
def outliers(tally: Tally) -> int:
    """Near misses included."""
    return tally.active - tally.inliers[ISOLATED] - tally.inliers[COHERENT] - tally.inliers[UNVISITED]


@kernel
def fewest_wanted(stage: Stage, lazy: bool) -> float:
    """The fewest matches of a pose that is still of interest. A tighter one may beat the largest with half as many."""
    wanted = 0.0
    for label in range(1, stage.tally.slots if lazy else 0):
        wanted = max(wanted, stage.clusters[label].count / 2)
    return wanted


@inlined
def new_borders(stage: Stage, match: int, label: int) -> int:
    """How many more uncut edges would join two different clusters if `match` took `label`."""
    starts, labels = stage.starts, stage.labels
    if match >= len(starts) - 2:  # not a site
        return 0
    old, change = labels[match], 0
    for edge in range(starts[match], starts[match + 1]):
        other = labels[stage.adjacent[edge]] * (stage.bonds[edge] > 0)
        change += (other > 0) * (int((label > 0) & (other != label)) - int((old > 0) & (other != old)))
    return change


@inlined
def count_in(tally: Tally, clusters: Array, group: int, label: int, change: int) -> None:
    if label > 0:
        clusters[label].count += change
        clusters[label].counts[group] += change
        tally.inliers[group] += change
    elif label < 0:
        clusters[-label].misses += change
        tally.misses += change


@inlined
def relabel(stage: Stage, match: int, label: int, gain: float) -> None:
    old, tally = stage.labels[match], stage.tally
    if old != label:
        if tally.slots > 2 and max(old, label) > 0:
            tally.borders += new_borders(stage, match, label)
        count_in(tally, stage.clusters, stage.groups[match], old, -1)
        count_in(tally, stage.clusters, stage.groups[match], label, 1)
        stage.labels[match] = label
    stage.gains[match] = gain


@kernel
def with_labels(labels: Array, least: int, most: int, out: Array) -> int:
    """List the matches whose labels lie in a range, and return their number."""
    count = 0
    for match in range(len(labels)):
        out[count] = match
        count += (labels[match] >= least) & (labels[match] <= most)
    return count


@kernel
def list_members(stage: Stage, label: int) -> int:
    """Put a cluster's inliers in `scratch.members`, and return their number."""
    return with_labels(stage.labels, label, label, stage.scratch.members)


@kernel
def thinned(matches: Array, most: int, out: Array) -> int:
    """List up to `most` of the matches, evenly spaced, and return their number."""
    count = min(len(matches), most)
    for index in range(count):
        out[index] = matches[index * len(matches) // count]
    return count


@kernel
def best_of(matches: Array, merits: Array, most: int) -> int:
    """Bring to the front up to `most` of the matches, in order of merit, and return their number."""
    for index in range(len(matches)):
        match, place = matches[index], min(index, most)
        while place and merits[matches[place - 1]] < merits[match]:
            matches[place] = matches[place - 1]
            place -= 1
        matches[place] = match
    return min(len(matches), most)


@kernel
def with_coherent(stage: Stage, least: int, most: int, out: Array) -> int:
    """List the coherent sites whose labels lie in a range, and return their number."""
    count = 0
    for site in range(len(stage.strengths)):
        out[count] = site
        count += (least <= stage.labels[site] <= most) & (stage.groups[site] == COHERENT)
    return count


@kernel
def hand_over(stage: Stage, label: int, heir: int) -> None:
    """Give `heir` the inliers and near misses of `label`. Their gains are left to the next claim."""
    for match in range(len(stage.labels)):
        if abs(stage.labels[match]) == label:
            relabel(stage, match, heir if stage.labels[match] > 0 else -abs(heir), 0.0)


@kernel
def empty(cluster: Cluster) -> None:
    cluster.count = cluster.misses = 0
    for group in range(GROUPS):
        cluster.counts[group] = 0


@kernel
def free_slot(stage: Stage) -> int:
    """0 if there is none. The last slot is scratch."""
    label = 1
    while label < stage.tally.slots and stage.clusters[label].count:
        label += 1
    return label if label < len(stage.clusters) - 1 else 0


@kernel
def copy_state(state: Labelling, source: int, target: int) -> None:
    state.tallies[target] = state.tallies[source]
    tally: Tally = state.tallies[source]
    from_labels, to_labels = state.labels[source], state.labels[target]
    from_gains, to_gains = state.gains[source], state.gains[target]
    for match in range(tally.active):
        to_labels[match], to_gains[match] = from_labels[match], from_gains[match]
    for label in range(1, tally.slots):
        state.clusters[target, label] = state.clusters[source, label]


@kernel
def undo(stage: Stage) -> None:
    """Return to the saved state."""
    copy_state(stage.state, 1, 0)
