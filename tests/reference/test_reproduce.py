import math

import numpy as np
import pytest
from matplotlib.image import imread

from rlgrade.cli import main
from rlreference.course import figures, plots
from rlreference.course.experiments import Experiments, LakeRuns, NetworkRuns
from rlreference.course.figures import FIGURES, Figure

EXPERIMENTS = Experiments()
QUICK = [figure for topic in FIGURES.values() for figure in topic if not figure.slow]


@pytest.mark.long
@pytest.mark.xdist_group("figures")  # they share their runs
@pytest.mark.parametrize("figure", QUICK, ids=lambda figure: figure.label)
def test_published_figure(figure):
    result = figure.compare(EXPERIMENTS)
    assert result.matches, f"published {figure.published}, recomputed {result.recomputed}"


@pytest.mark.parametrize(
    ("published", "computed", "matches"),
    [
        ("0.120", 0.1204, True),
        ("0.120", 0.1206, False),
        ("0.7729839586532148", 0.7729839586532146, True),
        ("0.7729839586532148", 0.7729839586532248, False),
        ("1 2", [1, 3], False),
        ("1 2", [1], False),
        ("0", math.nan, False),
    ],
)
def test_figures_are_held_to_their_digits(published, computed, matches):
    assert Figure("", published, lambda e: computed).compare(EXPERIMENTS).matches is matches


@pytest.mark.parametrize(
    ("published", "status", "verdict"), [("0.25", 0, "yes"), ("0.26", 1, "NO")]
)
def test_the_exit_status_tells_of_a_mismatch(
    published, status, verdict, monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(figures, "FIGURES", {"Sums": [Figure("1/4", published, lambda e: 1 / 4)]})
    monkeypatch.setattr(plots, "PLOTS", {})
    assert main(["reproduce", "--out", str(tmp_path)]) == status
    assert verdict in capsys.readouterr().out


def test_a_file_in_the_folders_place_is_left_alone(tmp_path, capsys):
    taken = tmp_path / "plots"
    taken.write_text("notes", encoding="utf-8")
    assert main(["reproduce", "--out", str(taken)]) == 2
    assert "as a folder" in capsys.readouterr().err
    assert taken.read_text(encoding="utf-8") == "notes"


class ShortRuns:
    """Random data in the experiments' shapes, so that drawing does not wait for training."""

    def __init__(self):
        self.draw = np.random.default_rng(0).random

    def network(self, tie="random"):
        return NetworkRuns(self.draw((5, 8, 8)), self.draw((5, 120)))

    def lake(self, step_size=None):
        return LakeRuns(*self.draw((2, 5, 16, 4)), *self.draw((2, 5, 120)))

    def regret(self, rule):
        return self.draw((3, 20)).cumsum(axis=1)


@pytest.mark.long
def test_every_plot_is_drawn(tmp_path):
    paths = list(plots.save_plots(ShortRuns(), tmp_path))
    assert len(paths) == 4
    assert all(imread(path).std() > 0.05 for path in paths)
