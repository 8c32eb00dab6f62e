"""Start a cluster's pose, and refit it and its noise to a set of matches."""

from ..bayes.frames import frame_matches
from ..bayes.leverage import accumulate_bounded
from ..bayes.noise import HEAVIEST, make_plain
from ..bayes.relinearised import first_pose
from ..bayes.smooth import learn_smooth
from ..bayes.update import accumulate, advance, solve
from ..kernels.algebra import copy_rows, exp, log
from ..kernels.blocks import load_members
from ..kernels.constants import COLLAPSED_ISOTROPY, FARTHEST_INLIER, ROUNDS, SETTLED
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Array, Cluster
from ..models.contract import call_chart, call_reframe, call_restart
from .score import set_variance
from .skirt import clear_cloud
from .state import Stage, empty, setup_of

COLLAPSED = -1.0


@kernel
def reset(stage: Stage, cluster: Cluster, class_index: int) -> None:
    """An empty cluster in the call's own frames, whose pose and variance are yet to be set."""
    empty(cluster)
    clear_cloud(cluster.skirt)
    cluster.class_index, cluster.tested_at, cluster.compared_at = class_index, 0, 0
    cluster.hand, cluster.changed, cluster.miss_prior = 1.0, True, 0.0
    for side in range(2):
        for axis in range(4):
            cluster.frames[side, axis] = axis == 3
    make_plain(cluster.noise)
    cluster.noise.log_volume, cluster.see_through, cluster.bounded = 0.0, False, False
    cluster.noise.tail, cluster.noise.src_share, cluster.noise.zoom = HEAVIEST, setup_of(stage, cluster).src_share, 1.0


@kernel
def take_fit(cluster: Cluster, trial: Cluster) -> None:
    """Give the cluster another's class, pose and noise."""
    copy_rows(trial.pose, cluster.pose)
    copy_rows(trial.frames, cluster.frames)
    cluster.class_index, cluster.hand, cluster.noise, cluster.changed = trial.class_index, trial.hand, trial.noise, True


@kernel
def _frame(stage: Stage, cluster: Cluster, members: Array) -> float:
    """Give the fit the members' frames, and return their zoom."""
    return frame_matches(setup_of(stage, cluster), stage.fit, stage.points, members, 1 + 2 * len(members) // BLOCK)


@kernel
def _take_frames(cluster: Cluster, frames: Array, zoom: float) -> None:
    """The pose is not carried along."""
    cluster.noise.variance *= (cluster.frames[1, 3] / frames[1, 3]) ** 2
    cluster.noise.zoom = zoom
    copy_rows(frames, cluster.frames)


@kernel
def enter(stage: Stage, cluster: Cluster, members: Array) -> None:
    """Put the cluster's pose in the fit, in its members' frames.

    Smooth terms are tied to the present frames, which are kept for as long as the members fill half of their width.
    """
    setup, fit, noise = setup_of(stage, cluster), stage.fit, cluster.noise
    zoom = _frame(stage, cluster, members)
    if (noise.bent or noise.uneven) and 2 * zoom * fit.frames[1, 3] < noise.zoom * cluster.frames[1, 3]:
        make_plain(noise)
    if noise.bent or noise.uneven:
        copy_rows(cluster.frames, fit.frames)
    else:
        call_reframe(setup.reframe, cluster.pose, cluster.frames, False, fit.pose)
        _take_frames(cluster, fit.frames, zoom)
        call_reframe(setup.reframe, fit.pose, fit.frames, True, cluster.pose)
    copy_rows(cluster.pose, fit.pose)
    fit.hand = cluster.hand


@kernel
def restart(stage: Stage, cluster: Cluster, members: Array, address: int) -> None:
    """Replace the cluster's pose by the one that the class's `start` or `twin` kernel makes of it and these matches."""
    fit = stage.fit
    make_plain(cluster.noise)
    enter(stage, cluster, members)
    load_members(fit.block, stage.points, fit.frames, members, 0, -(-len(members) // BLOCK))
    call_restart(address, setup_of(stage, cluster), fit)
    copy_rows(fit.pose, cluster.pose)


@kernel
def start_afresh(stage: Stage, cluster: Cluster, members: Array) -> None:
    """Replace the cluster's pose by the class's first guess for these matches."""
    make_plain(cluster.noise)
    _take_frames(cluster, stage.fit.frames, _frame(stage, cluster, members))
    first_pose(setup_of(stage, cluster), stage.fit, stage.points, members)
    copy_rows(stage.fit.pose, cluster.pose)
    cluster.hand = stage.fit.hand


@kernel
def refit(stage: Stage, cluster: Cluster, members: Array, stride: int, inertia: float) -> float:
    """One reweighted Wiener update of the cluster's pose and noise; the old scale counts as `inertia` residuals.

    Returns about how many nats the fit still moved, or COLLAPSED if the pose has, or has a forbidden mirror.
    """
    setup, fit, noise = setup_of(stage, cluster), stage.fit, cluster.noise
    enter(stage, cluster, members)
    call_chart(setup.chart, setup, fit)
    variance, cost, inertia = noise.variance, noise.smooth_cost, inertia + 1e-3
    if cluster.bounded:
        used = accumulate_bounded(setup, fit, noise, stage.points, members)
    else:
        used = accumulate(setup, fit, noise, stage.points, members, stride)
    spare = max(used * setup.constraints - setup.freedom - noise.misfit_parameters, 0)
    # The prior counts by the noise that the matches show, so it leaves exact data exact.
    shown = (
        variance
        if setup.known_variance
        else min(variance, (fit.squares + inertia * variance) / (spare + inertia) + 1e-30)
    )
    fall = solve(fit, setup.freedom, shown, used / len(members))
    advance(fit, setup.freedom, 1.0, fit.pose)
    isotropy = call_chart(setup.chart, setup, fit)
    copy_rows(fit.pose, cluster.pose)
    cluster.hand = -1.0 if isotropy < 0 else 1.0
    if not ((abs(isotropy) if setup.reflection else isotropy) > COLLAPSED_ISOTROPY and fall >= 0):
        return COLLAPSED
    squares = fit.squares if noise.bent else max(fit.squares - fall, 1e-4 * fit.squares)
    learnt = (squares + inertia * variance) / (spare + inertia)
    if noise.bent and fall > 2 * SETTLED * setup.freedom * variance:
        # The misfit must first follow the pose, or its lag would pass for uneven noise.
        learn_smooth(setup, fit, noise, stage.points, members, False)
    if noise.smooth:
        learnt *= learn_smooth(setup, fit, noise, stage.points, members, True)
    noise.log_volume = fit.log_volumes / used
    set_variance(setup, cluster, learnt, stage.points.shape[1])
    if not noise.zoom**2 > 2 * noise.variance * exp(max(noise.log_volume / setup.constraints, 0.0)):
        return COLLAPSED
    return (
        fall / (2 * max(shown, 1e-24)) + spare * log(noise.variance / variance) ** 2 / 4 + abs(noise.smooth_cost - cost)
    )


@kernel
def converge(stage: Stage, cluster: Cluster, members: Array, stride: int, rounds: int) -> bool:
    """Refit until the pose stops moving. False if it collapses."""
    for _ in range(rounds):
        moved = refit(stage, cluster, members, stride, 0.0)
        if moved < SETTLED * setup_of(stage, cluster).freedom:
            return moved != COLLAPSED
    return True


@kernel
def stride_for(members: Array) -> int:
    """Two blocks of matches are enough to bring a pose near its minimum."""
    return 1 + len(members) // (2 * BLOCK)


@kernel
def refit_plainly(stage: Stage, cluster: Cluster, members: Array) -> bool:
    """With a heavy tail and no smooth terms. False if the pose collapses."""
    make_plain(cluster.noise)
    cluster.noise.tail, cluster.changed = HEAVIEST, True
    return converge(stage, cluster, members, stride_for(members), 2 * ROUNDS)


@kernel
def refit_loosely(stage: Stage, cluster: Cluster, members: Array) -> None:
    """The same from a noise so wide that all these matches count."""
    cluster.noise.variance *= FARTHEST_INLIER**2
    refit_plainly(stage, cluster, members)
