from router import Router
from tests.router.desk.people import Person
from tests.router.desk.scripted import auditing_team, auditor

PASSWORD = "a made-up pässword"


def signed_in(server, name, password=PASSWORD, at="/"):
    person = Person(server, signed_in=False)
    person.page = person.send(person.get(at), "/sign-in", name=name, password=password)
    return person


def audit_desk(open_desk, folder):
    """A server with one case that waits for a sign-off."""
    model, team = auditor(("text", "Total 405.00", "405.00")), auditing_team(folder)
    server = open_desk(model, team)
    server.case = Router.load(team, model=model).analyze(text="Invoice 77\nTotal 405.00").case_id
    server.path, server.again = f"/cases/{server.case}", lambda: open_desk(model, team)
    return server
