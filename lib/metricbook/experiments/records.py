"""Result records: one CSV for each experiment, one row for each finished trial."""

import csv
import hashlib
import json
import os
import platform
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from metricbook.errors import MetricbookError
from metricbook.experiments.experiment import Experiment, Row
from metricbook.paths import DATA, ROOT

COMMITTED = DATA / "results"
FORMAT = 1
PROVENANCE = ("seconds", "data_checksum", "commit", "versions", "format")


def record_path(experiment: Experiment, folder: Path = COMMITTED) -> Path:
    """Where an experiment's record is kept in ``folder``."""
    return folder / f"{experiment.name}.csv"


def read_record(experiment: Experiment, folder: Path = COMMITTED) -> pd.DataFrame:
    """The recorded trials; no rows if there is no record."""
    path = record_path(experiment, folder)
    if not path.exists():
        return pd.DataFrame(columns=[*experiment.grid[0], *PROVENANCE])
    text = {"commit": str, "data_checksum": str}
    try:
        record = pd.read_csv(path, dtype=text, encoding="utf-8")
    except ValueError as error:
        raise MetricbookError(f"{path} cannot be read as a record: {error}") from error
    if missing := [name for name in (*experiment.grid[0], *PROVENANCE) if name not in record]:
        raise MetricbookError(f"{path} is not a record of {experiment.name}: no {missing[0]!r}.")
    if (gaps := record.isna().any(axis=1)).any():
        raise MetricbookError(f"{path} has an empty field in line {gaps.argmax() + 2}.")
    if (record["format"] != FORMAT).any():
        raise MetricbookError(f"{path} is not in record format {FORMAT}; upgrade metricbook.")
    return record.map(lambda v: json.loads(v) if isinstance(v, str) and v[0] == "[" else v)


def save_trial(experiment: Experiment, row: Row, folder: Path) -> None:
    """Add or replace one row. The file is swapped whole, so a kill cannot leave half a line."""
    path = record_path(experiment, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        saved = read_record(experiment, folder).to_dict("records")
        if saved and set(saved[0]) != set(row):
            raise MetricbookError(f"{path} has other columns than this version writes; move it.")
        rows = {experiment.describe(each): each for each in [*saved, row]}
        order = {experiment.describe(each): i for i, each in enumerate(experiment.grid)}
        pending = path.with_suffix(".pending")
        with pending.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(row), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows[key] for key in sorted(rows, key=lambda k: order.get(k, -1)))
            file.flush()
            os.fsync(file.fileno())
        pending.replace(path)


def checksum(arrays: Iterable[Any]) -> str:
    """A digest of the data that a trial reads, the same on every platform."""
    digest = hashlib.sha256()
    for array in map(np.asarray, arrays):
        numeric = array.dtype.kind in "fiub"
        digest.update(array.astype("<f4").tobytes() if numeric else "\n".join(array).encode())
    return digest.hexdigest()[:12]


@cache
def code_provenance() -> Row:
    """The commit and the package versions that are running."""
    packages = ("metricbook", "numpy", "scipy", "scikit-learn", "pot", "colour-science")
    versions = [f"python={platform.python_version()}", *(f"{p}={version(p)}" for p in packages)]
    return {"commit": current_commit("lib"), "versions": " ".join(versions), "format": FORMAT}


def current_commit(*paths: str) -> str:
    """The checkout's commit, with ``-modified`` if any of ``paths`` differs from it."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", ROOT, *arguments], text=True).strip()

    if not (ROOT / ".git").exists():
        return "unknown"
    try:
        modified = git("status", "--porcelain", *paths)
        return git("rev-parse", "--short=10", "HEAD") + ("-modified" if modified else "")
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
