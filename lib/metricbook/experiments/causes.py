"""Why cells of the scorecard came out lower than published, as far as we know."""

import tomllib
from dataclasses import dataclass

import pandas as pd

from metricbook.paths import DATA


@dataclass(frozen=True)
class Cause:
    """One entry of ``data/causes.toml``, which describes the fields."""

    name: str
    tables: list[str]
    columns: list[str]
    status: str
    text: str
    see: str
    rows: list[str] | None = None

    def covers(self, card: pd.DataFrame) -> pd.Series:
        """Which rows of a scorecard it speaks for."""
        covered = card["table"].isin(self.tables) & card["column"].isin(self.columns)
        return covered & card["row"].isin(self.rows or card["row"]) & (card["verdict"] == "lower")


def causes() -> list[Cause]:
    """Every stated cause."""
    entries = tomllib.loads((DATA / "causes.toml").read_text(encoding="utf-8"))["cause"]
    return [Cause(**entry | {"text": " ".join(entry["text"].split())}) for entry in entries]


def with_causes(card: pd.DataFrame) -> pd.DataFrame:
    """The scorecard, with its cause added to the note of each lower cell."""
    notes = card["note"]
    for cause in causes():
        explained = (notes + f" Cause {cause.status}: {cause.text}").str.strip()
        notes = notes.mask(cause.covers(card), explained)
    return card.assign(note=notes)
