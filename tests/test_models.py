"""The Messages API through gateways and clouds: streams, errors, ids and the cache."""

import asyncio
import base64
import json
import struct
import zlib

import pytest
from support import rules
from support.api import Fail, Raw, Say, bash, call
from support.project import write

from agentcli import Agent, Claude
from agentcli.errors import ParameterRejected, PromptTooLong, TransientError
from agentcli.events import Usage
from agentcli.model import helper_for
from agentcli.model.catalog import spec_of
from agentcli.model.failures import classify_body
from agentcli.model.prices import price
from agentcli.session import Session

LIST = call("list_files")
EVENTS = list(Say("Whole.", local=True).events("", 9))


def frames(events, name=True):
    return "".join(
        f"event: {each['type']}\n" * name + f"data: {json.dumps(each)}\n\n" for each in events
    )


@pytest.mark.parametrize(
    "response",
    [
        Raw(frames(EVENTS) + "event: data\ndata: [DONE]\n\n"),
        Raw(frames(EVENTS, name=False)),
        Raw("data: keep-alive\n\n" + frames(EVENTS)),
        Raw(frames(EVENTS[:-1])),
        Raw(frames(EVENTS[:-1]).rstrip()),
        Raw(frames(EVENTS[:-1]), breaks="cut"),
        Raw(frames(EVENTS), breaks="stall"),
        Raw(frames(EVENTS[:-1]) + 'event: error\ndata: {"error": {"type": "api_error"}}\n\n'),
        Raw(frames([*EVENTS[:-2], EVENTS[-1]])),
        Raw("\ufeff: hello\n\nevent: ping\ndata: pong\n\n" + frames(EVENTS).replace("\n", "\r\n")),
        Raw(frames(EVENTS), content_type="application/json"),
        Raw(frames(EVENTS).replace("end_turn", "stop")),
        Raw(
            '{"type": "message", "content": [{"type": "text", "text": "Whole."}],'
            ' "stop_reason": "end_turn"}'
        ),
    ],
)
def test_a_complete_reply_is_kept(project, api, response):
    api.play(response)
    assert project.ask().stdout == "Whole.\n" and len(api.requests) == 1


def test_a_stream_that_stops_inside_a_block_is_not_complete(project, api):
    api.play(Raw(frames([*EVENTS[:-3], EVENTS[-1]])), "Right.")
    assert project.ask().stdout == "Right.\n"


@pytest.mark.parametrize("stop", ["end_turn", "stop_sequence", "tool_calls"])
def test_calls_run_whatever_a_finished_reply_calls_its_end(project, api, stop):
    api.play(Say(bash("echo ran"), stop=stop), "Done.")
    assert project.ask().stdout == "Done.\n" and api.results == ["ran"]


@pytest.mark.parametrize("same", ["call_0", "", "functions.bash:0"])
def test_an_id_may_be_used_again(project, api, same):
    broken = call("bash") | {"input": "{", "id": same}
    calls = [bash("echo a") | {"id": same}, broken, bash("echo b") | {"id": same}]
    api.play(calls, calls, "Done.", calls, "Done.")
    project.ask()
    project.ask("-c")
    assert [each[0] for each in api.results] == ["a", "T", "b"] * 3


def test_a_saved_session_that_used_an_id_twice_goes_on(in_process, api):
    records = [{"type": "turn", "id": "t", "words": "Go."}]
    for result in ("one", "two"):
        records += [
            {"type": "reply", "content": [LIST | {"id": "x"}], "stop_reason": "tool_use"},
            {"type": "result", "id": "x", "outcome": "ok", "content": result},
        ]
    assert asyncio.run(Agent(session=Session(records=records)).run("More.")).status == "ok"
    assert api.results == ["one", "two"]


OVERFLOWS = {
    "Input is too long for requested model.": None,
    "prompt too long; exceeded max context length by 12 tokens": None,
    "the input length exceeds the context length": None,
    "This endpoint's maximum context length is 8000 tokens. However, you requested about 9100 "
    "tokens (9000 of text input, 100 in the output).": 8000,
    "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded "
    "with context length of only 8000 tokens, which is not enough.": 8000,
    "The number of tokens to keep from the initial prompt is greater than the context length "
    "(n_keep: 9000 >= n_ctx: 8000).": 8000,
    "litellm.ContextWindowExceededError: Max Input Tokens=8000, Got=9000": 8000,
    "Requested token count exceeds the model's maximum context length of 8,000 tokens.": 8000,
    "request (9000 tokens) exceeds the available context size (8000 tokens)": 8000,
    "Context size has been exceeded.": None,
    "Input tokens exceed the configured limit of 8000 tokens.": 8000,
    "prompt token count of 9000 exceeds the limit of 8000": 8000,
    "Range of input length should be [1, 8000]": 8000,
    "`inputs` tokens + `max_new_tokens` must be <= 8000. Given: 9000 `inputs` tokens": 8000,
    "Your input exceeds the context window of this model.": None,
    "The input token count (9000) exceeds the maximum number of tokens allowed (8000).": 8000,
    "input length and `max_tokens` exceed context limit: 7000 + 2000 > 8000, decrease it": 8000,
    "prompt is too long: 9000 tokens > 8000 maximum": 8000,
}


@pytest.mark.parametrize("status", [200, 400, 413, 500])
@pytest.mark.parametrize(("words", "window"), OVERFLOWS.items())
def test_an_overflow_is_known_in_each_hosts_words(words, window, status):
    for body in ({"error": {"message": words}}, {"error": words}, {"message": words}):
        error = classify_body(status, json.dumps(body).replace(">", "\\u003e"))
        assert isinstance(error, PromptTooLong) and error.window == window


def test_a_rate_limit_on_tokens_is_no_overflow():
    words = '{"message": "Too many tokens, please wait. Reduce the length of the prompt."}'
    assert isinstance(classify_body(429, words), TransientError)


@pytest.mark.parametrize(
    "refusal",
    [
        Raw('{"message": "Input is too long for requested model."}', 400),
        Raw("<h1>Request Entity Too Large</h1>", 413),
    ],
)
def test_an_overflow_with_no_figure_leads_to_a_compaction(project, api, refusal):
    api.play(LIST, refusal, "Done.")
    assert project.ask().stdout == "Done.\n" and "<summary>" in api.last


def test_where_only_the_reply_would_not_fit_less_is_asked_for(project, api):
    words = "maximum context length is 12000 tokens (1400 of text input, 16000 in the output)"
    assert isinstance(classify_body(400, words), ParameterRejected)
    api.play(lambda body: Fail(400, words) if body["max_tokens"] > 10_000 else "Done.")
    project.ask("-m", "small")
    assert len(api.requests) == 2 and "<summary>" not in api.last


def amazon_frame(event):
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    fields = {":message-type": "event", ":event-type": "chunk"}
    if "exception" in event:
        payload = {"message": "Too many tokens, please wait before trying again."}
        fields = {":message-type": "exception", ":exception-type": event["exception"]}
    headers = b""
    for name, value in (fields | {":content-type": "application/json"}).items():
        headers += bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value))
        headers += value.encode()
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(data) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
def bedrock(project, api):
    project.env |= {
        "AGENT_PROVIDER": "bedrock",
        "ANTHROPIC_BEDROCK_BASE_URL": api.url,
        "AWS_REGION": "us-east-1",
        "AWS_BEARER_TOKEN_BEDROCK": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    api.encode = amazon_frame
    return project


@pytest.mark.parametrize(
    "kind", ["throttlingException", "serviceUnavailableException", "modelStreamErrorException"]
)
def test_bedrock_fails_inside_a_stream(bedrock, api, kind):
    api.encode = lambda event: amazon_frame({"exception": kind} if "error" in event else event)
    api.play(Say("WRONG", breaks="error"), "Right.")
    done = bedrock.ask()
    assert done.stdout == "Right.\n" and kind in done.stderr


def test_bedrock_names_the_prefix_that_an_id_lacks(bedrock, api):
    api.play(Raw('{"message": "Invocation with on-demand throughput isn’t supported."}', 400))
    assert "global." in bedrock.ask("-m", "anthropic.claude-opus-5-5", code=4).stderr


FETCHING = {"type": "server_tool_use", "id": "s1", "name": "web_fetch", "input": {"url": "u"}}


def fetched(**source):
    result = {"type": "web_fetch_result", "content": {"type": "document", "source": source}}
    return {"type": "web_fetch_tool_result", "tool_use_id": "s1", "content": result}


def test_bedrock_is_sent_no_web_tools_nor_their_blocks(project, api, request):
    api.play([FETCHING, fetched(type="text", data="THE PAGE"), "Read."], "Done.")
    project.ask("--web")
    assert "no web tools" in request.getfixturevalue("bedrock").ask("-c", "--web").stderr
    assert '"web_' not in api.last and "THE PAGE" in api.last


def test_vertex_has_the_older_search_alone():
    assert [each["type"] for each in spec_of("opus", provider="vertex").web_tools] == [
        "web_search_20250305"
    ]


def test_neither_a_fetched_pdf_nor_summed_usage_sets_off_a_compaction(project, api):
    pdf = fetched(type="base64", media_type="application/pdf", data="A" * 2_700_000)
    api.play(Say(FETCHING, pdf, LIST, piece=10**7, usage={"input_tokens": 900_000}), "Done.")
    project.ask("--web")
    project.ask("-c", "--web")
    assert len(api.requests) == 3 and "<summary>" not in api.sent


def test_a_refused_turn_is_left_out_but_the_instructions_are_not(project, api):
    project.write({"AGENTS.md": "THE RULE"})
    api.play(Say(stop="refusal"), "Fine.")
    project.ask(prompt="FORBIDDEN", stdin="PIPED", code=6)
    project.ask("-c", prompt="Harmless.")
    assert "FORBIDDEN" not in api.last and "PIPED" not in api.last and "THE RULE" in api.last
    assert "FORBIDDEN" in project.run("sessions", "show").stdout


def test_a_refusal_after_calls_takes_their_results_along(project, api):
    project.write({"a": "TRIGGER"})
    api.play("Earlier.", Fail(400), call("read_file", path="a"), Say(stop="refusal"), "Fine.")
    project.ask()
    project.ask("-c", prompt="UNANSWERED", code=4)
    project.ask("-c", prompt="FORBIDDEN", code=6)
    project.ask("-c")
    assert not any(word in api.last for word in ("TRIGGER", "FORBIDDEN", "UNANSWERED"))
    assert "Earlier." in api.last and "Files may have changed" in api.last


def test_a_refused_message_comes_back_neither_in_one_process_nor_by_compaction(in_process, api):
    async def converse(agent):
        for prompt in ("First.", "FORBIDDEN", "Harmless."):
            await agent.run(prompt)
        await agent.compact()
        await agent.run("More.")

    api.play("One.", Say(stop="refusal"), "Fine.")
    asyncio.run(converse(Agent()))
    assert "FORBIDDEN" not in json.dumps(api.requests[2:]) and "<summary>" in api.last


@pytest.mark.parametrize(
    ("name", "output", "efforts"),
    [
        ("anthropic/claude-opus-5.5", 64_000, 5),
        ("anthropic/claude-4.6-sonnet:thinking", 64_000, 4),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-5-5", 64_000, 5),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", 64_000, 0),
        ("claude-opus-4-5@20251101", 64_000, 0),
        ("claude-opus-5-20260801", 64_000, 5),
        ("claude-opus-5-7", 64_000, 5),
        ("claude-epic-6", 64_000, 5),
        ("databricks-claude-opus-5-5", 64_000, 5),
        ("claude-opus-4-20250514", 16_000, 0),
        ("claude-3-5-haiku-latest", 16_000, 0),
        ("qwen-claude-opus-4.6-distilled", 16_000, 0),
    ],
)
def test_a_model_is_known_in_any_spelling(name, output, efforts):
    spec = spec_of(name)
    assert (spec.id, spec.max_output, len(spec.efforts)) == (name, output, efforts)


def test_a_model_is_priced_in_any_spelling():
    million = {"input_tokens": 10**6}
    assert price(Usage("anthropic/claude-opus-5.5", "anthropic", million)) == 4
    profile = "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-5-5"
    assert price(Usage(profile, "bedrock", million)) == pytest.approx(4.4)


def test_after_many_calls_the_last_requests_end_is_still_marked(project, api):
    write(project.root, {f"f{n}": "x" for n in range(12)})
    api.play(LIST, [call("read_file", path=f"f{n}") for n in range(12)], "Done.")
    project.ask()
    _, before, after = api.requests
    assert after["messages"][2]["content"][-1] == before["messages"][-1]["content"][-1]
    assert rules.prompt(after)[: len(rules.prompt(before))] == rules.prompt(before)


def test_the_long_cache_is_asked_for_and_priced(in_process, api):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100_000}
    api.play(Say("Done.", usage=usage))
    long = Claude(long_cache=True)
    costs = [
        asyncio.run(Agent(model=each, system="Hi").run("Go.")).cost_usd
        for each in (long, helper_for(long), Claude())
    ]
    assert costs == [0.8, 0.5, 0.5]
    assert [json.dumps(each).count('"ttl": "1h"') for each in api.requests] == [2, 0, 0]


def test_a_host_without_the_long_cache_gets_the_short_one(in_process, api):
    refusal = Fail(400, "system.0.cache_control.ttl: Extra inputs are not permitted")
    api.play(lambda body: refusal if '"ttl"' in json.dumps(body) else "Done.")
    assert asyncio.run(Agent(model=Claude(long_cache=True)).run("Go.")).answer == "Done."
    assert "cache_control" in api.last


def test_only_a_persons_conversation_has_the_long_cache(project, api, terminal):
    project.ask()
    terminal("chat", "Go.").expect("Done.")
    assert ['"ttl"' in json.dumps(each) for each in api.requests] == [False, True]


@pytest.mark.parametrize("server", ["api", "chat"])
@pytest.mark.parametrize(("window", "answer"), [(4096, "Whole."), (32768, "Cut."), (None, "Cut.")])
def test_a_prompt_that_ollama_has_cut_is_compacted(project, request, server, window, answer):
    def ollama(body):
        return "Whole." if "<summary>" in json.dumps(body) else "Cut."

    api = request.getfixturevalue(server)
    api.loaded_in_ollama = window and [{"name": "small:latest", "context_length": window}]
    project.write({"long.txt": "some words of a line\n" * 1000})
    api.play(call("read_file", path="long.txt"), ollama)
    assert project.ask("-m", "small").stdout == f"{answer}\n"
