"""Adds outcomes up into the table, and says why a run fails."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from case import APIS, CHAT
from faults import Fault
from outcome import Outcome

LEAST_EXACT_SHARE = 0.95
FAULT_COLUMNS = {
    "Wrong splits": {Fault.SPLIT, Fault.MODES_DIFFER},
    "Leaks": {Fault.LEAK},
    "Wrong exact counts": {Fault.COUNT},
    "Wrong endings": {Fault.LIMIT, Fault.STOP_REASON, Fault.USAGE},
    "Errors": {Fault.ERROR, Fault.NO_COUNT, Fault.REQUEST},
}
EXACT_COLUMNS = dict(zip(["Exact: chat", "Responses", "Messages"], APIS, strict=True))
HEADINGS = ["Server", "Its parser", "Requests", *FAULT_COLUMNS, "Withheld", "Inherited", *EXACT_COLUMNS]


@dataclass
class Score:
    columns: Counter[str] = field(default_factory=Counter)  # requests, by heading
    inherited: Counter[Fault] = field(default_factory=Counter)
    wrong: int = 0
    exact: list[dict[str, bool]] = field(default_factory=list)  # for each case and mode, by the APIs that answered

    def add(self, outcomes: list[Outcome]) -> None:
        """Adds all the outcomes of one case."""
        exact: dict[bool, dict[str, bool]] = defaultdict(dict)
        for outcome in outcomes:
            self.columns.update(heading for heading, kinds in FAULT_COLUMNS.items() if kinds & outcome.faults.keys())
            self.columns.update(Requests=1, Withheld=bool(outcome.withheld), Inherited=bool(outcome.inherited))
            self.inherited.update(outcome.inherited.keys())
            self.wrong += bool(outcome.faults)
            if not outcome.reply.error:
                exact[outcome.request.body["stream"]][outcome.request.api] = outcome.is_exact()
        self.exact += exact.values()

    def exact_share(self, api: str, among: Collection[str]) -> float:
        """Returns an API's share of exact counts in the cases that all of among answered."""
        shared = [by_api[api] for by_api in self.exact if by_api.keys() >= set(among)]
        return sum(shared) / len(shared) if shared else 0

    def trails_chat(self, api: str) -> bool:
        return any(self.exact_share(api, among) < self.exact_share(CHAT, among) for among in (APIS, (CHAT, api)))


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
            cells = {"Server": server, "Its parser": "on" if parses else "off"}
            cells |= {heading: f"{score.exact_share(api, APIS):.1%}" for heading, api in EXACT_COLUMNS.items()}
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
            if server in must_count_exactly and not parses and score.exact_share(CHAT, [CHAT]) < LEAST_EXACT_SHARE:
                yield f"{row_name(server, parses)}: under {LEAST_EXACT_SHARE:.0%} of the counts were exact"
            for api in filter(score.trails_chat, APIS):
                yield f"{row_name(server, parses)}: counts were exact less often on {api} than on chat"


def row_name(server: str, parses: bool) -> str:
    return f"{server} {'with' if parses else 'without'} its parser"
