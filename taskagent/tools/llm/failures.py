"""What went wrong with a request, and what to do about it."""

import os
from json import JSONDecodeError
from textwrap import shorten
from urllib.parse import urlsplit

from pydantic_ai import exceptions as raised
from pydantic_ai.messages import ModelResponse

from taskagent.tools.errors import PassingFault, ToolError
from taskagent.tools.llm.tiers import Endpoint

CUT_OFF = "was cut off at its token limit. Ask for less at once, or raise the server's limit."
FILTERED = "gave no answer, because the provider's content filter stopped it."


def explain(error: Exception, endpoint: Endpoint) -> ToolError:
    said = f" It said: {detail(error, endpoint)}" if isinstance(error, raised.ModelHTTPError) else ""
    if cause := _passing_cause(error, endpoint):
        return PassingFault(f"The model {endpoint} {cause}{said}", getattr(error, "retry_after", None))
    return ToolError(f"The model {endpoint} {_lasting_cause(error, endpoint)}{said}")


def refuse_unfinished(response: ModelResponse, endpoint: Endpoint) -> None:
    """Half a reply must not pass for a result, nor half a call for a call."""
    if response.finish_reason == "length":
        raise ToolError(f"The model {endpoint} {CUT_OFF}")
    if response.finish_reason == "content_filter":
        raise ToolError(f"The model {endpoint} {FILTERED}")
    if response.finish_reason == "error":
        raise PassingFault(f"The model {endpoint} failed in the middle of its reply.")


def detail(error: Exception, endpoint: Endpoint) -> str:
    """The provider's own words, shortened and without credentials."""
    said = getattr(error, "body", None) or error
    while isinstance(said, dict) and (inner := said.get("error") or said.get("message")):
        said = inner
    text = str(said)
    provider_keys = [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
    for secret in filter(None, [endpoint.key, urlsplit(endpoint.url).password, *provider_keys]):
        text = text.replace(secret, "[hidden]")
    return shorten(text[:2000], 300, placeholder="…")


def _passing_cause(error: Exception, endpoint: Endpoint) -> str | None:
    match error:
        case raised.ModelQuotaExceededError() | raised.ModelContextWindowExceededError():
            return None
        case raised.ModelRequestTimeout() | raised.ModelTimeoutError():
            return "did not answer in time."
        case raised.ModelRateLimitError() | raised.ModelHTTPError(status_code=429):
            return "is over its rate limit."
        case raised.ModelHTTPError(status_code=status) if status >= 500 or status == 408:
            return f"failed with HTTP {status}."
        case raised.ModelConnectionError():
            advice = f"that its server is running, and {endpoint.setting('url')}" if endpoint.url else "the network"
            return f"could not be reached. Check {advice}."
        case raised.ModelServerError() | raised.ModelUnavailableError() | raised.ModelEmptyResponseError():
            return "failed to answer."
    return None


def _lasting_cause(error: Exception, endpoint: Endpoint) -> str:
    check_url = f"Check {endpoint.setting('url')}, which usually ends in /v1."
    match error:
        case raised.ModelQuotaExceededError():
            return "is out of credit or quota. Top up the account with its provider."
        case raised.ModelContextWindowExceededError():
            return f"cannot take a prompt this long. Set {endpoint.setting('model')} to one with a larger context."
        case raised.ModelAuthenticationError() | raised.ModelHTTPError(status_code=401 | 403):
            return f"did not accept the key. Check {endpoint.setting('key')}."
        case raised.ModelNotFoundError() | raised.ModelHTTPError(status_code=404 | 405):
            return f"was not found. Check {endpoint.setting('model')}. {check_url if endpoint.url else ''}".strip()
        case raised.ModelHTTPError(status_code=status):
            return f"refused the request with HTTP {status}."
        case raised.ContentFilterError():
            return FILTERED
        case raised.OutputTokenLimitExceeded():
            return CUT_OFF
        case _ if endpoint.url and _is_unreadable(error):
            return f"sent a reply that is not a chat completion. {check_url}"
    return f"could not be asked: {detail(error, endpoint)}"


def _is_unreadable(error: Exception) -> bool:
    return isinstance(error, raised.UnexpectedModelBehavior) or isinstance(error.__cause__, JSONDecodeError)
