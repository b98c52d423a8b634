"""Small teams, and scripted models that play them."""

import textwrap

from threads.testing import ScriptedModel, call

POEM = "An old silent pond\nA frog jumps into the pond\nSplash! Silence again."


def write_team(folder, **personas):
    """Each persona's front matter, by name. Its instructions are `You are NAME.`"""
    folder.mkdir(parents=True, exist_ok=True)
    for name, keys in personas.items():
        matter = textwrap.dedent(keys).strip()
        (folder / f"{name}.md").write_text(f"---\n{matter}\n---\nYou are {name}.\n")
    return folder


def desk(folder, lead="", ann="", bob=""):
    """A router, `lead`, over the analysts `ann` and `bob`."""
    return write_team(
        folder,
        lead=f"analysts: [ann, bob]\n{lead}",
        ann=f"description: Reads haiku.\n{ann}",
        bob=f"description: Reads sonnets.\n{bob}",
    )


def delegate(name, task="Read it."):
    return call(f"run_analyst_{name}", reason=f"{name} fits.", task=task)


def speaker(request):
    return request.profile.instructions.removeprefix("You are ").partition(".")[0]


def cast(context_window=128_000, sees_images=True, **scripts):
    """One model for a team. Each persona has a list of lines, or one function of the request."""

    def cue(request):
        script = scripts[speaker(request)]
        line = script if callable(script) else script.pop(0)
        return line(request) if callable(line) else line

    return ScriptedModel(cue, context_window=context_window, sees_images=sees_images)


def asked_of(model, name):
    return [request for request in model.requests if speaker(request) == name]


def seen(request):
    """All the text of a request's conversation, tool outputs included."""
    turns = request.turns
    return "\n".join([*(turn.text for turn in turns), *outputs(request)])


def outputs(request):
    return [made.output for turn in request.turns for made in turn.calls]
