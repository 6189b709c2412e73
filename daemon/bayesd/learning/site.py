"""Learning a site from raw records, and trying that on cases which it has not seen."""

import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bayesd.config import load_site
from bayesd.learning.arrays import Indexes
from bayesd.learning.design import Unlearnable, Wishes, design
from bayesd.learning.findings import findings_in
from bayesd.learning.folds import stratified_folds
from bayesd.learning.measurements import Measurements
from bayesd.learning.records import Records
from bayesd.learning.scores import Predictions, posterior
from bayesd.learning.site_files import MODEL_NAME, SiteFiles
from bayesd.shipped import CONFIG_NAME
from bayesd_engine import Floats, save


@dataclass(frozen=True)
class SiteLearner:
    """`records` and `data` are the same rows, as text and as numbers."""

    records: Records
    data: Measurements
    wishes: Wishes
    topic: str
    healthy: Collection[str]
    say: Callable[[str], None]

    def learn(self) -> tuple[SiteFiles, str]:
        """From all the cases. The text is the site's scenario."""
        files = self._learn(self.data, "learning")
        if not files.design.evidence:
            raise Unlearnable(f'no column tells enough about "{self.records.fault}" to be worth a link')
        corrected, _ = _diagnosed(files, self.records)
        return files, files.scenario(corrected, self.records.lines)

    def cross_validate(self, folds: int, seed: int) -> Predictions:
        """Each fold has a whole site of its own, learnt from the other folds."""
        fault, truths = self.data.fault, self.data.truths
        corrected, counted = np.empty((2, len(truths), len(fault.categories)))
        for number, (learnt, held) in enumerate(stratified_folds(truths, folds, seed), 1):
            files = self._learn(self.data.take(learnt), f"fold {number} of {folds}")
            corrected[held], counted[held] = _diagnosed(files, self.records.take(held))
        lines: Indexes = np.array(self.records.lines)
        return Predictions(
            fault.name, fault.categories, lines, truths, np.ones(len(truths)), corrected, counted
        )

    def _learn(self, data: Measurements, doing: str) -> SiteFiles:
        return SiteFiles(
            design(data, self.wishes, partial(self._report, doing)), data, self.topic, self.healthy
        )

    def _report(self, doing: str, share: float) -> None:
        self.say(f"{doing}: {share:.0%}")


def _diagnosed(files: SiteFiles, records: Records) -> tuple[Floats, Floats]:
    """With and without the correction. The site is written and loaded, so that its files are tried."""
    learnt, network, likelihoods = files.design, files.design.corrected, {}
    if learnt.evidence:
        with tempfile.TemporaryDirectory() as folder:
            save(network, Path(folder, MODEL_NAME))
            Path(folder, CONFIG_NAME).write_text(files.configuration(), "utf-8")
            [kind] = load_site(Path(folder, CONFIG_NAME)).kinds
        network, likelihoods = kind.plan.network, findings_in(records, kind).likelihoods
    corrected, counted = (
        posterior(n, learnt.fault, likelihoods, len(records)) for n in (network, learnt.counted)
    )
    return corrected, counted
