import json

import matplotlib
import pytest

from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import find
from rlgrade.notebook.notebook import Notebook

PUBLISHED = {
    "n_hosts": 8,
    "gamma": 0.95,
    "p_detect": 0.9,
    "optimal_value_start": 0.77298,
    "q_star_via_host1": 0.76577,
    "optimal_route_len": 4,
    "n_seeds": 5,
    "learned_value_start": 0.81772,
    "seeds_value_above_optimal": 5,
    "seeds_matching_optimal": 3,
    "final_return_random_tie": 0.71668,
    "n_eps_seeds": 3,
    "eps0_final_return": 0.7750,
    "eps06_final_return": 0.2854,
    "eps_best": 0.0,
    "eps_best_return": 0.7750,
    "first_tie_value_start": 0.0,
    "first_tie_final_return": -0.00199,
    "first_tie_seeds_matching": 0,
    "first_tie_success_episodes": 5,
    "first_tie_total_episodes": 15000,
}
DATA = """names edges monitored start target p_success opt_path learned_path smoothed_random
    smoothed_first eps_values eps_final q_star_start q_learned_start"""


@pytest.mark.long
def test_the_lab_exports_the_published_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_RESULTS", str(tmp_path / "results.json"))
    matplotlib.use("agg")
    notebook, namespace = Notebook(Master(find("network-lab")).solved), {}
    for index in sorted(notebook.needs(["results", "data"]).statements):
        exec(notebook.statements[index].source, namespace)

    exported = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert exported.keys() == {"results", "data"}
    assert exported["results"] == pytest.approx(PUBLISHED, abs=5e-5)
    data = exported["data"]
    assert data.keys() == set(DATA.split())
    assert data["opt_path"] == [0, 2, 5, 6, 7]
    assert data["eps_final"] == pytest.approx([0.7750, 0.7310, 0.7194, 0.5901, 0.2854], abs=5e-5)
    assert len(data["smoothed_random"]) == len(data["smoothed_first"]) == 2901
