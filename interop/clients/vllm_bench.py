"""`vllm bench serve`, which shows only the answer, the token totals and which requests failed."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import scenarios
from chat import Json
from processes import PATIENCE
from proxies import Proxies

REQUESTS = 4


def bench(cache: Path, work: Path, url: str, scenario: str) -> Json:
    report = work / "bench.json"
    body = json.dumps({"messages": [{"role": "user", "content": scenario}]})
    command = [
        f"{cache}/vllm/bin/vllm", "bench", "serve", "--backend=openai-chat", "--endpoint=/v1/chat/completions",
        f"--base-url={url}", f"--model={scenarios.MODEL}", f"--tokenizer={cache}/qwen3", f"--num-prompts={REQUESTS}",
        "--dataset-name=random", "--random-input-len=8", f"--extra-body={body}", "--ready-check-timeout-sec=0",
        "--save-result", "--save-detailed", f"--result-filename={report}",
    ]  # fmt: skip
    environment = os.environ | {"VLLM_TARGET_DEVICE": "cpu", "VLLM_CACHE_ROOT": f"{work}/vllm"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    if done.returncode:
        raise RuntimeError(f"vllm bench serve failed:\n{done.stdout}{done.stderr}")
    return dict(json.loads(report.read_text()))


def faults(cache: Path, work: Path, proxies: Proxies) -> Iterator[str]:
    for style, url in ("comment", proxies.comments), ("chunk", proxies.chunks):
        report = bench(cache, work, url, "slow")
        got = report["completed"], report["generated_texts"], report["output_lens"]
        if got != (REQUESTS, [scenarios.ANSWER] * REQUESTS, [scenarios.completion_tokens("slow")] * REQUESTS):
            yield f"{style} heartbeats: {got}, {report['errors']}"
    if (report := bench(cache, work, proxies.plain, "cut"))["completed"]:
        yield f"cut stream: no error, but {report['generated_texts']}"
