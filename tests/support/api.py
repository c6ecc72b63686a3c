"""A strict Messages API on loopback, which plays a script."""

import itertools
import json
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import rules
from support.batches import BATCHES, Batches

KEY = "sk-test-not-a-real-key-0000"
_numbers = itertools.count()


def call(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def bash(command, **more):
    return call("bash", command=command, **more)


def read(path, **more):
    return call("read_file", path=path, **more)


def search(pattern, **more):
    return call("search", pattern=pattern, **more)


def edit(path, old, new, **more):
    return call("edit_file", path=path, edits=[{"old": old, "new": new, **more}])


def obey(request):
    """For tasks that run side by side: runs the prompt's words after `Run: `, then answers."""
    if results_in(request):
        return "Done."
    words = request["messages"][0]["content"]
    texts = [words] if isinstance(words, str) else [each.get("text", "") for each in words]
    return bash(next(each for each in texts if "Run: " in each).partition("Run: ")[2])


class Say:
    """One reply. `breaks` is how its stream fails: cut, ends, error, garbage or stall."""

    def __init__(self, *parts, stop=None, breaks=None, piece=40, pause=0, local=False, usage=None):
        self.parts = [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]
        has_calls = any(part["type"] == "tool_use" for part in self.parts)
        self.stop = stop or ("tool_use" if has_calls else "end_turn")
        self.breaks, self.piece, self.pause, self.local = breaks, piece, pause, local
        self.usage = usage or {}

    def events(self, signature, prompt_tokens):
        usage = {"input_tokens": prompt_tokens, "output_tokens": 1} | self.usage
        yield {"type": "message_start", "message": {"role": "assistant", "usage": usage}}
        thinks = any(part["type"] == "thinking" for part in self.parts)
        parts = self.parts if thinks else [{"type": "thinking", "thinking": ""}, *self.parts]
        for index, part in enumerate(parts):
            start, deltas = self._pieces(part, "" if self.local else signature)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            if self.breaks and index == len(parts) - 1:
                return
            yield {"type": "content_block_stop", "index": index}
        details = (
            {"type": "refusal", "explanation": "Not this."} if self.stop == "refusal" else None
        )
        ending = {"stop_reason": self.stop, "stop_details": details}
        yield {
            "type": "message_delta",
            "delta": ending,
            "usage": {"output_tokens": 50} | self.usage,
        }
        yield {"type": "message_stop"}

    def _pieces(self, part, signature):
        def split(kind, key, whole):
            steps = range(0, len(whole), self.piece)
            return [{"type": kind, key: whole[at : at + self.piece]} for at in steps]

        kind = part["type"]
        if kind == "tool_use":
            start = {"type": kind, "id": f"toolu_{next(_numbers)}", "name": part["name"]}
            start |= {"id": part["id"]} if "id" in part else {}
            given = part["input"]
            whole = given if isinstance(given, str) else json.dumps(given)
            start |= {} if self.local else {"input": {}}
            return start, split("input_json_delta", "partial_json", whole)
        if kind not in ("text", "thinking"):
            return dict(part), []
        signed = [{"type": "signature_delta", "signature": signature}] if kind == "thinking" else []
        return {"type": kind, kind: ""}, split(f"{kind}_delta", kind, part[kind]) + signed


@dataclass
class Fail:
    status: int
    message: str = "It failed."
    kind: str = "api_error"
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})


@dataclass
class Raw:
    """A response given byte for byte. After it, the connection is `cut`, or left to `stall`."""

    body: str
    status: int = 200
    content_type: str = "text/event-stream"
    breaks: str | None = None


class Api:
    def __init__(self):
        self.window = 10**7
        self.requests, self.refused, self.paths = [], [], []
        self.headers = {}
        """Those of the newest request."""
        self.is_strict = True
        self.loaded_in_ollama = None
        self.times = []
        """For each request, when it arrived and when the one before it was answered."""
        self.answered = 0
        self.encode = _server_sent_event
        self.closed = threading.Event()
        self._lock, self._paused = threading.Lock(), False
        self.batches = Batches(self)
        self.play("Done.")
        server = type("Server", (_Server,), {"api": self})
        self._server = server(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(None,), daemon=True).start()

    def close(self):
        self.closed.set()
        self._server.socket.shutdown(socket.SHUT_RDWR)  # wakes it, so that it need not poll
        self._server.shutdown()
        self._server.server_close()

    def play(self, *script):
        """The last line repeats. A line may be a function of the request."""
        self._script = itertools.chain(script, itertools.repeat(script[-1]))

    def answer(self, path, body):
        with self._lock:
            try:
                signature, size = "unchecked", 1000
                if self.is_strict:
                    rules.check(body, may_prefill=self._paused)
                    signature, size = rules.signature(body), rules.tokens(body)
            except rules.Invalid as error:
                self.refused.append(str(error))
                return Fail(400, str(error), "invalid_request_error"), None
            if size > self.window:
                return Fail(400, f"prompt is too long: {size} tokens > {self.window} maximum"), None
            self.requests[len(self.requests) * self.is_strict :] = [body]
            self.paths.append(path)
            line = next(self._script)
        line = line(body) if callable(line) else line
        if isinstance(line, Fail | Raw):
            return line, None
        say = line if isinstance(line, Say) else Say(*(line if isinstance(line, list) else [line]))
        self._paused = say.stop == "pause_turn"
        return say, say.events(signature, size)

    @property
    def sent(self):
        return json.dumps(self.requests, ensure_ascii=False)

    @property
    def last(self):
        return json.dumps(self.requests[-1], ensure_ascii=False)

    @property
    def results(self):
        return results_in(self.requests[-1])


class ToolResult(str):
    failed = False
    blocks = ()


def results_in(body):
    found = []
    for _, part in rules.prompt(body):
        if part.get("type") == "tool_result":
            content = part["content"]
            found.append(ToolResult(content if isinstance(content, str) else content[0]["text"]))
            found[-1].failed, found[-1].blocks = part.get("is_error", False), content
    return found


def _server_sent_event(event):
    return f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def do_POST(self):
        api = self.server.api
        api.times.append((time.monotonic(), api.answered))
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/token":  # Vertex signs in first
            self._begin(200, {"content-type": "application/json"})
            self._send(b'{"access_token": "dummy", "expires_in": 3600}')
            return self._send(b"")
        if self.path.startswith(BATCHES):
            return self._serve_batches(body)
        api.headers = self.headers
        line, events = api.answer(self.path, json.loads(body))
        if isinstance(line, Raw):
            self._begin(line.status, {"content-type": line.content_type, "retry-after": "0"})
            if line.body:
                self._send(line.body.encode())
            return self._finish(line)
        if isinstance(line, Fail):
            error = {"type": "error", "error": {"type": line.kind, "message": line.message}}
            self._begin(line.status, {"content-type": "application/json", **line.headers})
            self._send(json.dumps(error).encode())
            return self._send(b"")
        is_bedrock = self.path.endswith("invoke-with-response-stream")
        kind = "application/vnd.amazon.eventstream" if is_bedrock else "text/event-stream"
        self._begin(200, {"content-type": kind})
        for event in events:
            api.answered = time.monotonic()
            self._send(api.encode(event))
            if line.pause:
                time.sleep(line.pause)
        if line.breaks == "error":
            error = {"type": "overloaded_error", "message": "Overloaded"}
            self._send(api.encode({"type": "error", "error": error}))
        elif line.breaks == "garbage":
            self._send(b"event: content_block_delta\ndata: {oops\n\n")
        return self._finish(line)

    def do_GET(self):
        if self.path != "/api/ps":
            return self._serve_batches(None)
        loaded = self.server.api.loaded_in_ollama
        self._begin(200 if loaded else 404, {"content-type": "application/json"})
        self._send(json.dumps({"models": loaded}).encode())
        return self._send(b"")

    def _serve_batches(self, body):
        status, answer = self.server.api.batches.serve(self.path, body)
        self._begin(status, {"content-type": "application/json", "retry-after": "0"})
        self._send(answer.encode())
        self._send(b"")

    def _finish(self, line):
        if line.breaks == "stall":
            self.server.api.closed.wait(120)
        self.close_connection = line.breaks in ("cut", "stall")
        return None if self.close_connection else self._send(b"")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, data):
        self.wfile.write(f"{len(data):x}\r\n".encode() + data + b"\r\n")
