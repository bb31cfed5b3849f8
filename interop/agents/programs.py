"""Starts each agent with nothing but a home folder, a working folder and the proxy's address."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

CODEX_CONFIG = """
model = "{model}"
model_provider = "thinkwire"
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.thinkwire]
name = "thinkwire"
base_url = "{url}/v1"
env_key = "THINKWIRE_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


@dataclass(frozen=True)
class Agent:
    cache: Path  # where the agents are installed
    url: str
    model: str
    home: Path
    folder: Path

    def ask(self, message: str, resume: bool) -> str:
        """Returns the agent's last answer. With resume, the message continues its conversation."""
        raise NotImplementedError

    def run(self, command: list[str | Path], given: str = "", **environment: str) -> str:
        result = subprocess.run(
            command,
            cwd=self.folder,
            env={"HOME": str(self.home), "PATH": "/usr/bin:/bin", "DO_NOT_TRACK": "1", **environment},
            input=given,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert result.returncode == 0, f"the agent failed:\n{result.stdout[-1000:]}\n{result.stderr[-1000:]}"
        return result.stdout.strip()


class Codex(Agent):
    def ask(self, message: str, resume: bool) -> str:
        config = self.home / ".codex/config.toml"
        config.parent.mkdir(exist_ok=True)
        config.write_text(CODEX_CONFIG.format(model=self.model, url=self.url))
        program = self.cache / "agents/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"
        flags = ["--skip-git-repo-check", *(["resume", "--last"] if resume else [])]
        return self.run([program, "exec", *flags, message], THINKWIRE_KEY="made-up")


class ClaudeCode(Agent):
    def ask(self, message: str, resume: bool) -> str:
        program = self.cache / "agents/node_modules/@anthropic-ai/claude-code-linux-x64/claude"
        flags = ["--model", self.model, "--permission-mode", "acceptEdits", *(["--continue"] if resume else [])]
        return self.run(
            [program, *flags, "--print", message],
            ANTHROPIC_BASE_URL=self.url,
            ANTHROPIC_API_KEY="made-up",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_AUTOUPDATER="1",
            DISABLE_ERROR_REPORTING="1",
            DISABLE_TELEMETRY="1",
        )


class Opencode(Agent):
    def ask(self, message: str, resume: bool) -> str:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": "made-up"},
            "models": {self.model: {}},
        }
        config = {"provider": {"thinkwire": provider}, "model": f"thinkwire/{self.model}", "share": "disabled"}
        program = self.cache / "opencode/node_modules/opencode-linux-x64/bin/opencode"
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        output = self.run(
            [program, "run", "--format", "json", *(["--continue"] if resume else ["--title", "A task"])],
            given=message,  # it would put quotes around an argument
            OPENCODE_CONFIG_CONTENT=json.dumps(config),
            npm_config_offline="true",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in switches},
        )
        texts = [event["part"]["text"] for event in map(json.loads, output.splitlines()) if event["type"] == "text"]
        assert texts, output
        return str(texts[-1]).strip()


class AgentsSDK(Agent):
    api = "responses"

    def ask(self, message: str, resume: bool) -> str:
        python = [self.cache / "agents-sdk/bin/python", Path(__file__).with_name("with_agents_sdk.py")]
        return self.run(
            [*python, self.api, self.model, message],
            OPENAI_BASE_URL=f"{self.url}/v1",
            OPENAI_API_KEY="made-up",
            OPENAI_AGENTS_DISABLE_TRACING="1",
        )


class AgentsSDKOnChat(AgentsSDK):
    api = "chat"
