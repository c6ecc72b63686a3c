"""Folds Chat Completions chunks into one reply, in the Messages API's shape."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field

from agentcli.events import Emit, Json, Text, Thinking
from agentcli.model.chat.reasoning import Details, TagSplitter
from agentcli.model.connection import END
from agentcli.model.failures import classify_body
from agentcli.model.folding import BaseFold, are_whole
from agentcli.model.protocol import text_block
from agentcli.text import scrub

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_DETAIL_FIELDS = ("reasoning_details", "thinking_blocks")


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)
    """What has to go back with it: Gemini's signature."""

    def is_followed_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Whether a piece starts another call. Some hosts give every call the same index and id."""
        if not (name and self.name):
            return False
        if name != self.name or (call_id and self.id and call_id != self.id):
            return True
        may_be_over = bool(self.fragments) and self.fragments[-1].rstrip().endswith("}")
        return arguments.startswith("{") and may_be_over and are_whole("".join(self.fragments))


class ChatFold(BaseFold):
    def __init__(self, emit: Emit, author: str, prompt_size: int) -> None:
        super().__init__(emit)
        self._author, self._prompt_size = author, prompt_size
        self._has_begun = False
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._refusal: list[str] = []
        self._splitter = TagSplitter()
        self._reasoning_field = ""
        self._details: defaultdict[str, Details] = defaultdict(Details)
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}

    def _add(self, chunk: Json) -> None:
        if chunk is END:
            self.has_ended = True
            self._show(*self._splitter.finish())
            return
        for choice in chunk.get("choices") or ():
            if choice.get("error"):
                raise classify_body(200, json.dumps(choice["error"]))
            self._has_begun = True
            # A server that does not stream gives the whole `message`.
            self._add_delta(choice.get("delta") or choice.get("message") or {})
            self._stop(choice.get("finish_reason"))
        if chunk.get("usage"):
            self._counts = _counts_from(chunk["usage"])

    def _add_delta(self, delta: Json) -> None:
        for name in _REASONING_FIELDS:
            if isinstance(delta.get(name), str) and delta[name]:
                self._reasoning_field = name
                self._show(delta[name], "")
                break  # some hosts send the same under both names
        for name in _DETAIL_FIELDS:
            for piece in delta.get(name) or ():
                self._details[name].add(piece)
        content = delta.get("content") or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        self._show(*self._splitter.add(content))
        if delta.get("refusal"):
            self._refusal.append(scrub(delta["refusal"]))
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)

    def _show(self, thinking: str, text: str) -> None:
        if thinking:
            self._emit(Thinking(scrub(thinking)))
            self._thinking.append(thinking)
        if text:
            self._emit(Text(scrub(text)))
            self._text.append(text)

    def _add_to_call(self, piece: Json) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        call_id, name = str(piece.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        call = self._by_index.get(index)
        if not call or call.is_followed_by(call_id, name, arguments):
            call = self._by_index[index] = _Call()
            self._calls.append(call)
        self._by_index[None] = call
        call.id, call.name = call.id or call_id, call.name or name
        if piece.get("extra_content"):
            call.extras["extra_content"] = piece["extra_content"]
        if arguments.startswith("{") and call.fragments == ["{}"]:  # it only held their place
            call.fragments.clear()
        if arguments:
            call.fragments.append(arguments)
            self._show_progress(call.name, call.fragments)

    def _looks_whole(self) -> bool:
        whole_calls = all(
            each.fragments and are_whole("".join(each.fragments)) for each in self._calls
        )
        return bool(self._text or self._calls) and whole_calls

    def _blocks(self) -> list[Json]:
        self._show(*self._splitter.finish())
        if self._refusal:
            self._stop_reason, self._explanation = "refusal", "".join(self._refusal)
        blocks = []
        if self._thinking:  # it has no signature, so it is shown but not sent back as a block
            blocks.append({"type": "thinking", "thinking": "".join(self._thinking)})
        if self._text:
            blocks.append(text_block("".join(self._text)))
        for call in self._calls:
            arguments = "".join(call.fragments)
            blocks.append(
                {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
            )
        return blocks

    def _echo(self) -> Json:
        """Reasoning goes back in the field that it came in."""
        message: Json = {name: details.whole() for name, details in self._details.items()}
        if self._reasoning_field and not message:
            message[self._reasoning_field] = "".join(self._thinking)
        calls = {str(at): call.extras for at, call in enumerate(self._calls) if call.extras}
        return {"author": self._author, "message": message, "calls": calls}

    def usage(self) -> Json:
        """The count comes last or never, so a stream without one is billed by an estimate."""
        if self._counts or not self._has_begun:
            return super().usage()
        fragments = [*self._text, *self._thinking]
        fragments += [each for call in self._calls for each in call.fragments]
        output = sum(map(len, fragments)) // 4
        return {"input_tokens": self._prompt_size, "output_tokens": output, "estimated": True}


def _counts_from(usage: Json) -> Json:
    """Here `prompt_tokens` includes the cached ones, which the Messages API counts apart."""
    details = usage.get("prompt_tokens_details") or {}
    prompt = int(usage.get("prompt_tokens") or 0)
    read = int(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0)
    written = int(
        details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
    )
    # Gemini counts reasoning only in the total.
    output = max(
        int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt
    )
    if not (prompt or output):
        return {}
    counts = {
        "input_tokens": max(prompt - read - written, 0),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "output_tokens": output,
    }
    return counts | {key: usage[key] for key in ("cost", "is_byok") if usage.get(key) is not None}
