"""The benchmark's results as Markdown, printed as they come."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.cost import RUNS, Cost


@dataclass
class Result:
    work: str
    who: str
    rows: int
    cost: Cost

    @property
    def rate(self) -> float:
        return self.rows / self.cost.seconds


class Report:
    def __init__(self, machine: str) -> None:
        self.text = ""
        self.results: list[Result] = []
        self.verdicts: list[list[str]] = []
        self.say(f"{machine} Medians of {RUNS} runs.")

    def say(self, line: str) -> None:
        print(line, flush=True)
        self.text += f"{line}\n"

    def row(self, cells: Sequence[str]) -> None:
        self.say(f"| {' | '.join(cells)} |")

    def table(self, labels: Sequence[str], figures: Sequence[str]) -> None:
        self.say("")
        self.row([*labels, *figures])
        self.say("|" + "---|" * len(labels) + "--:|" * len(figures))

    def begin_results(self) -> None:
        self.table(["Work", "Program"], ["Seconds", "Rows/s", "CPU seconds", "Peak MiB"])

    def add(self, result: Result) -> None:
        self.results.append(result)
        cost = result.cost
        figures = [f"{cost.seconds:.2f}", f"{result.rate:,.0f}", f"{cost.cpu_seconds:.2f}"]
        self.row([result.work, result.who, *figures, f"{cost.peak_mib:.0f}"])

    def add_time(self, work: str, who: str, rows: int, seconds: float) -> None:
        """For an entrant that runs within a server, and so has no CPU time or memory of its own."""
        self.row([work, who, f"{seconds:.2f}", f"{rows / seconds:,.0f}", "", ""])

    def at_least(self, what: str, measured: float, target: float) -> None:
        self.judge(what, measured, f"at least {target:g}", measured >= target)

    def at_most(self, what: str, measured: float, target: float) -> None:
        self.judge(what, measured, f"at most {target:g}", measured <= target)

    def judge(self, what: str, measured: float, target: str, is_met: bool) -> None:
        figure = f"{measured:.{0 if measured >= 100 else 1 if measured >= 3 else 2}f}"
        self.verdicts.append([what, target, figure if is_met else f"**{figure}, missed**"])

    def finish(self) -> None:
        if self.verdicts:
            self.table(["Measure", "Target"], ["Measured"])
        for verdict in self.verdicts:
            self.row(verdict)
