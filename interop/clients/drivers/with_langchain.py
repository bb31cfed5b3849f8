"""LangChain: with_langchain.py ChatOpenAI|ChatDeepSeek."""

import functools
import operator
import sys

import openai
from driver import Json, drive
from langchain_deepseek import ChatDeepSeek
from langchain_openai import ChatOpenAI


def ask(job: Json) -> Json:
    settings = {"model": job["model"], "api_key": "unused", "max_retries": 0, "stream_usage": True}
    if sys.argv[1] == "ChatDeepSeek":
        model = ChatDeepSeek(api_base=job["url"], **settings).bind_tools(job["tools"])
    else:
        model = ChatOpenAI(base_url=job["url"], **settings).bind_tools(job["tools"])
    prompt = job["prompt"]
    message = functools.reduce(operator.add, model.stream(prompt)) if job["stream"] else model.invoke(prompt)
    usage = message.usage_metadata or {}
    return {
        "reasoning": message.additional_kwargs.get("reasoning_content", ""),
        "answer": message.content,
        "calls": [{"name": call["name"], "arguments": call["args"]} for call in message.tool_calls],
        "completion_tokens": usage.get("output_tokens"),
        "reasoning_tokens": usage.get("output_token_details", {}).get("reasoning"),
    }


drive(ask, openai.APIError)
