"""The findings of an asset's recent steps, with checkpoints from which a late sample is filtered again."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING

from bayesd.core.findings.finders import Finding
from bayesd.core.temporal.filtering import Findings, Past, filter_step
from bayesd.core.temporal.shadows import Shadow, advance_shadow, is_tracked

if TYPE_CHECKING:
    from bayesd.core.assets import Asset

MAX_RECORDS = 1500  # a day of one-minute steps
MAX_CHECKPOINT_BYTES = 2**20

_INDEX = attrgetter("index")


@dataclass(slots=True)
class StepRecord:
    index: int
    past: Past = None  # what the step begins with
    # By node index. None marks a reading that is counted in another step, as part of a window.
    findings: dict[int, Finding | None] = field(default_factory=dict)
    manual_findings: Findings | None = None  # those that ended in this step
    shadows: dict[str, Shadow] = field(default_factory=dict)  # by alarm name, as the step begins

    def merge_findings(self) -> Findings:
        return {**self.findings, **self.manual_findings} if self.manual_findings else self.findings


class StepLog:
    """`records` is in step order and ends with the present step. Steps with no findings are left out."""

    __slots__ = ("dirty_index", "records")

    def __init__(self) -> None:
        self.records = [StepRecord(0)]
        self.dirty_index = math.inf  # the checkpoints after this step are out of date

    def edit_record(self, step_index: int) -> StepRecord | None:
        """Return the record of a step for modification, or None if the step is before every checkpoint."""
        records = self.records
        if step_index == records[-1].index:
            return records[-1]
        position = bisect_left(records, step_index, key=_INDEX)
        if position == len(records) or records[position].index != step_index:
            if position == 0 and records[0].past is not None:
                return None
            records.insert(position, StepRecord(step_index))
            step_index = records[max(position - 1, 0)].index
        self.dirty_index = min(self.dirty_index, step_index)
        return records[position]

    def remove_findings(self, node_index: int, first_step: int) -> None:
        for record in self.records[bisect_left(self.records, first_step, key=_INDEX) :]:
            if node_index in record.findings:
                del record.findings[node_index]
                self.dirty_index = min(self.dirty_index, record.index)

    def refilter(self, asset: Asset) -> None:
        """Bring the checkpoints and `asset.belief.past` up to date."""
        if self.dirty_index == math.inf:
            return
        records, plan = self.records, asset.belief.plan
        alarms = list(filter(is_tracked, asset.alarms))
        for position in range(bisect_left(records, self.dirty_index, key=_INDEX), len(records) - 1):
            record, following = records[position], records[position + 1]
            posterior = filter_step(plan, record.past, record.merge_findings())
            empty_steps = following.index - record.index - 1
            following.past = plan.chain.after(posterior, empty_steps) if empty_steps else posterior
            for alarm in alarms:
                if shadow := advance_shadow(asset, alarm, record, posterior):
                    following.shadows[alarm.spec.name] = shadow
        self.dirty_index, asset.belief.past, asset.judged = math.inf, records[-1].past, False

    def evict_records(self, oldest_step: float) -> None:
        """Keep what is needed to revise `oldest_step` and later ones. The checkpoints must be up to date."""
        records, past = self.records, self.records[-1].past
        if len(records) > 2 and not (records[-2].findings or records[-2].manual_findings):
            del records[-2]
        limit = MAX_RECORDS if past is None else min(MAX_RECORDS, MAX_CHECKPOINT_BYTES // past.nbytes + 2)
        del records[: max(bisect_right(records, oldest_step, key=_INDEX) - 1, len(records) - limit, 0)]
