"""Reads the public traces and the local files that loop_guard is measured on."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path


@dataclass
class Text:
    kind: str
    topic: str  # texts of one topic are in the same half of the corpus
    text: str
    ended: bool = True  # by itself, and not at a limit


def files(clone: Path, commit: str, pattern: str) -> Iterator[bytes]:
    """Yields the files of a commit that match. A partial clone may lack the largest."""
    git = ["git", "-C", str(clone)]
    for line in subprocess.check_output([*git, "ls-tree", "-r", "-l", commit], text=True).splitlines():
        _, _, blob, size, path = line.split(maxsplit=4)
        if fnmatch(path, pattern) and size.isdigit() and int(size) < 4 << 20:
            yield subprocess.check_output([*git, "cat-file", "blob", blob])


def gemma(clone: Path) -> Iterator[Text]:
    for content in files(clone, "f02cd56", "outputs/*_extended/*/traces.jsonl"):
        for row in map(json.loads, content.splitlines()):
            yield Text("thoughts", row["question"], row["reasoning_trace"], ended=not row["truncated"])


def queries(clone: Path, commit: str) -> Iterator[Text]:
    for content in files(clone, commit, "*/output_queries*.json"):
        for row in json.loads(content)["results"]:
            for thought, answer in zip(row.get("thinking") or [], row["output"], strict=False):
                if isinstance(thought, str):
                    yield Text("thoughts", row["prompt_id"], thought, ended=bool(answer))


def gym(clone: Path) -> Iterator[Text]:
    for content in files(clone, "5f09fec", "*/zero-shot/*/*/*/*.json"):
        task = json.loads(content)
        for row in task["results"]:
            text = row.get("best_full_model_response") or ""
            kind = "right solutions" if row.get("best_score") == 1 else "wrong solutions"
            yield Text(kind, task["name"], text, ended="</answer>" in text[-500:])


def traces(clones: Path) -> Iterator[Text]:
    yield from gemma(clones / "logit_cot_overthinking")
    yield from queries(clones / "MisguidedAttention", "bbae011")
    yield from queries(clones / "LRMTokenEconomy", "d5cc353")
    yield from gym(clones / "reasoning-gym-eval")


KINDS = dict.fromkeys([".go", ".py", ".js", ".h"], "code") | dict.fromkeys([".md", ".rst", ".txt", ".pod"], "documents")


def local(folder: Path) -> Iterator[Text]:
    """Yields as much of each file as a long thought could hold."""
    for path in sorted(folder.rglob("*")):
        if path.suffix in KINDS and path.is_file():
            with path.open(errors="replace") as file:
                yield Text(KINDS[path.suffix], str(path.parent.relative_to(folder)), file.read(128 << 10))
