"""One table, figure or remark of a report."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from sweep.analysis.notes import Note
from sweep.analysis.results import TableResult
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.page.folder import file_name
from sweep.reporting.tables.display import DisplayTable

Content = DisplayTable | list[Chart] | Diagram


class Finding(NamedTuple):
    """Of one metric. Those of several metrics with the same subject make one sentence."""

    topic: str
    subject: str
    clause: str


@dataclass
class ReportItem:
    """Its title is written with the titles of labels. Its other texts are templates."""

    name: str  # the same in every view
    metrics: tuple[str, ...]
    title: str
    content: Content | None
    _: KW_ONLY
    ratio: float | None = None  # None if it is the same at every ratio
    noise: str | None = None
    notes: list[Note] = field(default_factory=list)  # beside those of the result
    result: TableResult | None = None
    command: str = ""  # of a figure that has its numbers from a table, and notes of its own
    findings: list[Finding] = field(default_factory=list)
    for_paper: Content | None = None  # what its file has in place of the content

    @property
    def caption(self) -> str:
        """Of its charts, for a reader who has nothing else. A template."""
        return " ".join([f"{self.title}.", *filter(None, (note.template.strip() for note in self.notes))])

    @property
    def stem(self) -> str:
        """The name of its files."""
        ratio = () if self.ratio is None else ("ratio", f"{self.ratio:g}")
        noise = () if self.noise is None else ("noise", self.noise)
        return file_name(*self.metrics, self.name, *ratio, *noise)


def metrics_in_words(metrics: Iterable[str]) -> str:
    return " and ".join(map(metric_title, metrics))


def metrics_heading(metrics: Iterable[str], rest: str) -> str:
    names = list(metrics)
    text = metrics_in_words(names)
    return f"{text if text == names[0] != 'accuracy' else text[0].upper() + text[1:]}{rest}"
