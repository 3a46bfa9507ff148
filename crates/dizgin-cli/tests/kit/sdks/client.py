"""Runs tool loops with Anthropic's Python SDK against a server that plays script.json.

Usage: client.py BASE_URL. It prints what expected.txt holds.
"""

import sys
from typing import Final, cast

from anthropic import Anthropic, BadRequestError, beta_tool
from anthropic.types import Message, MessageParam, ToolParam, ToolResultBlockParam

MODEL: Final = "claude-opus-5-5"
TASK: Final = "5000, 100 ve 50 TL için KDV ne tutar?"
TOOLS: Final[list[ToolParam]] = [
    {
        "name": "vat",
        "description": "Works out VAT.",
        "input_schema": {"type": "object", "properties": {"amount": {"type": "integer"}}},
    }
]

client = Anthropic(base_url=sys.argv[1], api_key="dummy")
worked_out: list[str] = []


def vat(amount: int) -> str:
    """Works out VAT."""
    worked_out.append(str(amount * 18 // 100))
    return worked_out[-1]


def ask(messages: list[MessageParam], streamed: bool) -> Message:
    if not streamed:
        return client.messages.create(model=MODEL, max_tokens=1000, tools=TOOLS, messages=messages)
    with client.messages.stream(
        model=MODEL, max_tokens=1000, tools=TOOLS, messages=messages
    ) as stream:
        return stream.get_final_message()


def loop(streamed: bool, most_results: int | None = None) -> str:
    messages: list[MessageParam] = [{"role": "user", "content": TASK}]
    while (reply := ask(messages, streamed)).stop_reason == "tool_use":
        results: list[ToolResultBlockParam] = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": vat(cast(int, block.input["amount"])),
            }
            for block in reply.content
            if block.type == "tool_use"
        ]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results[:most_results]})
    return "".join(block.text for block in reply.content if block.type == "text")


def runner(streamed: bool) -> str:
    reply = client.beta.messages.tool_runner(
        model=MODEL,
        max_tokens=1000,
        tools=[beta_tool(vat)],
        messages=[{"role": "user", "content": TASK}],
        stream=streamed,
    ).until_done()
    return "".join(block.text for block in reply.content if block.type == "text")


def main() -> None:
    for manner, streamed in (("whole", False), ("streamed", True)):
        for name, drive in (("loop", loop), ("runner", runner)):
            worked_out.clear()
            answer = drive(streamed)
            print(f"{name}, {manner}: {' '.join(worked_out)} -> {answer}")
        try:
            loop(streamed, most_results=1)
        except BadRequestError as error:
            text = cast(dict[str, dict[str, str]], error.body)["error"]["message"]
            print(f"result left out, {manner}: {type(error).__name__} {error.status_code} {text}")

    messages: list[MessageParam] = [{"role": "user", "content": TASK}]
    counted = client.messages.count_tokens(model=MODEL, tools=TOOLS, messages=messages)
    agrees = counted.input_tokens == ask(messages, streamed=False).usage.input_tokens
    print("count_tokens:", "agrees" if agrees else "differs")


if __name__ == "__main__":
    main()
