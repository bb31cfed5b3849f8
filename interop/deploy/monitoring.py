"""Check the dashboard and the alerts against a Prometheus that scrapes the proxy under load.

Usage: monitoring.py PROGRAMS_DIR
"""

import json
import math
import re
import subprocess
import sys
import tempfile
import urllib.parse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template

from servers import free_address, get, proxied_mock, run_load, serving, wait_for

DEPLOY = Path(__file__).resolve().parents[2] / "docs/deploy"
METRICS_PATH = "/thinkwire/metrics"
VARIABLES = {"job": ".*", "model": ".*", "__rate_interval": "10s", "__range": "1h"}


@contextmanager
def prometheus(target: str) -> Iterator[str]:
    """Yield the address of a Prometheus that scrapes target."""
    job = {"job_name": "thinkwire", "metrics_path": METRICS_PATH, "static_configs": [{"targets": [target]}]}
    address = free_address()
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "prometheus.yaml")
        config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
        flags = f"--config.file={config}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"
        with serving(f"http://{address}/-/ready", "prometheus", "--log.level=error", *flags):
            yield address


def queries() -> list[str]:
    """Return the queries of the panels and variables, and each metric that an alert reads."""
    dashboard = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
    found = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            ((series, label),) = re.findall(r"^label_values\((.+), (\w+)\)$", variable["query"])
            # vector(0) has no labels, so it removes the series that lack this one.
            found.append(f"{series} unless on ({label}) vector(0)")
    found += sorted(set(re.findall(r"\bthinkwire_\w+", (DEPLOY / "alerts.yaml").read_text())))
    return [Template(query).substitute(VARIABLES) for query in found]


def has_data(server: str, query: str) -> bool:
    reply = json.loads(get(f"http://{server}/api/v1/query?{urllib.parse.urlencode({'query': query})}"))
    # The quantile of an empty histogram is NaN, which draws nothing.
    return any(math.isfinite(float(series["value"][1])) for series in reply["data"]["result"])


def main(folder: str) -> None:
    programs, wanted = Path(folder), queries()
    config = programs / "monitoring.yaml"
    config.write_text("keys: [{name: load, header: {Content-Type: application/json}, from: [127.0.0.1]}]")
    with proxied_mock(programs, f"--config={config}") as proxy, prometheus(proxy) as server:

        def empty_after_load() -> str:
            run_load(programs, proxy)
            # Calls have panels too, and so has reasoning that was hidden and is restored.
            run_load(programs, proxy, "--turns=3", '--extra={"include_reasoning":false}')
            return "".join(f"\nno data: {query}" for query in wanted if not has_data(server, query))

        # A rate needs the counters to grow between two scrapes, so the first round is rarely enough.
        wait_for(empty_after_load)
        subprocess.run(["promtool", "check", "metrics"], input=get(f"http://{proxy}{METRICS_PATH}"), check=True)
    print(f"all {len(wanted)} queries returned data, and promtool accepts the metrics")


if __name__ == "__main__":
    main(*sys.argv[1:])
