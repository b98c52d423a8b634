"""A matplotlib backend on which showing a figure saves it, unless the code has done that."""

import itertools
from pathlib import Path
from typing import Any

from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg

FOLDER = Path("/mnt/data")


class FigureCanvas(FigureCanvasAgg):
    is_saved = False

    def print_figure(self, *arguments: Any, **options: Any) -> Any:
        self.is_saved = True
        return super().print_figure(*arguments, **options)


def show(*, block: bool | None = None) -> None:
    for figure in map(pyplot.figure, pyplot.get_fignums()):
        if figure.axes and not getattr(figure.canvas, "is_saved", True):
            paths = (FOLDER / f"figure-{number}.png" for number in itertools.count(1))
            figure.savefig(next(path for path in paths if not path.exists()), bbox_inches="tight")
    pyplot.close("all")
