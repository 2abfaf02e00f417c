"""What went wrong with a server, and whether a call may have taken effect."""

from typing import Any

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthUnavailableError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.jsonrpc import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    PARSE_ERROR,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
)

from taskagent.tools.errors import LocalError, NoAnswer, PassingFault, SignInNeeded, ToolError, tells_of_lost_answer
from taskagent.tools.mcp.oauth.client import NotAuthorized
from taskagent.tools.mcp.server import NO_SSE, Server
from taskagent.tools.mcp.transports import HttpRefusal
from taskagent.tools.mcp.wire import NeedsInput, Unfinished

# A server gives these before it runs a tool. Not INVALID_REQUEST, which the SDK also makes of an unreadable 200.
REFUSALS = {
    METHOD_NOT_FOUND,
    INVALID_PARAMS,
    HEADER_MISMATCH,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
}


def connection_problem(server: Server, error: BaseException) -> str:
    if refusal := oauth_failure(server, error):
        return str(refusal)
    match _cause(error):
        case HttpRefusal(status=401 | 403 as status):
            return f"{server} refused our credentials with HTTP {status}. Check its headers."
        case HttpRefusal(status=status):
            return f"{server} answered with HTTP {status}."
        case httpx2.RequestError() as cause:
            return server.scrub(f"{server} could not be reached: {str(cause) or type(cause).__name__}.")
        case TimeoutError():
            return f"{server} did not answer in time."
        case OSError() as cause:
            return f"{server} cannot start: {cause.strerror}."
        case cause:
            advice = " Check its url." if server.url else ""
            if server.url.partition("?")[0].rstrip("/").endswith("/sse"):
                advice = f" Check its url: {NO_SSE}."
            return f"{server} did not answer as an MCP server does: {server.scrub(str(cause))[:300]}.{advice}"


def exit_problem(server: Server, stderr: str) -> str:
    last_words = " ".join(server.scrub(stderr).split())[-400:]
    return f"{server} exited. Its error output ended: {last_words}" if last_words else f"{server} exited."


def call_failure(server: Server, error: Exception) -> ToolError:
    """Whatever is not known to have done nothing is NoAnswer."""
    if refusal := oauth_failure(server, error):
        return NoAnswer(f"The call was sent, and its answer was lost. {refusal}") if _was_streaming(error) else refusal
    match _cause(error):
        case NeedsInput() as needs:
            asks = f" It asks: {server.scrub(str(needs))[:1000]}" if str(needs) else ""
            return ToolError(f"{server} did not carry out the call. It wants input that taskagent cannot give.{asks}")
        case Unfinished():
            return NoAnswer(f"{server} kept asking to be called again, and gave no result.")
        case HttpRefusal(status=429, retry_after=seconds):
            return PassingFault(f"{server} is over its rate limit.", seconds)
        case HttpRefusal(status=401 | 403):
            return ToolError(connection_problem(server, error))
        case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.PoolTimeout() if not _was_streaming(error):
            return PassingFault(connection_problem(server, error))
        case SessionNotFoundError():
            return PassingFault(f"{server} has restarted, and did not take the call.", 0)
        case TimeoutError():
            return NoAnswer(f"{server} did not answer within {server.timeout:g} seconds.")
        case HttpRefusal(status=status, body=body) if status < 500 and status not in (408, 499):
            return ToolError(f"{server} refused the call with HTTP {status}. {server.scrub(body)[:1000]}".strip())
        case HttpRefusal(status=status):
            return NoAnswer(f"{server} answered with HTTP {status} in place of a result.")
        case ConnectionClosedError() | httpx2.RequestError():
            return NoAnswer(f"{server} went away before it answered.")
        case MCPError(code=code, message=message) if code in REFUSALS and "Output validation error" not in message:
            return ToolError(server.scrub(message))
        case MCPError(code=code, message=message) if code != PARSE_ERROR:
            return NoAnswer(f"{server} answered with error {code} in place of a result: {server.scrub(message)}")
    return NoAnswer(f"{server} sent an answer that could not be read.")


def oauth_failure(server: Server, error: BaseException) -> ToolError | None:
    """None of these is the tool's fault, and the server took no request that met one."""
    advice = server.tokens.advice if server.tokens else "An admin can connect it under Settings → Connections."
    match _cause(error):
        case NotAuthorized(error=AuthorizationRequiredError(reason="insufficient_scope", challenge=challenge)):
            scopes = " ".join(challenge.scopes if challenge else ())[:200] or "it did not say which"
            return LocalError(
                server.scrub(f"{server} needs more scopes: {scopes}. Ask for them when signing in. {advice}")
            )
        case HttpRefusal(status=401) | NotAuthorized(error=AuthorizationRequiredError(reason="no_tokens")):
            other_way = " Check its headers if it takes a key instead."
            return SignInNeeded(f"{server} asks for a sign-in. {advice}{other_way}") if server.may_use_oauth else None
        case NotAuthorized(error=OAuthUnavailableError(retry_after=seconds)) as cause:
            return PassingFault(server.scrub(f"{server} needs new tokens, which cannot be had now. {cause}"), seconds)
        case NotAuthorized() as cause:
            return SignInNeeded(server.scrub(f"{server} no longer accepts our sign-in. {cause} {advice}"))
    return None


def require_outcome(server: Server, answer: dict[str, Any]) -> None:
    """A tool's own error counts as its outcome, unless it says that the tool itself was left without an answer."""
    if answer.get("isError"):
        text = "\n".join(block["text"] for block in answer["content"] if block["type"] == "text")
        if tells_of_lost_answer(text or str(answer.get("structuredContent"))):
            raise NoAnswer(server.scrub(text or str(answer["structuredContent"])))


def _was_streaming(error: Exception) -> bool:
    """Failing to connect again in order to resume a result means that the call itself was sent."""
    cause = error.__cause__
    return isinstance(cause, httpx2.RequestError) and cause.request.method != "POST"


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (error.__cause__ or error) if isinstance(error, ConnectionClosedError) else error
