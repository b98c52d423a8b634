"""Whatever clients do, a thread has one active run, and no message is lost or doubled."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import openai
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.router.server.serving import LOOK, answers
from threads.errors import ServiceError
from threads.records import ACTIVE
from threads.testing import call

SIDES = st.sampled_from([0, 1])
PLANS = st.sampled_from(["answer", "call", "dawdle", "fail"])


async def obey(request):
    """A run's instructions are its plan, then its name."""
    plan, name = request.profile.instructions.split()
    if plan == "dawdle":
        await asyncio.sleep(0.03)
    if plan == "call" and not (request.turns and request.turns[-1].calls):
        return [call("look")]
    return ServiceError("No.") if plan == "fail" else f"by {name}"


def accepted(attempt):
    try:
        return attempt()
    except openai.BadRequestError:
        return None


def test_two_servers_on_one_database_keep_a_thread_whole(serve):
    servers, serial = (serve(obey), serve(obey)), itertools.count()
    assistant_id = servers[0].ids(tools=[LOOK])["assistant_id"]
    endings = set()

    def on_both(attempt):
        with ThreadPoolExecutor(2) as pool:
            results = pool.map(lambda api: accepted(lambda: attempt(api)), servers)
            return [result for result in results if result]

    class Clients(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.thread_id = servers[0].threads.create().id
            self.posted, self.started = [], []

        def runs(self):
            return servers[0].runs.list(self.thread_id, order="asc", limit=100).data

        @rule(side=SIDES)
        def post(self, side):
            message = {"role": "user", "content": f"post {next(serial)}"}
            if accepted(lambda: servers[side].messages.create(self.thread_id, **message)):
                self.posted.append(message["content"])

        @rule(plan=PLANS)
        def race_to_start(self, plan):
            def start(api):
                name = next(serial)
                return api.runs.create(
                    self.thread_id,
                    assistant_id=assistant_id,
                    instructions=f"{plan} {name}",
                    additional_messages=[{"role": "user", "content": f"for {name}"}],
                )

            self.started += on_both(start)

        @rule()
        def race_to_submit(self):
            for run in self.runs():
                if run.status == "requires_action":
                    taken = on_both(
                        lambda api, run=run: api.runs.submit_tool_outputs(**answers(run))
                    )
                    assert len(taken) == 1

        @rule(side=SIDES)
        def cancel(self, side):
            for run in self.runs()[-1:]:
                accepted(lambda run=run: servers[side].cancel(run))

        @invariant()
        def only_the_newest_run_is_active(self):
            runs = self.runs()
            assert sorted(run.id for run in runs) == sorted(run.id for run in self.started)
            assert not any(run.status in ACTIVE for run in runs[:-1])

        def teardown(self):
            expected = []
            for run in self.runs():
                run = servers[0].runs.poll(run.id, thread_id=self.thread_id)
                name = run.instructions.split()[1]
                expected += [f"for {name}", *[f"by {name}"] * (run.status == "completed")]
                endings.add(run.status)
            said = servers[1].said(self.thread_id)
            assert [text for text in said if text.startswith("post")] == self.posted
            assert [text for text in said if not text.startswith("post")] == expected

    run_state_machine_as_test(
        Clients,
        settings=settings(
            derandomize=True,
            max_examples=12,
            stateful_step_count=12,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert {"completed", "failed"} <= endings
