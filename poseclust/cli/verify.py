"""``poseclust verify``: the two-view geometries of a COLMAP database."""

import math
import sys
from collections import Counter
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..extras import require
from . import options
from .journal import Journal
from .outputs import Outputs
from .running import Status
from .terminal import counted, examples, say

if TYPE_CHECKING:
    from ..io.verification.job import Job, Record

EXAMPLES = examples("poseclust verify database.db --output verified.db", "poseclust verify database.db --overwrite")


def verify(
    database: Annotated[
        str, Argument(metavar="DATABASE", help="A COLMAP database with raw matches.", show_default=False)
    ],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write a copy with the new geometries.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the geometries in DATABASE itself.")] = False,
    threshold: Annotated[
        float, Option(metavar="PIXELS", help="No inlier lies farther than this from its epipolar line.")
    ] = 4.0,
    min_inliers: Annotated[int, Option(metavar="N", min=1, help="Reject a pair with fewer inliers.")] = 15,
    seed: options.Seed = 0,
    workers: Annotated[
        int | None, Option("--workers", "-j", metavar="N", min=1, help="Threads; by default one a core.")
    ] = None,
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")] = None,
    restart: Annotated[
        bool, Option("--restart", help="Discard what an interrupted run left, and start again.")
    ] = False,
) -> Status:
    """Verify the matches of a COLMAP database, for its mapper.

    Every pair gets its configuration, inliers and matrices, and its relative pose if both focal lengths are known.
    The same command resumes an interrupted run.
    """
    from ..io.atomic import is_among
    from ..io.files import locate_matches
    from ..io.formats.colmap import ColmapDatabase
    from ..io.verification.job import Job, Record
    from ..io.verification.table import check_writable, draft_of, write_geometries
    from ..io.verification.views import Settings

    if not 0 < threshold < math.inf:
        raise ValueError(f"--threshold must be positive and finite; got {threshold}")
    if output == "-":
        raise ValueError("a database cannot go to standard output; give --output a file")
    if output is None and not overwrite:
        raise ValueError(f"give --output for a new database, or --overwrite to replace the geometries in {database}")
    source = ColmapDatabase(locate_matches(database, format="colmap"))
    output = database if output is None else output
    Outputs(output=output, overwrite=overwrite).check([database])
    journal = Journal(output)
    if is_among(database, [journal.path, draft_of(journal.target)]):
        raise ValueError(f"{database} has a name that is needed while {output} is written; choose another --output")
    check_writable(source, journal.target)
    if not (total := sum(1 for _ in source.pairs())):
        say(f"{database} holds no matches; run one of COLMAP's matchers first.")
        return Status.NOTHING

    with journal:
        if restart:
            journal.clear()
        try:
            counts = _verify_all(Job(source, Settings(threshold, min_inliers, seed)), journal, total, workers, dask)
            records = map(Record.of, journal.lines())
            write_geometries(source, journal.target, (each.geometry for each in records if each.geometry))
        except KeyboardInterrupt:
            say(f"The finished pairs are in {journal.path}. Run the same command to resume.")
            raise
        journal.clear()
    return _summary(counts, output)


def _verify_all(
    job: Job, journal: Journal, total: int, workers: int | None, scheduler: str | None
) -> Counter[int | None]:
    """Complete the journal. Count the pairs by configuration, and the bad ones under None."""
    from ..parallel import ordered_map, with_progress

    pairs = job.database.pairs()
    try:
        counts = Counter(map(_outcome, job.repeated(journal.lines(), pairs)))
    except ValueError as error:
        raise ValueError(f"cannot resume from {journal.path}: {error}. Pass --restart to discard it") from None
    if counts:
        say(f"Resuming after {counts.total():,} of {counted(total, 'pair')}.")
    with ExitStack() as stack:
        client = stack.enter_context(require("distributed", "dask").Client(scheduler)) if scheduler else None
        records = stack.enter_context(closing(ordered_map(job.run, pairs, workers, client)))
        if sys.stderr.isatty():
            records = stack.enter_context(closing(with_progress(records, total, counts.total())))
        for record in records:
            journal.append(record.line())
            counts[_outcome(record)] += 1
    return counts


def _outcome(record: Record) -> int | None:
    """The pair's configuration. A bad pair has none, and is reported."""
    if record.geometry is None:
        say(f"Error: {record.error}")
        return None
    return record.geometry.config


def _summary(counts: Counter[int | None], output: str) -> Status:
    from ..io.verification.table import Configuration

    bad = counts[None]
    verified = counts.total() - bad - counts[Configuration.DEGENERATE]
    kinds = [f"{counts[each]:,} {each.name.lower().replace('_', ' ')}" for each in Configuration if counts[each]]
    kinds += [f"{bad:,} with an error"] * bool(bad)
    say(f"Verified {verified:,} of {counted(counts.total(), 'pair')} into {output}: {', '.join(kinds)}.")
    return Status.BAD_INPUT if bad else Status.FOUND if verified else Status.NOTHING
