"""The report on held-out cases: for a person, as JSON, and row by row."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from bayesd.learning.scores import Predictions, Score, score
from bayesd.notation.text import aligned, as_cell, printable

SHOWN_THRESHOLDS = tuple(n / 10 for n in range(1, 10))


@dataclass(frozen=True)
class Report:
    fault: str
    folds: int | None  # None where the model was given
    score: Score
    uncorrected: Score | None

    @classmethod
    def of(cls, predictions: Predictions, folds: int | None) -> Report:
        before = None if predictions.uncorrected is None else score(predictions, predictions.uncorrected)
        return cls(predictions.fault, folds, score(predictions, predictions.probabilities), before)

    @property
    def title(self) -> str:
        how = f", each held out in one of {self.folds} folds" if self.folds else ""
        return printable(f"{self.fault}: {self.score.cases:,.0f} cases{how}")

    def as_json(self) -> str:
        uncorrected = self.uncorrected and asdict(self.uncorrected)
        content = {"fault": self.fault, "folds": self.folds, **asdict(self.score), "uncorrected": uncorrected}
        return json.dumps(content, indent=1) + "\n"

    def lines(self) -> Iterator[str]:
        states = self.score.states
        yield self.title
        if self.score.impossible:
            yield f"The model rules out the findings of {self.score.impossible:,.0f}, which count as wrong."
        yield from _table(None, self._headlines())
        commonest = max(state.cases for state in states.values()) / self.score.cases
        yield f"  Always naming the commonest state would be right {commonest:.1%} of the time."
        yield from _table(
            "Calibration of the likeliest state",
            [
                ("said", "came true", "cases"),
                *(
                    (f"{b.predicted:.0%}", f"{b.observed:.0%}", f"{b.cases:,.0f}")
                    for b in self.score.calibration
                ),
            ],
        )
        yield from _table(
            "What each state was taken for",
            [
                ("", *states),
                *((name, *(f"{n:,.0f}" for n in s.taken_for.values())) for name, s in states.items()),
            ],
        )
        yield from _table("Misses / false alarms, for each raise_at", self._thresholds())

    def _headlines(self) -> Iterator[Sequence[str]]:
        scores = [self.score, self.uncorrected] if self.uncorrected else [self.score]
        if self.uncorrected:
            yield "", "corrected", "uncorrected"
        yield "accuracy", *(f"{each.accuracy:.1%}" for each in scores)
        yield "Brier score", *(f"{each.brier:.3f}" for each in scores)
        yield "log loss", *(f"{each.log_loss:.3f}" for each in scores)
        yield "calibration error", *(f"{each.calibration_error:.3f}" for each in scores)
        yield "overconfidence", *(f"{each.overconfidence:+.3f}" for each in scores)

    def _thresholds(self) -> Iterator[Sequence[str]]:
        yield "", "cases", *map(str, SHOWN_THRESHOLDS)
        for name, state in self.score.states.items():
            shown = (each for each in state.thresholds if each.threshold in SHOWN_THRESHOLDS)
            yield (
                name,
                f"{state.cases:,.0f}",
                *(f"{each.misses:.0f}/{each.false_alarms:.0f}" for each in shown),
            )


def _table(title: str | None, rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from ("", title) if title else ("",)
    cells = list(rows)
    yield from (f"  {line}" for line in aligned(cells, right=range(1, len(cells[0]))))


def predictions_csv(predictions: Predictions) -> str:
    """A row that the model rules out has no probabilities."""
    states = [*predictions.states, ""]  # an unknown state's index is -1
    rows: list[Sequence[object]] = [("line", "actual", "likeliest", *(f"P({s})" for s in predictions.states))]
    for line, truth, chances in zip(
        predictions.lines, predictions.truths, predictions.probabilities, strict=True
    ):
        answer = [states[chances.argmax()], *chances.tolist()] if chances.any() else [""] * len(states)
        rows.append((line, states[truth], *answer))
    return as_csv(rows)


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    cells = ([as_cell(printable(str(cell))) for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()
