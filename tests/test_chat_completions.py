"""`--provider openai`: the API itself, each host's habits, and changing provider."""

import asyncio
import io
import json
from contextlib import suppress

import pytest
from PIL import Image
from support import rules
from support.api import KEY, Fail, Raw, Say, bash, call
from support.chat_api import CHAT_KEY, chunk, refuse, stream

from agentcli import Agent, ChatCompletions
from agentcli.errors import TransientError
from agentcli.events import Usage
from agentcli.model import switched
from agentcli.model.chat.reasoning import TagSplitter
from agentcli.model.chat.stream import ChatFold
from agentcli.model.prices import price
from agentcli.session import Session

LIST = call("list_files")
PDF = b"%PDF-1.4\nnothing\n%%EOF\n"
TO_CLAUDE = ("--provider", "anthropic", "-m", "opus")


def piece(name=None, arguments="", **more):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


def replies(chat):
    return [each for each in chat.requests[-1]["messages"] if each["role"] == "assistant"]


def png():
    Image.new("RGB", (4, 4)).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def test_calls_lead_to_an_answer_and_each_request_extends_the_last(project, chat):
    project.write({"a.py": "x = 1\n"})
    chat.play(["Looking.", call("read_file", path="a.py"), call("read_file", path="b")], "One.")
    done = project.ask()
    assert (done.stdout, done.stderr) == ("One.\n", "")
    assert chat.results[0] == "1|x = 1" and chat.results[1].startswith("Error: ")
    first, second = chat.requests
    assert second["messages"][:2] == first["messages"] and len(first["tools"]) >= 7
    assert chat.headers["authorization"] == f"Bearer {CHAT_KEY}" and KEY not in str(chat.headers)


@pytest.mark.parametrize(
    ("model", "usage", "output", "cost"),
    [
        ("gpt-5", {"prompt_tokens_details": {"cached_tokens": 800}}, 50, 0.00085),
        ("openai/gpt-5", {"prompt_cache_hit_tokens": 800, "total_tokens": 1150}, 150, 0.00185),
        ("any/thing", {"prompt_tokens_details": {"cached_tokens": 800}, "cost": 0.5}, 50, 0.5),
        ("gpt-oss-20b", {"prompt_tokens_details": {"cached_tokens": 800}}, 50, None),
    ],
)
def test_cached_tokens_and_prices(project, chat, model, usage, output, cost):
    chat.play(Say("Hi.", usage={"prompt_tokens": 1000} | usage))
    result = project.result("-m", model)
    assert list(result["usage"].values()) == [200, 0, 800, output]
    assert result["cost_usd"] == cost


def test_a_hosts_own_prices_apply():
    usage = {"input_tokens": 10**6}
    assert price(Usage("deepseek-v4-pro", "openai", usage | {"host": "api.deepseek.com"})) > 0
    assert price(Usage("deepseek-v4-pro", "openai", usage | {"host": "localhost"})) is None


def test_a_stream_without_a_count_still_spends_the_budget(project, chat):
    chat.play(Say("x", breaks="cut"))
    project.ask("--max-budget-usd", "0.001", code=5)
    assert len(chat.requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        Fail(429),
        refuse("upstream", 502),
        *(Say("WRONG", bash("touch ran"), breaks=how) for how in ("cut", "ends", "garbage")),
        stream(chunk(content="WRONG"), {"error": {"code": 502, "message": "Provider gone"}}),
        stream(chunk("error", content="WRONG"), "[DONE]"),
        stream(chunk("insufficient_system_resource", content="WRONG"), "[DONE]"),
        stream(piece("bash", '{"command": "WRONG'), "[DONE]"),
        Raw(""),
    ],
)
def test_a_passing_fault_is_retried(project, chat, fault):
    chat.play(fault, "Right.")
    done = project.ask("--mode", "write")
    assert done.stdout == "Right.\n" and "Retrying" in done.stderr
    assert not (project.root / "ran").exists() and "WRONG" not in chat.last


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        (refuse("Incorrect API key", 401), 3, "Incorrect API key"),
        (Raw('[{"error": {"message": "API key not valid."}}]', 400), 3, "API key not valid"),
        (refuse("Check your plan", 429, code="insufficient_quota"), 4, "Check your plan"),
        (refuse("Provider returned error", metadata={"raw": "the cause"}), 4, "the cause"),
        (Raw("404 page not found", 404, "text/plain"), 4, "base URL"),
        (Raw('{"error": "Unexpected endpoint or method."}'), 4, "Unexpected endpoint"),
        (Raw("<!doctype html>"), 4, "web page"),
        (refuse("gemma does not support tools"), 4, "served with tools"),
        (Say("Cut", bash("touch ran"), stop="max_tokens"), 5, "max_tokens"),
        (Say("Some", stop="refusal"), 6, "declined"),
        (stream(chunk(refusal="Not "), chunk("stop", refusal="this.")), 6, "Not this."),
    ],
)
def test_a_final_failure_takes_one_request(project, chat, fault, code, said):
    chat.play(fault)
    assert said in project.ask("--mode", "write", code=code).stderr
    assert len(chat.requests) == 1 and not (project.root / "ran").exists()


@pytest.mark.parametrize(
    "response",
    [
        stream(chunk("stop", content="Whole.")),
        stream(chunk("stop", content="Whole."), "{oops"),
        stream(chunk("stop", content="Whole."), breaks="cut"),
        stream(chunk("stop", content="Whole."), "[DONE]", breaks="stall"),
        stream(chunk(content="Whole."), "[DONE]"),
        stream({"choices": []}, chunk("stop", content="Who"), chunk("STOP", content="le.")),
        Raw(": OPENROUTER PROCESSING\n\ndata: " + json.dumps(chunk("stop", content="Whole."))),
        Raw(json.dumps({"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]})),
        Say("<think>Hm.</think>\n\nWhole.", piece=3),
        Say("<reasoning>a</reasoning><reasoning>b</reasoning>Whole."),
    ],
)
def test_a_complete_reply_is_kept(project, chat, response):
    chat.play(response)
    assert project.ask().stdout == "Whole.\n" and len(chat.requests) == 1


@pytest.mark.parametrize("size", [1, 2, 7, 99])
@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (" <think>a < b</think>c <think>", ("a < b", "c <think>")),
        ("<table>", ("", "<table>")),
        ("<thi", ("", "<thi")),
        ("<think>never closed", ("never closed", "")),
    ],
)
def test_reasoning_in_tags_is_found_however_it_is_cut(text, parts, size):
    splitter = TagSplitter()
    found = [splitter.add(text[at : at + size]) for at in range(0, len(text), size)]
    assert tuple(map("".join, zip(*found, splitter.finish(), strict=True))) == parts


A, B = '{"command": "echo a"}', '{"command": "echo b"}'


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("bash", A, id=""), piece("bash", B, id="")],
        [piece("bash", A, index=0, id="x"), piece("bash", B, index=0, id="y")],
        [piece("bash", A, index=0, id="x"), piece("bash", B, index=1, id="x")],
        [piece("bash", A[:5], id="x"), piece(None, A[5:]), piece("bash", B, id="y")],
        [piece("bash", "{}", id="x"), piece(None, A), piece("bash", B, id="y")],
        [piece("bash", json.loads(A), index=0), piece("bash", json.loads(B), index=1)],
        [
            *(piece("bash", A[:5], index=0, id="x"), piece("bash", B[:5], index=1, id="y")),
            *(piece("bash", A[5:], index=0, id="x"), piece("", B[5:], index=1, id="z")),
        ],
    ],
    ids=["no index", "one index", "one id", "split", "empty first", "objects", "interleaved"],
)
def test_calls_are_told_apart_however_a_host_numbers_them(project, chat, pieces):
    calls = stream(*pieces, chunk("stop"), "[DONE]")
    chat.play(calls, calls, "Done.")
    project.ask()
    assert [each[0] for each in chat.results] == ["a", "b", "a", "b"]


def test_broken_arguments_and_names_can_be_sent_back(project, chat):
    chat.play([call("bash") | {"input": '{"command": '}, call("no such.tool")], "Done.")
    project.ask()
    assert "not valid JSON" in chat.results[0] and "No tool" in chat.results[1]


TEXT = {"type": "reasoning.text", "index": 0}
SEALED = {"type": "reasoning.encrypted", "index": 0, "data": "opaque"}
THOUGHT = {"type": "thinking"}


@pytest.mark.parametrize(
    ("deltas", "sent_back"),
    [
        ([{"reasoning_content": "H"}, {"reasoning_content": "m"}], {"reasoning_content": "Hm"}),
        ([{"reasoning": "Hm"}], {"reasoning": "Hm"}),
        (
            [
                {"reasoning": "H", "reasoning_details": [TEXT | {"text": "H"}]},
                {"reasoning": "m", "reasoning_details": [TEXT | {"text": "m", "signature": "s"}]},
                {"reasoning_details": [SEALED]},
            ],
            {"reasoning_details": [TEXT | {"text": "Hm", "signature": "s"}, SEALED]},
        ),
        (
            [
                {"reasoning_content": "Hm", "thinking_blocks": [THOUGHT | {"thinking": "Hm"}]},
                {"thinking_blocks": [THOUGHT | {"thinking": "Hm", "signature": "s"}]},
            ],
            {"thinking_blocks": [THOUGHT | {"thinking": "Hm", "signature": "s"}]},
        ),
    ],
    ids=["deepseek", "vllm", "openrouter", "litellm"],
)
def test_reasoning_is_shown_and_goes_back_to_its_author_alone(project, chat, deltas, sent_back):
    chat.also_takes = set(sent_back)
    thinking = [chunk(**each) for each in deltas]
    chat.play(stream(*thinking, piece("list_files", id="x"), chunk("tool_calls")), "Done.")
    lines = project.ask("--output-format", "stream-json").stdout.splitlines()
    events = [json.loads(each) for each in lines]
    assert "".join(each["text"] for each in events if each["type"] == "thinking") == "Hm"
    project.ask("-c")
    assert sent_back.items() <= replies(chat)[0].items()
    chat.also_takes = set()
    project.ask("-c", "-m", "other")


def test_a_calls_signature_and_long_id_go_back_to_their_author_alone(project, chat):
    chat.also_takes, signed = {"extra_content", "long ids"}, {"google": {"thought_signature": "s"}}
    first = piece("list_files", id="x" * 99, extra_content=signed)
    chat.play(stream(first, chunk("stop")), "Done.")
    project.ask()
    (sent,) = replies(chat)[0]["tool_calls"]
    assert (sent["id"], sent["extra_content"]) == ("x" * 99, signed)
    chat.also_takes = set()
    project.ask("-c", "-m", "other")


@pytest.mark.parametrize(
    ("options", "objection", "is_refused"),
    [
        (
            ["--effort", "max"],
            "Unsupported value: 'reasoning_effort' does not support 'max' with this model.",
            lambda body: body["reasoning_effort"] != "high",
        ),
        (["--effort", "low"], '"x" does not support thinking', lambda b: "reasoning_effort" in b),
        (
            [],
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            lambda body: body.get("reasoning_effort") != "none",
        ),
        (
            ["-m", "deployment", "--context-window", "9000"],
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            lambda body: "max_completion_tokens" not in body,
        ),
        ([], "Unknown parameter: stream_options", lambda body: "stream_options" in body),
        (
            [],
            "property 'reasoning_content' is unsupported",
            lambda body: "reasoning_content" in json.dumps(body),
        ),
        (["-m", "opus"], "Unknown key cache_control", lambda b: "cache_control" in json.dumps(b)),
    ],
)
def test_a_refused_parameter_is_put_in_another_form_once(
    project, chat, options, objection, is_refused
):
    chat.also_takes = {"reasoning_content", "cache_control"}
    script = iter([[{"type": "thinking", "thinking": "Hm"}, LIST], LIST, "Done."])
    chat.play(lambda body: refuse(objection) if is_refused(body) else next(script))
    done = project.ask(*options)
    assert done.stdout == "Done.\n" and len(chat.requests) == 4
    assert bool(done.stderr) == ("effort" in objection or "thinking" in objection)


@pytest.mark.parametrize(
    ("objection", "needed"),
    [
        ("The `reasoning_content` in the thinking mode must be passed back.", "reasoning_content"),
        ("Function call is missing a thought_signature in functionCall parts.", "extra_content"),
    ],
)
def test_a_host_that_insists_on_reasoning_takes_over_a_session(
    project, api, chat, objection, needed
):
    api.play(LIST, "First.")
    project.ask(*TO_CLAUDE)
    chat.also_takes = {needed}
    chat.play(lambda body: "Done." if needed in json.dumps(body) else refuse(objection))
    assert project.ask("-c").stdout == "Done.\n"


def test_a_session_changes_provider_both_ways(project, api, chat):
    searching = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"q": "x"}}
    hit = {"type": "web_search_result", "url": "https://example.com/hit", "encrypted_content": "e"}
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [hit]}
    api.play([searching, found, LIST | {"id": "toolu_" + "x" * 60}], "First.")
    project.ask("--web", *TO_CLAUDE)
    chat.also_takes = {"reasoning_content"}
    odd = LIST | {"id": "functions.list_files:0"}
    chat.play([{"type": "thinking", "thinking": "PRIVATE"}, odd], "Second.")
    assert "no web tools" in project.ask("-c", "--web").stderr
    assert "example.com/hit" in chat.last and "First." in chat.last
    api.play(LIST, "Third.")
    project.ask("-c", *TO_CLAUDE)
    assert "Second." in api.last and "PRIVATE" not in api.last and len(api.results) == 3
    project.ask("-c")
    project.ask("-c", *TO_CLAUDE)
    assert '"signature"' in json.dumps(rules.prompt(api.requests[-2]))
    assert json.loads(project.logs[0].read_text().splitlines()[0])["version"] == 1


def test_images_and_pdfs_follow_their_results(project, chat):
    project.write({"a.png": png(), "b.pdf": PDF})
    chat.play([call("read_file", path="a.png"), call("read_file", path="b.pdf")], "Done.")
    project.ask("-f", "a.png")
    first, *_, last = [each for each in chat.requests[-1]["messages"] if each["role"] == "user"]
    assert "image_url" in [each["type"] for each in first["content"]]
    assert [each["type"] for each in last["content"]] == ["text", "image_url", "text", "file"]


@pytest.mark.parametrize("takes_images", [True, False])
def test_a_host_is_sent_only_the_media_that_it_takes(project, chat, takes_images):
    def host(body):
        if "file_data" in json.dumps(body):
            return refuse("invalid message format")
        if "image_url" in json.dumps(body) and not takes_images:
            return refuse("image input is not supported - hint: provide the mmproj", 500)
        return "Done."

    project.write({"a.png": png(), "b.pdf": PDF})
    chat.play(host)
    assert "PDF" in project.ask("-f", "a.png", "-f", "b.pdf").stderr
    assert ("image_url" in chat.last) == takes_images


@pytest.mark.parametrize(
    ("model", "required", "strict"),
    [("gpt-5", ["a", "b"], True), ("gpt-5", ["a"], False), ("local", ["a", "b"], None)],
)
def test_a_schema_is_sent_where_it_does_not_block_calls(project, chat, model, required, strict):
    keys = {"a": {"type": "integer"}, "b": {"type": "integer"}}
    project.write({"s": json.dumps({"type": "object", "properties": keys, "required": required})})
    chat.play('{"a": "wrong"}', '{"a": 1, "b": 2}')
    assert project.result("-m", model, "--schema", "s")["data"] == {"a": 1, "b": 2}
    assert (
        chat.requests[0].get("response_format", {}).get("json_schema", {}).get("strict") is strict
    )


def test_claude_behind_a_gateway_is_cached(project, chat):
    chat.also_takes = {"cache_control"}
    chat.play(LIST, "Done.")
    project.ask("-m", "anthropic/claude-opus-5.5")
    marked = ["cache_control" in json.dumps(each) for each in chat.requests[1]["messages"]]
    assert marked == [True, True, False, True] and chat.requests[1]["max_tokens"] == 64_000


def test_a_task_of_several_windows_finishes(project, chat):
    chat.window, files = 8000, iter(range(15))
    project.write({f"f{n}": f"line of file {n}\n" * 250 for n in range(15)})

    def model(body):
        if "your summary" in json.dumps(body["messages"][-1]):
            return "SUMMARY"
        return call("read_file", path=f"f{n}") if (n := next(files, None)) is not None else "End."

    chat.play(model)
    assert project.ask().stdout == "End.\n" and "SUMMARY" in chat.last


def test_a_helper_uses_the_same_host(project, chat):
    chat.play(call("delegate", task="Look."), "Found.", "Done.")
    project.ask()
    assert chat.results[0].startswith("Found.") and chat.requests[1]["model"] == "gpt-5"


def test_doctor_and_a_missing_key_or_model(project, chat):
    report = project.run("doctor").stdout
    assert chat.url in report and "gpt-5" in report and CHAT_KEY not in report
    del project.env["OPENAI_BASE_URL"]
    del project.env["AGENT_MODEL"]
    assert "--model" in project.run("doctor", code=1).stdout
    project.env["OPENAI_BASE_URL"] = chat.url
    del project.env["OPENAI_API_KEY"]
    assert "export OPENAI_API_KEY" in project.run("doctor", code=1).stdout
    assert "OPENAI_API_KEY" in project.ask(code=3).stderr and not project.logs


def test_a_missing_extra_is_named(project, chat):
    project.write({"site/sitecustomize.py": "import sys; sys.modules['openai'] = None"})
    project.env["PYTHONPATH"] = str(project.root / "site")
    assert "[openai] extra" in project.ask(code=2).stderr


def test_little_of_the_sdk_is_loaded(project, chat):
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = [line.rpartition("|")[2].strip() for line in project.ask().stderr.splitlines()]
    assert 5 < sum(name.startswith("openai") for name in loaded) < 100
    assert not any(name.startswith("anthropic") for name in loaded)


def test_a_refused_effort_says_nothing_about_another(chat, in_process):
    async def converse(agent):
        await agent.run("Go.")
        agent.model = switched(agent.model, effort="low")
        await agent.run("More.")

    chat.play(refuse("reasoning_effort cannot be 'max'"), "Done.")
    asyncio.run(converse(Agent(model=ChatCompletions("m", effort="max"))))
    assert [each["reasoning_effort"] for each in chat.requests] == ["max", "high", "low"]


@pytest.mark.parametrize("odd", [None, 7, "", "\ud800", [], [1], {}, {"a": None}, True])
def test_an_odd_value_anywhere_in_a_chunk_is_a_reply_or_a_retry(odd):
    usage = {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 1}, "cost": 1}
    chunks = [
        chunk(reasoning="a", reasoning_details=[TEXT | {"text": "a"}], content="Hi", refusal=""),
        chunk(content="!"),
        piece("bash", A, index=0, id="x"),
        chunk("stop") | {"usage": usage},
    ]
    for changed in with_one_value_replaced(chunks, odd):
        fold = ChatFold(lambda event: None, "author", 9)
        with suppress(TransientError):
            for each in changed:
                fold.add(each)
            Session().add_reply(fold.reply())
        price(Usage("gpt-5", "openai", fold.usage()))


def with_one_value_replaced(value, odd):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        for new in (odd, *with_one_value_replaced(value[key], odd)):
            changed = value.copy()
            changed[key] = new
            yield changed
