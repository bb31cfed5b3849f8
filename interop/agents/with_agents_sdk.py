"""An agent with two tools, made with the OpenAI Agents SDK: with_agents_sdk.py API MODEL MESSAGE."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, SQLiteSession, function_tool
from openai import AsyncOpenAI


@function_tool
def read_file(path: str) -> str:
    """Returns the text of a file."""
    return Path(path).read_text()


@function_tool
def write_file(path: str, text: str) -> str:
    """Writes a file."""
    Path(path).write_text(text)
    return "Written."


async def main(api: str, name: str, message: str) -> None:
    model = {"responses": OpenAIResponsesModel, "chat": OpenAIChatCompletionsModel}[api](
        name, AsyncOpenAI(max_retries=0)
    )
    agent = Agent(name="writer", model=model, tools=[read_file, write_file])
    result = Runner.run_streamed(agent, message, session=SQLiteSession("task", Path.home() / "session.db"))
    async for _ in result.stream_events():
        pass
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
