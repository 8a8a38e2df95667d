"""One table, figure or remark of a report."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sweep.analysis.results import TableResult
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.page.folder import file_name
from sweep.reporting.page.report_tables import View
from sweep.reporting.tables.display import DisplayTable


@dataclass
class ReportItem:
    """It belongs to every metric, ratio or noise setting that it does not name.

    Its title is written with the titles of labels. Its notes are templates.
    """

    section: str
    name: str  # the same in every view
    title: str
    content: DisplayTable | list[Chart] | Diagram | None  # without one, the notes say why
    metrics: tuple[str, ...] = ()
    ratio: float | None = None
    noise: str | None = None
    notes: list[str] = field(default_factory=list)
    result: TableResult | None = None  # what a table shows
    printed: DisplayTable | None = None  # what its command prints, if the page leaves rows of that out
    alone: bool = False  # not shown when its metric is chosen together with another
    datasets: tuple[str, ...] = ()  # that a remark is about, if not all
    command: str = ""  # that gives what a remark says is absent

    def belongs_to(self, view: View) -> bool:
        return self.ratio in (None, view.ratio) and self.noise in (None, view.noise)

    @property
    def stem(self) -> str:
        """The name of its files."""
        ratio = () if self.ratio is None else ("ratio", f"{self.ratio:g}")
        noise = () if self.noise is None else ("noise", self.noise)
        return file_name(*self.metrics, self.name, *ratio, *noise)


def ratio_text(ratio: float | None) -> str:
    """As the page's address has it."""
    return "" if ratio is None else f"{ratio:.12g}"


def metrics_in_words(metrics: Iterable[str]) -> str:
    return " and ".join(map(metric_title, metrics))


def metrics_heading(metrics: Iterable[str], rest: str) -> str:
    names = list(metrics)
    text = metrics_in_words(names)
    return f"{text if text == names[0] != 'accuracy' else text[0].upper() + text[1:]}{rest}"
