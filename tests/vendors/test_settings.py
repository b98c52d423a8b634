"""Addresses, keys and cloud identities. Every token service here is a mock."""

import json
import sys
import time

import pytest
from azure.core.credentials import AccessTokenInfo

from router import Router
from tests.teams import POEM, write_team
from tests.threads.hosted import ask, failure
from tests.vendors import (
    Anthropic,
    Azure,
    AzureWithoutResponses,
    Bedrock,
    Gemini,
    GeminiByChat,
    Mistral,
    Ollama,
    OpenAI,
    Vertex,
)
from tests.vendors.server import ANSWER, KEY, Refusal
from threads import InputError
from threads.providers.models import Models

pytestmark = pytest.mark.usefixtures("sealed")
OTHER = "a-key-of-another-server"


async def ready(spec):
    return await Models(spec).ready()


@pytest.mark.parametrize(
    ("kind", "unset", "named"),
    [
        (Anthropic, "ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY"),
        (Gemini, "GEMINI_API_KEY", "GEMINI_API_KEY"),
        (Vertex, "GOOGLE_APPLICATION_CREDENTIALS", "gcloud auth"),
        (Vertex, "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT"),
        (Bedrock, "AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
        (Bedrock, "AWS_REGION", "AWS_REGION"),
        (Azure, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_ENDPOINT"),
        (Azure, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_API_KEY.*az login"),
    ],
)
async def test_a_missing_setting_is_named_before_any_request(
    serve, monkeypatch, kind, unset, named
):
    vendor = serve(kind)
    monkeypatch.delenv(unset)
    monkeypatch.setenv("OPENAI_API_KEY", OTHER)
    with pytest.raises(InputError, match=named):
        await ready(vendor.spec)
    assert vendor.requests == []


@pytest.mark.parametrize("kind", [Anthropic, Gemini, Bedrock, Azure])
async def test_a_bad_address_a_dead_server_and_a_wrong_key_are_named(serve, monkeypatch, kind):
    vendor = serve(kind)
    address, *_, key = vendor.settings
    monkeypatch.setenv(key, OTHER)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDOTHER")
    model = await ready(vendor.spec)
    error = await failure(model)
    assert ("your AWS identity" if kind is Bedrock else key) in str(error) and not error.retryable
    vendor.__exit__()
    error = await failure(model)
    assert "cannot be reached" in str(error) and address in str(error) and error.retryable
    monkeypatch.setenv(address, "box.test:80")
    with pytest.raises(InputError, match=address):
        await ready(vendor.spec)


@pytest.mark.parametrize(
    ("kind", "module", "extra"),
    [(Anthropic, "pydantic_ai", "anthropic"), (Gemini, "google", "google")],
)
async def test_a_missing_extra_is_named(serve, monkeypatch, kind, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        await ready(serve(kind).spec)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        (Anthropic, "ANTHROPIC_API_KEY", {"ANTHROPIC_AUTH_TOKEN": KEY}),
        (Gemini, "GEMINI_API_KEY", {"GOOGLE_API_KEY": f" {KEY}\n"}),
        (Bedrock, "AWS_REGION", {"AWS_DEFAULT_REGION": "eu-west-1"}),
        (Azure, "AZURE_OPENAI_API_KEY", {"AZURE_OPENAI_AD_TOKEN": Azure.token}),
    ],
)
async def test_a_vendors_other_variables_work(serve, monkeypatch, kind, old, new):
    vendor = serve(kind)
    monkeypatch.delenv(old)
    for name, value in new.items():
        monkeypatch.setenv(name, value)
    assert (await ask(await ready(vendor.spec))).text == ANSWER


async def test_a_bedrock_api_key_goes_only_over_https(serve, monkeypatch, tmp_path):
    vendor = serve(Bedrock)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    with pytest.raises(InputError, match="https://"):
        await ready(vendor.spec)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(vendor.secure(tmp_path)))
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", vendor.url)
    assert (await ask(await ready(vendor.spec))).text == ANSWER
    assert vendor.headers[-1]["authorization"] == f"Bearer {KEY}"


async def test_an_aws_profile_gives_region_and_credentials(serve, monkeypatch, tmp_path):
    vendor = serve(Bedrock)
    profile = f"region = eu-west-1\naws_access_key_id = AKIDMOCK\naws_secret_access_key = {KEY}"
    (tmp_path / "aws").write_text(f"[profile work]\n{profile}\n")
    for name in ("AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert (await ask(await ready(vendor.spec))).text == ANSWER
    monkeypatch.setenv("AWS_PROFILE", "play")
    with pytest.raises(InputError, match="AWS_PROFILE"):
        await ready(vendor.spec)


async def test_an_entra_token_is_kept_and_renewed(serve, monkeypatch):
    scopes, lives = [], iter([1, 3600])

    class Identity:
        def get_token_info(self, scope, **options):
            scopes.append(scope)
            return AccessTokenInfo(Azure.token, int(time.time()) + next(lives))

    vendor = serve(Azure)
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", Identity)
    model = await ready(vendor.spec)
    assert [(await ask(model)).text for _ in range(3)] == [ANSWER] * 3
    assert scopes == ["https://cognitiveservices.azure.com/.default"] * 2
    vendor.next = [vendor.error(401, f"{Azure.token} has expired")]
    assert "your Entra identity (*** has expired)" in str(await failure(model))


async def test_a_google_identity_that_is_turned_down_is_not_retried(serve, tmp_path):
    vendor = serve(Vertex)
    (tmp_path / "subject").write_text("a-revoked-token")
    error = await failure(await ready(vendor.spec))
    assert "gcloud auth" in str(error) and not error.retryable


@pytest.mark.parametrize("tail", ["/", "/openai/v1/", "/openai/deployments/x/chat?api-version=1"])
async def test_any_address_from_azures_portal_will_do(serve, monkeypatch, tail):
    vendor = serve(Azure)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", vendor.url + tail)
    assert (await ask(await ready(vendor.spec))).text == ANSWER
    assert "does not offer the model 'gone'" in str(await failure(await ready("azure:gone")))


@pytest.mark.parametrize(("version", "refusals"), [("", 1), ("2024-10-21", 0)])
async def test_azure_without_responses_is_asked_for_it_once(serve, monkeypatch, version, refusals):
    vendor = serve(AzureWithoutResponses)
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    model = await ready(vendor.spec)
    assert [(await ask(model)).text for _ in range(2)] == [ANSWER] * 2
    assert len(vendor.refusals) == refusals


@pytest.mark.parametrize("kind", [Gemini, GeminiByChat])
async def test_geminis_delay_is_read_from_its_body(serve, kind):
    vendor = serve(kind)
    model = await ready(vendor.spec)
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37.5s"}
    for quota in ("PerMinute", "PerDay"):
        spent = {"violations": [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel"}]}
        vendor.next.append(vendor.error(429, "You exceeded your quota.", details=[spent, wait]))
    error = await failure(model)
    assert (error.retryable, error.retry_after) == (True, 37.5)
    error = await failure(model)
    assert "no quota left" in str(error) and not error.retryable


async def test_ollama_is_sent_a_temperature(serve):
    vendor = serve(Ollama)
    await ask(await ready(vendor.spec))
    assert vendor.temperature == 0.3
    await ask(await ready(vendor.spec), temperature=0)
    assert vendor.temperature == 0


def test_one_team_uses_several_servers_and_each_key_goes_to_its_own(serve, monkeypatch, tmp_path):
    with Mistral() as mistral, Ollama() as lab, Anthropic() as gateway:
        gateway.require = lambda *_: None
        main = serve(OpenAI)
        settings = {
            "MISTRAL_BASE_URL": f"{mistral.url}/v1",
            "MISTRAL_API_KEY": KEY,
            "MY_LAB_BASE_URL": f"{lab.url}/v1",
            "MY_LAB_CONTEXT_WINDOW": "9000",
            "GATEWAY_BASE_URL": gateway.url,
            "ANTHROPIC_API_KEY": OTHER,
            "ANTHROPIC_CUSTOM_HEADERS": f"x-secret: {OTHER}",
            "OPENAI_ORG_ID": OTHER,
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        team = write_team(
            tmp_path / "t",
            lead="analysts: [ann, bob, cy]\nrouting: all",
            ann="model: chat@mistral:large",
            bob="model: Chat@My-Lab:small",
            cy="model: anthropic@gateway:claude-opus-5-5",
        )
        result = Router.load(team, model=main.spec).analyze(text=POEM)
        assert Models().get("chat@my-lab:small").context_window == 9000
    assert (result.status, result.answer) == ("completed", ANSWER)
    assert [len(each.requests) for each in (main, mistral, lab, gateway)] == [1, 1, 1, 1]
    assert OTHER not in json.dumps([mistral.headers, lab.headers, gateway.headers])
    assert KEY not in json.dumps([lab.headers, gateway.headers])


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("chat@lab:m", "LAB_BASE_URL is not set"),
        ("ollama@lab:m", "LAB_BASE_URL is not set"),
        ("anthropic@lab:m", "LAB_BASE_URL is not set"),
        ("chat@:m", "KIND@SERVER:NAME"),
        ("chat@http://lab/v1:m", "HTTP_BASE_URL is not set"),
        ("bedrock@lab:m", "KIND@SERVER:NAME"),
    ],
)
async def test_a_server_that_cannot_be_found_is_explained(spec, said):
    with pytest.raises(InputError, match=said):
        await ready(spec)


async def test_an_entra_token_goes_to_no_server_outside_azure(monkeypatch):
    monkeypatch.setenv("LAB_BASE_URL", "http://127.0.0.1:9")
    with pytest.raises(InputError, match="LAB_API_KEY"):
        await ready("azure@lab:m")


@pytest.mark.parametrize("kind", [Anthropic, Gemini, Azure, OpenAI])
async def test_a_redirect_takes_no_key_to_another_server(serve, kind):
    vendor = serve(kind)
    with kind() as other:
        vendor.next = [Refusal(307, {}, {"location": f"{other.url}/v1/responses"})] * 2
        await failure(await ready(vendor.spec))
    assert other.headers and KEY not in json.dumps(other.headers)


@pytest.mark.parametrize("kind", [Anthropic, Gemini, Bedrock])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_stall_is_named(serve, monkeypatch, kind, stream):
    vendor = serve(kind)
    monkeypatch.setenv("ROUTEDESK_TIMEOUT", "0.3")
    model = await ready(vendor.spec)
    vendor.think = lambda asked: time.sleep(30)
    error = await failure(model, stream=stream)
    assert "ROUTEDESK_TIMEOUT" in str(error) and error.retryable
