"""What went wrong with a server, and whether a call may have taken effect."""

import httpx2
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import PARSE_ERROR

from taskagent.tools.errors import NoAnswer, PassingFault, ToolError
from taskagent.tools.mcp.server import Server
from taskagent.tools.mcp.transports import HttpRefusal


def connection_problem(server: Server, error: BaseException) -> str:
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
            return f"{server} did not answer as an MCP server does: {server.scrub(str(cause))[:300]}.{advice}"


def exit_problem(server: Server, stderr: str) -> str:
    last_words = " ".join(server.scrub(stderr).split())[-400:]
    return f"{server} exited. Its error output ended: {last_words}" if last_words else f"{server} exited."


def call_failure(server: Server, error: Exception) -> ToolError:
    """Whatever is not known to have done nothing, or to be the server's own answer, is NoAnswer."""
    match _cause(error):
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
        case HttpRefusal(status=status):
            return NoAnswer(f"{server} answered with HTTP {status} in place of a result.")
        case ConnectionClosedError() | httpx2.RequestError():
            return NoAnswer(f"{server} went away before it answered.")
        case MCPError(code=code, message=message) if code != PARSE_ERROR:
            return ToolError(server.scrub(message))
    return NoAnswer(f"{server} sent an answer that could not be read.")


def _was_streaming(error: Exception) -> bool:
    """Failing to connect again in order to resume a result means that the call itself was sent."""
    cause = error.__cause__
    return isinstance(cause, httpx2.RequestError) and cause.request.method != "POST"


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (error.__cause__ or error) if isinstance(error, ConnectionClosedError) else error
