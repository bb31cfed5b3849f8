"""Check the proxy's configuration in each manifest, and that nothing cuts its drain short.

Usage: manifests.py THINKWIRE
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "docs/deploy"
DEFAULT_DRAIN = "5m"


class Deployment(NamedTuple):
    name: str
    config: str
    seconds_to_drain: int  # from SIGTERM to SIGKILL


def seconds(duration: str) -> int:
    return int(duration[:-1]) * {"s": 1, "m": 60}[duration[-1]]


def deployments() -> Iterator[Deployment]:
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    grace = compose["services"]["thinkwire"]["stop_grace_period"]
    yield Deployment("compose.yaml", compose["configs"]["proxy"]["content"], seconds(grace))

    objects = {item["kind"]: item for item in yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    (proxy,) = pod["containers"]
    grace = pod["terminationGracePeriodSeconds"] - proxy["lifecycle"]["preStop"]["sleep"]["seconds"]
    yield Deployment("kubernetes.yaml", objects["ConfigMap"]["data"]["proxy.yaml"], grace)

    (grace,) = re.findall(r"^TimeoutStopSec=(.*)$", (DEPLOY / "thinkwire.service").read_text(), re.MULTILINE)
    yield Deployment("thinkwire.service", (ROOT / "proxy.yaml").read_text(), seconds(grace))


def main(thinkwire: str) -> None:
    for name, config, limit in deployments():
        with tempfile.NamedTemporaryFile("w", suffix=f"-{name}") as file:
            file.write(config)
            file.flush()
            subprocess.run([thinkwire, "check", "--config", file.name], check=True, stdout=subprocess.DEVNULL)
        drain = seconds(yaml.safe_load(config).get("drain_timeout", DEFAULT_DRAIN))
        if limit <= drain:
            sys.exit(f"{name}: the proxy is killed after {limit} s, but may drain for {drain} s")
        print(f"{name}: the configuration is valid, and a drain of {drain} s has {limit} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
