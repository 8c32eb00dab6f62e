"""``poseclust find`` on many pairs."""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any

from ..extras import require
from ..io import atomic_write, write_inliers
from ..io.atomic import refuse_input
from ..io.inputs import Input, Unread
from ..io.source import pair_name
from ..parallel import ordered_map, with_progress
from .journal import Journal
from .outputs import Outputs
from .records import Job, Record
from .running import Status
from .terminal import counted, explain, printable, say

ROW = "{:>7} {:>9} {:>9}  {}"


def find_all(
    inputs: list[Input],
    model: str,
    settings: dict[str, Any],
    outputs: Outputs,
    *,
    workers: int | None,
    scheduler: str | None,
    restart: bool,
) -> Status:
    """Solve every pair of the inputs. A resumed run prints and returns what an unbroken one would."""
    job, report = Job(model, settings, outputs.field, outputs.as_json or bool(outputs.paths)), Report(outputs)
    pairs, total = _pairs(inputs), sum(1 for _ in _pairs(inputs))
    with ExitStack() as stack:
        write: Callable[[bytes], object] | None = None
        journal, done = None, 0
        if outputs.output is not None and _is_stream(outputs.output):
            write = stack.enter_context(atomic_write(outputs.output)).write
        elif outputs.output is not None:
            journal = Journal(outputs.output)
            refuse_input(journal.path, (path for each in inputs for path in each.paths))
            write = stack.enter_context(journal).append
            if restart:
                journal.clear()
            if done := _resume(journal, job, pairs):
                say(f"Resuming after {done:,} of {counted(total, 'pair')}.")
                for line in journal.lines():
                    report.add(Record.of(json.loads(line), line))
        client = scheduler and stack.enter_context(require("distributed", "dask").Client(scheduler))
        records = stack.enter_context(closing(ordered_map(job.run, pairs, workers, client or None)))
        # Lines that scroll by on the terminal show the progress themselves, and would tear a bar.
        if sys.stderr.isatty() and not (report.prints and sys.stdout.isatty()):
            records = stack.enter_context(closing(with_progress(records, total, done)))
        try:
            for record in records:
                if write:
                    write(record.line)
                report.add(record)
        except KeyboardInterrupt:
            if journal:
                say(f"The finished pairs are in {journal.path}. Run the same command to resume.")
            raise
        if journal:
            journal.finish()
    if outputs.inliers is not None:
        _write_inliers(inputs[0], report.posed, outputs.inliers, outputs.overwrite)
    return report.close()


def _pairs(inputs: list[Input]) -> Iterator[Unread]:
    return chain.from_iterable(each.pairs() for each in inputs)


def _is_stream(path: str) -> bool:
    """Whether it is a pipe or a device, which cannot resume."""
    return path == "-" or (os.path.exists(path) and not os.path.isfile(path))


def _resume(journal: Journal, job: Job, pairs: Iterator[Unread]) -> int:
    """Skip the pairs that the journal holds, and count them."""
    try:
        return sum(1 for _ in job.verified(journal.lines(), pairs))
    except ValueError as error:
        raise ValueError(
            f"cannot resume from {journal.path}: {error}. Pass --restart to discard it, or choose another --output"
        ) from None


def _write_inliers(file: Input, posed: list[Record], path: str, overwrite: bool) -> None:
    """Pairs without a pose keep their points: too few to confirm one is no sign that they are wrong."""
    if not posed:
        say(f"Did not write {path}: no pair has a pose.")
        return
    labelled = ((Unread(file.name, each.pair, file.opened).read(), json.loads(each.line)["labels"]) for each in posed)
    write_inliers(path, labelled, overwrite=overwrite)


class Report:
    """Prints each pair as it arrives, and sums them up."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs
        self.prints = outputs.as_json or outputs.output == "-" or (outputs.output is None and not outputs.take_stdout)
        self.counts: Counter[Status] = Counter()
        self.posed: list[Record] = []  # kept only for --inliers

    def add(self, record: Record) -> None:
        name = pair_name(record.file, record.pair)
        if self.outputs.as_json:
            sys.stdout.buffer.write(record.line)
        elif self.prints and self.outputs.output is None:
            if not self.counts:
                print(ROW.format("poses", "inliers", "matches", "input"))
            numbers = ["-"] * 3 if record.error else [record.poses, record.inliers, record.matches]
            print(ROW.format(*numbers, printable(name)))
        sys.stdout.flush()
        if record.error:
            say(f"Error: {'' if record.error.startswith(record.file) else f'{name}: '}{explain(record.error)}")
        elif record.poses and self.outputs.inliers is not None:
            self.posed.append(record)
        self.counts[Status.BAD_INPUT if record.error else Status.FOUND if record.poses else Status.NOTHING] += 1

    def close(self) -> Status:
        found, bad = self.counts[Status.FOUND], self.counts[Status.BAD_INPUT]
        errors = f"; {bad:,} had an error" if bad else ""
        say(f"Found poses in {found:,} of {counted(self.counts.total(), 'pair')}{errors}.")
        return Status.BAD_INPUT if bad else Status.FOUND if found else Status.NOTHING
