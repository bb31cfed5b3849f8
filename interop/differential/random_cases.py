"""Draws a case from a seed and a number."""

from random import Random

import passages
from case import Case
from passages import CLOSE, CUT, OPEN
from survey import Backend

STOPS = ["\n\n", "\n", ".", "。", "Observation:", "```", "END", "🦩", "step by", "never-matches", CLOSE]
# The ways in which a reply is not laid out as the template would have it.
ODD_SHAPES = ["padding", "padding", "unclosed", "spelled closer", "odd start", "repeated closer", "tool opener"]
NEXT_CHOICE = "<|next|>"


def draw_case(seed: int, number: int, backend: Backend, steering: bool) -> Case:
    # With the model's name in the seed, each profile gets cases of its own.
    rng = Random(f"{seed}/{backend.model}/{number}")
    case = draw_options(rng, backend, steering)
    case.steps = rng.choice([(1,), (1,), (1,), (2,), (3,), (8,), tuple(rng.randint(1, 5) for _ in range(3))])
    choices = range(case.n)
    odd_chance = 0.5 if case.tools else 0.35
    if case.schema and not (backend.parses or steering):
        # Nothing lets the model think before the constraint takes hold.
        case.shape, case.script = "forced", "say:" + NEXT_CHOICE.join(passages.json_answer(rng) for _ in choices)
    elif case.thinking is False or case.schema or case.budget is not None or rng.random() >= odd_chance:
        case.script = "think:" + NEXT_CHOICE.join(usual_reply(rng, case) for _ in choices)
    else:
        case.shape = rng.choice(ODD_SHAPES + ["tool opener", "tool opener", "unclosed"] * case.tools)
        case.script = "say:" + NEXT_CHOICE.join(odd_reply(rng, case, backend.opens) for _ in choices)
    if case.stop == CLOSE:  # SGLang looks for a stop string only in as many tokens as it has itself
        case.script = case.script.replace(CUT, "")
    return case


def draw_options(rng: Random, backend: Backend, steering: bool) -> Case:
    def chance(share: float) -> bool:
        return rng.random() < share

    case = Case(own_members=chance(0.6), hide=chance(0.3), thinking=rng.choices([None, True, False], [8, 1, 1])[0])
    case.tools = chance(0.2) and backend.takes_tools
    case.logprobs = chance(0.15)
    if chance(0.25) and steering and backend.takes_budgets:
        case.budget = rng.choice([0, 1, rng.randint(2, 40), rng.randint(2, 40)])
    # Servers differ on a call that is cut short, and the proxy refuses a budget with n or a marker to stop at.
    may_cut = not case.tools and case.budget is None
    if chance(0.2) and may_cut:
        case.max_tokens = rng.choice([rng.randint(1, 3), rng.randint(4, 60)])
    if chance(0.25) and may_cut:
        case.stop = rng.choice(STOPS)
    elif case.tools and case.budget is None and chance(0.25):
        case.stop = "a long stop string that holds text back"
    # The proxy refuses a budget with a schema where SGLang's parser would hold the schema back.
    case.schema = chance(0.08) and not case.tools and (case.budget is None or not backend.parses)
    if chance(0.25):  # what only chat can ask for
        case.running_usage = chance(0.5)
        if chance(0.5) and case.budget is None:
            case.n = rng.choice([2, 3])
        if chance(0.4) and (case.n == 1 or backend.ids_of_several_choices):
            case.id_fields = backend.id_fields
    return case


def usual_reply(rng: Random, case: Case) -> str:
    answer = passages.json_answer(rng) if case.schema else passages.answer(rng, case.tools)
    return f"{passages.thought(rng)}<|answer|>{answer}"


def odd_reply(rng: Random, case: Case, prompt_opens: bool) -> str:
    opener = "" if prompt_opens else OPEN + rng.choice(["\n", "\n", ""])
    thought, closer, answer = passages.thought(rng), CLOSE, passages.answer(rng, case.tools)
    match case.shape:
        case "unclosed":
            return opener + thought + ("\n" + passages.calls(rng) if case.tools and rng.random() < 0.7 else "")
        case "spelled closer":
            closer = rng.choice([f"</{CUT}think>", f"</th{CUT}ink{CUT}>"])
        case "repeated closer":
            closer = CLOSE * 2
        case "tool opener":
            thought = passages.thought_with_tool_opener(rng)
        case "odd start" if prompt_opens:
            opener = OPEN + "\n"
        case "odd start" if rng.random() < 0.5:
            return answer
        case "odd start":
            opener = "\n" + opener
    before, after = rng.choice(["\n", "", "\n\n", " "]), rng.choice(["\n\n", "\n", "", " "])
    return opener + thought + before + closer + after + answer
