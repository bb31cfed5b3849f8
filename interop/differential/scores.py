"""Adds outcomes up into the table, and says why a run fails."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from faults import Fault
from outcome import Outcome

LEAST_EXACT_SHARE = 0.95
FAULT_COLUMNS = {
    "Wrong splits": {Fault.SPLIT, Fault.MODES_DIFFER},
    "Leaks": {Fault.LEAK},
    "Wrong exact counts": {Fault.COUNT},
    "Errors": {Fault.ERROR, Fault.NO_COUNT},
}
HEADINGS = [
    "Server", "Its parser", "Requests", "Wrong splits", "Leaks", "Wrong exact counts", "Exact", "Errors", "Withheld",
    "Inherited",
]  # fmt: skip


@dataclass
class Score:
    columns: Counter[str] = field(default_factory=Counter)  # requests, by heading
    inherited: Counter[Fault] = field(default_factory=Counter)
    wrong: int = 0
    answered: int = 0
    exact: int = 0

    def add(self, outcome: Outcome) -> None:
        self.columns.update(heading for heading, kinds in FAULT_COLUMNS.items() if kinds & outcome.faults.keys())
        self.columns.update(Requests=1, Withheld=bool(outcome.withheld), Inherited=bool(outcome.inherited))
        self.inherited.update(outcome.inherited.keys())
        self.wrong += bool(outcome.faults)
        self.answered += not outcome.reply.error
        self.exact += not outcome.reply.error and outcome.reply.count is not None and not outcome.reply.estimated

    def exact_share(self) -> float:
        return self.exact / self.answered if self.answered else 0


class Scores:
    """Has a row for each server with its reasoning parser, and one without."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[bool, Score]] = defaultdict(lambda: defaultdict(Score))

    def each_row(self) -> Iterator[tuple[str, bool, Score]]:
        for server, scores in self.rows.items():
            for parses in sorted(scores):
                yield server, parses, scores[parses]

    def table(self) -> str:
        lines = [HEADINGS, ["---"] * len(HEADINGS)]
        for server, parses, score in self.each_row():
            cells = {"Server": server, "Its parser": "on" if parses else "off", "Exact": f"{score.exact_share():.1%}"}
            lines.append([cells.get(heading) or f"{score.columns[heading]:,}" for heading in HEADINGS])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def inherited_kinds(self) -> Iterator[str]:
        for server, parses, score in self.each_row():
            if score.inherited:
                kinds = ", ".join(f"{fault} {count}" for fault, count in score.inherited.most_common())
                yield f"Inherited from {row_name(server, parses)}: {kinds}"

    def failures(self, must_count_exactly: set[str]) -> Iterator[str]:
        for server, parses, score in self.each_row():
            if score.wrong:
                yield f"{row_name(server, parses)}: {score.wrong} of {score.columns['Requests']} replies were wrong"
            if server in must_count_exactly and not parses and score.exact_share() < LEAST_EXACT_SHARE:
                yield f"{row_name(server, parses)}: under {LEAST_EXACT_SHARE:.0%} of the counts were exact"


def row_name(server: str, parses: bool) -> str:
    return f"{server} {'with' if parses else 'without'} its parser"
