"""Runs the clients through the proxy: main.py quick|all CACHE WORK."""

import os
import sys
from pathlib import Path

import libraries
import schema
import vllm_bench
from processes import exit_on_sigterm
from proxies import started

OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # reads no .env file
    "OPENAI_API_KEY": "unused",
    "VLLM_NO_USAGE_STATS": "1",
}


def main(which: str, cache: Path, work: Path) -> int:
    exit_on_sigterm()
    os.environ.update(OFFLINE)
    failed = False
    with started(work / "backend") as proxies:
        checks = {"OpenAI's schema": schema.faults(proxies)}
        checks |= {each.name: libraries.faults(each, proxies) for each in libraries.quick_libraries(cache, work)}
        if which == "all":
            checks["LiteLLM"] = libraries.faults(libraries.litellm(cache), proxies)
            checks["vllm bench serve"] = vllm_bench.faults(cache, work, proxies)
        for name, check in checks.items():
            faults = list(check)
            print("FAIL" if faults else "ok  ", name, *(f"\n  {fault}" for fault in faults), flush=True)
            failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
