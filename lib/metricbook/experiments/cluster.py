"""Running trials on a Dask cluster, whose workers need not share a disk with the client."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from metricbook.datasets.downloads import MissingDataError, dataset_files, supplied
from metricbook.errors import MetricbookError
from metricbook.experiments.experiment import Experiment, Row

Outcome = Row | MissingDataError | str
Attempt = Callable[[Experiment, Row], Outcome]
PATIENCE_SECONDS = 30
# Trials set thread limits and warning filters, which all of a process's threads share.
_ONE_AT_A_TIME = threading.Lock()


def cluster_outcomes(
    scheduler: str, attempt: Attempt, experiment: Experiment, grid: Sequence[Row]
) -> Iterator[Outcome]:
    """Each trial's outcome as it finishes. One that lacks a file is sent again with it."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        message = 'A scheduler needs the cluster extra: in a clone, pip install ".[cluster]".'
        raise MetricbookError(message) from error
    try:
        client = Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MetricbookError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError as error:
            raise MetricbookError(f"The scheduler at {scheduler} has no workers.") from error
        pending, finished = {}, as_completed(loop=client.loop)
        files: dict[str, Any] = {}

        def submit(settings: Row) -> None:
            future = client.submit(_work, attempt, experiment, settings, dict(files), pure=False)
            pending[future] = settings, set(files)
            finished.add(future)

        for settings in grid:
            submit(settings)
        for future in finished:
            settings, sent = pending.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = f"{experiment.describe(settings)}: {type(error).__name__}: {error}"
            if isinstance(outcome, MissingDataError) and outcome.name not in sent:
                if outcome.name not in files:
                    # As a task, and not scattered, a file outlives the worker that holds it.
                    for name, path in dataset_files(outcome.name).items():
                        files[name] = client.submit(bytes, path.read_bytes(), pure=False)
                if outcome.name in files:
                    submit(settings)
                    continue
            yield outcome


def _work(
    attempt: Attempt, experiment: Experiment, settings: Row, files: dict[str, Any]
) -> Outcome:
    with _ONE_AT_A_TIME, supplied(files):
        return attempt(experiment, settings)
