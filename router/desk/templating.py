"""The export's templates and filters, with the desk's own."""

from functools import cache

from jinja2 import Environment

from router.desk.citation import cited
from router.desk.setbacks import cause
from router.desk.wording import called, dollars, duration, spoken, worded, words
from router.export import templating
from router.export.by_hand import changed_by_hand


@cache
def templates() -> Environment:
    environment = templating.html("router.desk")
    for each in (words, called, worded, spoken, duration, dollars, cause, cited, changed_by_hand):
        environment.filters[each.__name__] = each
    return environment
