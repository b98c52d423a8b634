"""Which messages a request keeps when they do not all fit."""

import pytest

from threads.engine.engine import next_request
from threads.engine.lifecycle import History
from threads.errors import ServiceError
from threads.providers import Text, Turn
from threads.records import Profile, Run, RunOptions
from threads.testing import ScriptedModel

PROFILE = Profile(model="scripted")
RUN = Run(
    id="r", thread_id="t", assistant_id="a", profile=PROFILE, options=RunOptions(truncation="auto")
)
# A digit counts as a token, so each message is a little over 1,000.
PAST = History(tuple((Turn("user", (Text(text=digit * 1000),)),) for digit in "1234"), ())


def kept(window):
    request, _ = next_request(
        RUN, PROFILE, PAST, ScriptedModel(context_window=window), stream=False
    )
    return "".join(turn.text[0] for turn in request.turns)


@pytest.mark.parametrize(
    ("window", "messages"), [(4500, "1234"), (3500, "134"), (2500, "14"), (1500, "4")]
)
def test_the_middle_is_dropped_oldest_first_and_then_the_first(window, messages):
    assert kept(window) == messages


def test_the_newest_message_is_never_dropped():
    with pytest.raises(ServiceError, match="too many"):
        kept(1024)
