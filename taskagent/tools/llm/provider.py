"""One endpoint's client, through pydantic-ai."""

from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from taskagent.tools.errors import ToolError
from taskagent.tools.llm import failures, messages
from taskagent.tools.llm.conversation import Prompt, Reply
from taskagent.tools.llm.tiers import Endpoint
from taskagent.tools.portal import portal


class Provider:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.model = _compatible_model(endpoint) if endpoint.url else _named_model(endpoint)

    def ask(self, prompt: Prompt, seconds: float) -> Reply:
        request = partial(
            model_request,
            self.model,
            messages.history(prompt, mark_cache=self.model.system == "anthropic"),
            model_settings=self._settings(seconds),
            model_request_parameters=ModelRequestParameters(function_tools=messages.definitions(prompt.tools)),
        )
        try:
            response = portal().call(request)
        except Exception as error:
            # Not chained: the cause can quote the key, and would reach a log.
            raise failures.explain(error, self.endpoint) from None
        failures.refuse_unfinished(response, self.endpoint)
        return messages.reply(response, self.endpoint.model, self._cost(response))

    def _settings(self, seconds: float) -> ModelSettings:
        if self.endpoint.url:
            # Providers call in parallel unasked, and some models refuse the setting; llama.cpp needs it.
            return ModelSettings(request_timeout=seconds, parallel_tool_calls=True)
        # The turns slide with every step, so caching them would cost writes and bring no reads.
        return ModelSettings(request_timeout=seconds, max_retries=0, cache={"messages": False})

    def _cost(self, response: ModelResponse) -> Decimal:
        input_price, output_price, usage = self.endpoint.input_price, self.endpoint.output_price, response.usage
        if input_price is not None or output_price is not None:
            return Decimal(usage.input_tokens * (input_price or 0) + usage.output_tokens * (output_price or 0)) / 10**6
        try:
            return response.cost().total_price
        except (LookupError, ValueError):
            return Decimal(0)


@lru_cache(maxsize=8)
def provider_for(endpoint: Endpoint) -> Provider:
    return Provider(endpoint)


def _compatible_model(endpoint: Endpoint) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    # Left to itself, the SDK would send this server the environment's OpenAI key, organisation and project.
    provider = OpenAIProvider(base_url=endpoint.url, api_key=endpoint.key or "none")
    provider.client.organization = provider.client.project = None
    provider.client.max_retries = 0  # as a request's setting it would copy the client, and read the environment again
    return OpenAIChatModel(endpoint.model, provider=provider)


def _named_model(endpoint: Endpoint) -> Model:
    provider, _, name = endpoint.model.partition(":")
    advice = (
        f"Set {endpoint.setting('model')} to provider:name, with a provider such as anthropic, google or openai, "
        f"or set {endpoint.setting('url')} to an OpenAI-compatible server."
    )
    if not name:
        raise ToolError(f"The model {endpoint} is not of the form provider:name. {advice}")
    try:
        provider_class: Any = infer_provider_class(provider)
    except ValueError:
        raise ToolError(f"There is no model provider named {provider}. {advice}") from None
    except ImportError as error:
        raise ToolError(f"The model provider {provider} is not installed. {error}") from None
    credentials = {"api_key": endpoint.key} if endpoint.key else {}
    try:
        return infer_model(endpoint.model, lambda _: provider_class(**credentials))
    except (UserError, ImportError, TypeError) as error:
        hint = "" if endpoint.key else f" If it needs a key, set {endpoint.setting('key')}."
        raise ToolError(f"The model {endpoint} is not set up.{hint} {failures.detail(error, endpoint)}") from None
