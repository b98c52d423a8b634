import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from personas import PersonaError, bundled_teams, new_team
from router import Router
from tests.teams import desk, write_team
from threads import InputError


def load(team):
    return Router.load(team).team


def fault(team):
    with pytest.raises(PersonaError) as caught:
        load(team)
    return str(caught.value)


@pytest.mark.parametrize(
    ("keys", "where", "told"),
    [
        ({"ann": "contxt: task"}, "ann.md:3", "Did you mean `context`?"),
        ({"bob": "name: Ann"}, "bob.md:3", "taken by ann.md"),
        ({"ann": "analysts:\n  - bob\n  - bbo"}, "ann.md:5", "Unknown analyst `bbo`"),
        ({"ann": "must_use: [calculator]"}, "ann.md:3", "not among its `tools`"),
        ({"ann": "tools: [calculater]"}, "ann.md:3", "Did you mean `calculator`?"),
        ({"ann": "analysts: [lead]"}, ".md:", "cycle"),
        ({"ann": "analysts: [ann]"}, "ann.md:3", "cycle: ann -> ann"),
        ({"ann": "analysts: [bob, bob]"}, "ann.md:3", "listed twice"),
        ({"ann": "description: Again."}, "ann.md:3", "given twice"),
        ({"ann": "context: everything"}, "ann.md:3", "'full', 'documents' or 'task'"),
        ({"lead": "flow: sequense"}, "lead.md:3", "Did you mean `sequence`?"),
        ({"ann": "name: a/b"}, "ann.md:3", "cannot be part of a tool's name"),
        ({"ann": "example_files: [../*.md]"}, "ann.md:3", "inside the team's folder"),
        ({"ann": "examples:\n  - Note: a colon"}, "ann.md:4", "put it in quotes"),
        ({"ann": "examples:\n\t- tab"}, "ann.md:4", "not tabs"),
        ({"ann": "examples: &a [*a]"}, "ann.md:3", "quotes"),
        ({"ann": "examples: " + "[" * 5000 + "]" * 5000}, "ann.md:3", "nest"),
        ({"ann": "fields:\n  total: {typ: money}"}, "ann.md:4", "Did you mean `type`?"),
        ({"ann": "fields:\n  a: money\nfigures:\n  b: aa + 1"}, "ann.md:6", "`aa`"),
        ({"lead": "fields:\n  a: money"}, "lead.md:3", "one of its analysts"),
        ({"ann": "examples:\n  - Our #1 poem"}, "ann.md:4", "in quotes"),
        ({"ann": "output: Verdict"}, "ann.md:3", "no pydantic model"),
    ],
)
def test_a_fault_gives_its_file_line_and_cure(tmp_path, keys, where, told):
    message = fault(desk(tmp_path / "t", **keys))
    assert where in message and told in message


def test_a_description_with_a_colon_is_shown_quoted(tmp_path):
    team = write_team(tmp_path / "t", solo='description: Reads "verse": haiku, mostly')
    quoted = fault(team).partition("in quotes: ")[2]
    team = write_team(team, solo=quoted)
    assert load(team).entry.description == 'Reads "verse": haiku, mostly'


def test_all_the_files_faults_come_at_once(tmp_path):
    message = fault(desk(tmp_path / "t", ann="tols: []", bob="modle: x"))
    assert "ann.md:3" in message and "bob.md:3" in message


def test_adding_an_analyst_takes_a_file_and_a_name(tmp_path):
    team = write_team(desk(tmp_path / "t"), cy="description: Reads odes.")
    assert "Add it to `analysts` in lead.md" in fault(team)
    write_team(team, lead="analysts: [ann, bob, cy]")
    assert list(load(team).entry.analysts) == ["ann", "bob", "cy"]


def test_teams_that_use_each_other_are_a_cycle(tmp_path):
    write_team(tmp_path / "b", y="analysts: [a]")
    assert "a -> b -> a" in fault(write_team(tmp_path / "a", x="analysts: [b]"))


def test_a_broken_tools_file_gives_its_line(tmp_path):
    team = desk(tmp_path / "t")
    (team / "tools.py").write_text("import os\nimport no_such_module\n")
    assert "tools.py:2: ModuleNotFoundError" in fault(team)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff---\r\nanalysts: [ann, bob]\r\n---\r\nYou are lead.\r\n",
        "\n\n---  \nAnalysts: Ann, BOB\nmodel:\nrouting: Auto\n---\n\nYou are lead.",
        "---\ranalysts:\r  - ann.md\r  - bob\r...\rYou are lead.",
        "---\nanalysts:\xa0[ann,\xa0bob]\n---\nYou are lead.",
    ],
)
def test_a_persona_loads_as_people_save_and_type_it(tmp_path, saved):
    team = desk(tmp_path / "t")
    (team / "lead.md").unlink()
    (team / "Lead.MD").write_bytes(saved.encode())
    (team / "README.md").write_text("Not a persona.")
    entry = load(team).entry
    assert (entry.name, entry.instructions) == ("lead", "You are lead.")
    assert list(entry.analysts) == ["ann", "bob"]


def test_words_and_numbers_stay_as_typed(tmp_path):
    team = write_team(tmp_path / "t", solo="name: no\nexamples: [1.10, yes, 2026-01-02]")
    entry = load(team).entry
    assert (entry.name, entry.example_texts) == ("no", ["1.10", "yes", "2026-01-02"])


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b"", "instructions"),
        (b"review: always\nYou.", "must start"),
        ("# A\n\u2014\ntools: [x]\n\u2014\nYou.".encode(), "must start"),
        (b"---\nname: a\nYou.", "End the front"),
        ("Hé".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_is_no_persona_names_the_cause(tmp_path, data, told):
    (tmp_path / "a.md").write_bytes(data)
    assert told in fault(tmp_path)


PIECES = [
    "name",
    "analysts",
    "fields",
    "checks",
    "mcp",
    "a",
    ": ",
    "\n",
    "  ",
    "- ",
    *"[]{}\"'*&!?|#\0.",
]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_front_matter_loads_or_gives_a_located_fault(tmp_path, matter):
    (tmp_path / "a.md").write_text(f"---\n{matter}\n---\nYou are a.")
    try:
        assert load(tmp_path).entry.instructions == "You are a."
    except PersonaError as error:
        assert all("a.md:" in each for each in error.faults)


@pytest.mark.parametrize("name", bundled_teams())
def test_a_bundled_team_loads_has_a_sample_and_names_no_model(name, tmp_path):
    team = load(name)
    assert team.sample().exists()
    assert not any(member.model for member in team.entry.walk())
    assert list(load(new_team(tmp_path / "copy", name)).members) == list(team.members)


def test_an_unknown_team_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean `poetry`"):
        load("poetyr")


def test_a_wrong_model_spec_gives_its_line(tmp_path):
    with pytest.raises(PersonaError, match=r"ann\.md:3: 'llama3:8b' is not a model spec"):
        Router.load(desk(tmp_path / "t", ann="model: llama3:8b")).setup()


def test_a_tools_file_imports_its_neighbours(tmp_path):
    team = desk(tmp_path / "t", ann="tools: [one]")
    (team / "more.py").write_text("def one():\n    return 1\n")
    (team / "tools.py").write_text("from .more import one\n")
    assert load(team).members["ann"].persona.tools == ("one",)
