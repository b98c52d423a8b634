"""The teams that the server was started with. A page can choose only among these, by name."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from analysts.budget import Budget
from analysts.casework import is_no_model
from personas.team import Team, bundled_teams
from router.export import CaseFile
from router.router import Router
from router.work.price_table import PriceTable, read_price_table
from router.work.staff import check_team
from threads.errors import InputError
from threads.providers.models import Models
from threads.store.database import Database


class Teams:
    """Loading needs no model, so a team that cannot run says so only when it is put to work."""

    def __init__(
        self,
        sources: Sequence[str | Path],
        database: Database,
        models: Models,
        settings: Mapping[str, str],
        mask: bool,
        budget: Budget | None = None,
        prices: PriceTable | None = None,
    ) -> None:
        self._mask = mask
        self._routers: dict[str, Router] = {}
        self.has_model = not is_no_model(models.default)
        self.refused: dict[str, str] = {}
        """Why each team that needs a model is not offered, on a server that has none."""
        own_prices = read_price_table(prices or {})
        for source in sources or bundled_teams():
            try:
                # The server keeps its own threads, even where the environment points clients at it.
                router = Router.load(
                    source,
                    model=models,
                    database=database,
                    settings=settings,
                    mask=mask,
                    budget=budget,
                    prices=own_prices,
                    assistants_url="",
                )
            except InputError as error:
                if self.has_model:
                    raise
                # A team that is broken in itself fails here again, and stops the server.
                self.refused[check_team(source).name] = str(error)
                continue
            team = router.team
            first = self._routers.setdefault(team.name, router).team
            if first.source != team.source:
                raise InputError(
                    f"{first.source} and {team.source} are both called {team.name}. "
                    "Rename one folder, or serve only one."
                )

    @property
    def offered(self) -> list[Team]:
        return [router.team for router in self._routers.values()]

    def named(self, name: str) -> Router:
        if name in self.refused:
            raise InputError(self.refused[name])
        if name not in self._routers:
            raise InputError(f"Choose one of this server’s teams: {', '.join(self._routers)}.")
        return self._routers[name]

    def has_sample(self, file: CaseFile) -> bool:
        """Whether any of the case's documents is one of the made-up ones that teams come with."""
        return any(source.sha256 in self._samples for source in file.result.documents)

    @cached_property
    def _samples(self) -> set[str]:
        paths = (path for team in self.offered for path in team.samples().values())
        files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
        return {hashlib.sha256(file.read_bytes()).hexdigest() for file in files}

    def of(self, file: CaseFile) -> Router:
        if obstacle := self.obstacle(file):
            raise InputError(obstacle)
        return self._routers[file.result.team]

    def obstacle(self, file: CaseFile) -> str:
        """Why this server cannot go on with a case, if it cannot."""
        name = file.result.team
        if name in self.refused:
            why = f"This server has no model, and the team {name} needs one."
        elif name not in self._routers or self._routers[name].team.source != file.source:
            why = f"This server was not started with this case’s team, {name}."
        elif self._mask and not file.masked:
            why = "This server masks numbers, and this case was started without masking."
        else:
            return ""
        return f"{why} To go on with it, use the command line."
