"""Turns what an API says into a typed error. No other file reads an error's words."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from agentcli.errors import (
    AgentError,
    ApiError,
    AuthError,
    HistoryRejected,
    Parameter,
    ParameterRejected,
    PromptTooLong,
    RequestTooLarge,
    SchemaRejected,
    TransientError,
)
from agentcli.model.clients import proxy_variables, sdk_error
from agentcli.text import first_line, scrub

_LONGEST_READ = 3000
"""Further on, a body may quote the request, and so hold any words at all."""
_TOO_LONG = (
    r"(prompt|input) (is )?too long",  # Anthropic, Bedrock, Ollama
    r"context.?(length|window|size|limit).?(has been |was |is )?exceeded",  # OpenAI, LiteLLM
    r"(exceed\w*|(greater|longer|larger) than).{0,40}context.(length|window|size|limit)",
    r"maximum (context|prompt|model|allowed input) length",  # OpenRouter, vLLM, DeepSeek
    r"context (length (of|is) only|(the )?overflows|window exceeds)|>= n_ctx",  # LM Studio
    r"exceeded model token limit",  # Moonshot
    r"(input|prompt) token(s| count).{0,30} exceeds?\b|range of input length",  # Gemini, Alibaba
    r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",  # Hugging Face's TGI
    r"reduce the length of the (messages|prompt)|too many (input tokens|total text bytes)",
)
_WINDOW = (
    r"\d > (\d+)(?: maximum|, decrease)|tokens > (\d+)",
    r"n_ctx\W{1,6}(\d+)|max input tokens=(\d+)",
    r"(?:context|prompt|model|input) (?:length|size|window) (?:is |of )?(?:only )?\(?(\d+)",
    r"(?:limit of |tokens allowed \(?|token limit: |should be \[1, |` must be <= )(\d+)",
)
_PROMPT_ALONE = (
    r"(\d+) (?:of text input|in the messages|in your prompt)|(\d+) \+ \d+ > \d",
    r"(?:request has|you passed|contains at least) (\d+) input tokens",
)
"""Where a host adds the longest reply to the prompt, and names both."""
_THROTTLED = r"throttl|rate.?limit|too many requests|too many tokens, please wait"
_OUT_OF_MONEY = r"spend_limit_reached|insufficient_quota|budget.{0,10}exceeded"
_BAD_KEY = r"api key not valid|valid api key|authentication_error|invalid_api_key"
# In a stream, an error has no status, and is taken to be passing unless it is one of these.
_FINAL_IN_A_STREAM = (
    r"invalid.?(request|argument)|bad.?request|validationexception|not.?found|permission"
    r"|accessdenied|billing|request_too_large|unexpected endpoint"
)
_BAD_THINKING = (
    r"signature.{0,20}thinking|thinking.{0,20}signature|thinking.{0,80}cannot be modified"
    r"|corrupted thought signature|thought signature is not valid"
)
_NO_VISION = r"image input is not supported|unsupported content\[\]\.type"  # llama.cpp: a 500
_BAD_MEDIA = (
    r"image|\bpdf\b|\bdocument\b|multi.?modal|file_data|variant `file`|file input"
    r"|invalid message format|(content|part) type"
)
_BAD_SCHEMA = r"output_config\.format|output_format|response_format|\bschema\b|grammar"
_PARAMETERS: dict[Parameter, str] = {
    "reasoning with tools": r"reasoning_effort to .{1,2}none|tools with reasoning_effort",
    "effort": r"reasoning.effort|output_config\.effort|not support thinking|adaptive thinking",
    "no reasoning": r"reasoning_content.{0,40}(passed back|is missing)|missing.{0,5}reasoning_c",
    "no signature": r"missing a .?thought_signature",
    "echo": r"reasoning_(content|details)|thinking_blocks|extra_content|['`.]reasoning\b",
    "cache": r"cache_control|prompt caching",
    "usage": r"stream_options|include_usage",
    "output limit": r"max_(completion_)?tokens",
}
_ADVICE = {
    r"on-demand throughput": "Put global. or your region's prefix before the model's id.",
    r"not support tools|enable-auto-tool-choice|--jinja": "The model has to be served with tools.",
}


def classify_exception(error: Exception, sdk: Any, endpoint: str) -> AgentError | None:
    """None for an error that is classified already, or is not the API's doing."""
    import httpx2

    if isinstance(error, AgentError):
        return None
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | RecursionError):
        return TransientError("the stream held malformed data")
    if isinstance(error, sdk.APITimeoutError | httpx2.TimeoutException):
        return TransientError(f"{endpoint} went silent")
    if isinstance(error, sdk.APIConnectionError | httpx2.RequestError | OSError):
        return _connection_failure(error, endpoint)
    if isinstance(error, sdk.APIStatusError):
        response = error.response
        return classify_body(response.status_code, response.text, response.headers)
    library = type(error).__module__
    if library.startswith("botocore.eventstream"):
        return TransientError("the stream held malformed data")
    says_so = isinstance(error, RuntimeError) and "credentials" in str(error).lower()
    if (
        library.startswith(("botocore", "google.auth"))
        or says_so
        or isinstance(error, sdk_error(sdk))
    ):
        return AuthError(f"No usable credentials: {first_line(str(error), 300)}")
    return None


def _connection_failure(error: Exception, endpoint: str) -> AgentError:
    cause = str(error.__cause__ or error) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return ApiError(
            f"The certificate of {endpoint} is not trusted ({cause}). "
            "If a company proxy signs it, name the proxy's certificate in SSL_CERT_FILE."
        )
    if proxies := proxy_variables():
        cause += f"; {' and '.join(proxies)} may lead it through a proxy"
    return TransientError(f"the connection to {endpoint} failed ({cause})")


def classify_body(status: int, body: str, headers: Mapping[str, str] | None = None) -> AgentError:
    """`status` is 200 for an error that arrives inside a stream."""
    headers, error = headers or {}, _error_in(body)
    label = f"HTTP {status}" if status != 200 else error.get("type") or "error"
    message = scrub(f"{label}: {first_line(_words_of(error), 400)}")
    text = body[:_LONGEST_READ].lower().replace("\\u003e", ">").replace("\\u0027", "'")

    def says(*patterns: str) -> bool:
        return any(re.search(pattern, text) for pattern in patterns)

    if status == 200:
        status = _status_in_a_stream(error, text)
    if status in (401, 403) or (status == 400 and says(_BAD_KEY)):
        return AuthError(f"The API rejected the credentials ({message}). Check `agent doctor`.")
    if status != 429 and says(*_TOO_LONG):
        window, prompt = _number_in(text, _WINDOW), _number_in(text, _PROMPT_ALONE)
        if window and prompt and prompt < window // 2:  # nothing has to be given up
            return ParameterRejected(f"The reply would not fit ({message}).", "output limit")
        return PromptTooLong(message, window)
    if status == 413:
        return RequestTooLarge(message)
    if says(_NO_VISION):
        return HistoryRejected(message, "media")
    is_passing = status in (408, 429) or status >= 500
    if is_passing and headers.get("x-should-retry") != "false" and not says(_OUT_OF_MONEY):
        return TransientError(message, _retry_after(headers), is_rate_limit=status == 429)
    refusal = f"The API refused the request ({message})."
    if status in (400, 422):
        if says(_BAD_THINKING):
            return HistoryRejected(message, "thinking")
        for parameter, pattern in _PARAMETERS.items():
            if says(pattern):
                return ParameterRejected(refusal, parameter)
        if says(_BAD_SCHEMA):
            return SchemaRejected(refusal)
        if says(_BAD_MEDIA):
            return HistoryRejected(message, "media")
    if status == 404 and says("support image input"):  # OpenRouter
        return HistoryRejected(message, "media")
    if status in (404, 405):
        return ApiError(f"{refusal} Check --model and the base URL, which `agent doctor` shows.")
    return ApiError(" ".join([refusal, *(tip for cause, tip in _ADVICE.items() if says(cause))]))


def _error_in(body: str) -> dict[str, Any]:
    """The innermost object that describes the error. Each host wraps it differently."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return {"message": body}
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found.get("detail") or found
    return found if isinstance(found, dict) else {"message": found}


def _words_of(error: dict[str, Any]) -> str:
    words = str(error.get("message") or error.get("Message") or "no reason given")
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # what OpenRouter's own provider said
        words += f": {metadata['raw']}"
    return words


def _status_in_a_stream(error: dict[str, Any], text: str) -> int:
    if re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        return int(code)
    if re.search(_THROTTLED, text):
        return 429
    return 400 if re.search(f"{_FINAL_IN_A_STREAM}|{_BAD_KEY}", text) else 500


def _number_in(text: str, patterns: tuple[str, ...]) -> int | None:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text)
    for pattern in patterns:
        if found := re.search(pattern, text):
            return int(found[found.lastindex or 0])
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        if ":" in (value := headers.get("retry-after", "")):
            return parsedate_to_datetime(value).timestamp() - time.time()
        return float(value)
    except ValueError:
        return None
