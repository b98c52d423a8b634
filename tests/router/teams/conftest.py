import pytest

from router import Router
from router.work.staff import check_team
from threads.testing import ScriptedModel


class Players(ScriptedModel):
    """One model for a team. Each persona that may be asked has a function of the request."""

    def __init__(self, team, scripts, **settings):
        self._names = {m.persona.instructions: m.name for m in check_team(team).entry.walk()}
        super().__init__(lambda request: scripts[self.speaker(request)](request), **settings)

    def speaker(self, request):
        return self._names[request.profile.instructions]

    @property
    def speakers(self):
        return [self.speaker(request) for request in self.requests]

    def asked_of(self, name):
        return [request for request in self.requests if self.speaker(request) == name]


@pytest.fixture
def play():
    """Loads a team with scripted personas, and gives the router and its model."""

    def load(team, scripts, sees_images=True, **options):
        model = Players(team, scripts, sees_images=sees_images)
        return Router.load(team, model=model, **options), model

    return load
