"""A caller's own objects reach its tools, and nothing else."""

import asyncio
from dataclasses import dataclass

import pytest

from analysts import Given, ToolContext, tool
from router import Router
from tests.teams import POEM, outputs, write_team
from threads.errors import InputError
from threads.testing import ScriptedModel, call


@dataclass
class User:
    name: str
    password: str = "never-to-be-stored"


def whoami(greeting: str, user: Given[User]) -> str:
    """Greet whoever asks."""
    return f"{greeting} {user.name}"


def calls_once(request):
    return outputs(request)[0] if outputs(request) else call("whoami", greeting="Hello")


@pytest.fixture
def team(tmp_path):
    return write_team(tmp_path / "solo", ann="tools: [whoami]")


async def test_calls_at_once_each_have_their_own(load, team, tmp_path):
    model = ScriptedModel(calls_once)
    router = load(team, model, tools=[whoami])
    names = [f"user {number}" for number in range(6)]
    results = await asyncio.gather(
        *(router.using(user=User(name)).analyze_async(text=POEM) for name in names)
    )
    assert [result.answer for result in results] == [f"Hello {name}" for name in names]
    assert list(model.requests[0].profile.tools[0].parameters["properties"]) == ["greeting"]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.db*") if path.is_file())
    assert b"never-to-be-stored" not in stored


def test_a_missing_object_is_named_before_any_call(team):
    router = Router.load(team, model=(model := ScriptedModel()), tools=[whoami])
    router.using(user=User("Ada"))
    with pytest.raises(InputError, match=r"whoami needs your object `user`.*using\(user="):
        router.analyze(text=POEM)
    assert (model.requests, list(router.cases.list())) == ([], [])


def test_a_model_cannot_supply_one(team):
    def whoami(user: Given[str] | None = None) -> str:
        return user or "nobody"

    model = ScriptedModel(call("whoami", user="admin"), call("whoami"), lambda r: outputs(r)[1])
    assert Router.load(team, model=model, tools=[whoami]).analyze(text=POEM).answer == "nobody"
    assert "Invalid arguments" in outputs(model.requests[1])[0]


def test_a_case_that_waited_takes_the_objects_of_the_call_that_goes_on(team):
    guarded = tool(needs_approval=True)(whoami)
    router = Router.load(team, model=ScriptedModel(calls_once), tools=[guarded])
    case = router.using(user=User("Ada")).analyze(text=POEM).case_id
    with pytest.raises(InputError, match="needs your object"):
        router.answer(case, approve=True)
    assert router.using(user=User("Bo")).answer(case, approve=True).answer == "Hello Bo"


def test_one_caller_does_not_come_upon_another_s_unfinished_work(team):
    class Crash(BaseException):
        pass

    model = ScriptedModel(call("whoami", greeting="Hello"), lambda request: crash(), calls_once)

    def crash():
        raise Crash

    router = Router.load(team, model=model, tools=[whoami])
    with pytest.raises(Crash):
        router.using(user=User("Ada")).analyze(text=POEM)
    assert router.using(user=User("Bo")).analyze(text=POEM).answer == "Hello Bo"


def test_the_context_has_them_all(team):
    def whoami(greeting: str, context: ToolContext) -> str:
        return f"{sorted(context.objects)} {'never' in repr(context)}"

    router = Router.load(team, model=ScriptedModel(calls_once), tools=[whoami])
    result = router.using(db=1).using(user=User("Ada")).analyze(text=POEM)
    assert result.answer == "['db', 'user'] False"
