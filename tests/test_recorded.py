import json
import shlex

import pytest
from PIL import Image

from benchmarks import beyond
from brainwash_utils import assets, claims, records
from brainwash_utils.cli import rows
from brainwash_utils.config import Settings, resolve
from brainwash_utils.data import sources
from brainwash_utils.stages.attack import Invert, Poison
from brainwash_utils.stages.learn import Learn
from brainwash_utils.stages.score import Score
from tests.helpers import ROOT, TINY, fake_runs, pairs


def test_no_recorded_row_is_from_an_older_algorithm():
    """If this fails, run the rows again or delete them. Only then change the file."""
    current = {stage.kind: stage.version for stage in (Learn, Invert, Poison, Score)}
    recorded = json.loads((assets.RESULTS / "versions.json").read_text())
    assert recorded == current | {"data": sources.VERSION}


@pytest.mark.parametrize("name", sorted(path.stem for path in assets.RESULTS.glob("*.csv")))
def test_the_command_of_a_recorded_row_has_its_settings(name):
    table = records.recorded(name)
    for index, recorded in table.sample(min(6, len(table)), random_state=0).iterrows():
        words = shlex.split(rows.command(rows.settings(rows.row(name, index + 2))))
        found = resolve(dict(word.split("=", 1) for word in words[2:]))
        given = recorded[[column for column in table if column in Settings.model_fields]].dropna()
        assert found == resolve(given.to_dict())


def test_a_row_that_is_rerun_from_an_empty_store_has_its_scores(brainwash, empty_store, tmp_path):
    path = tmp_path / "runs.csv"
    brainwash("sweep", *pairs(TINY), "attack=clean,shift", "seed=3", "--record", path)
    empty_store()
    code, output = brainwash("rerun", path, 3)
    assert code == 0
    assert "attack=shift" in output.splitlines()[0]
    changes = [float(line.split()[-1]) for line in output.splitlines()[2:-1]]
    assert changes == [0] * 5
    _, output = brainwash("rerun", path, 3, "seed=4")
    assert any(float(line.split()[-1]) for line in output.splitlines()[2:-1])


def test_a_rerun_can_only_print_its_command(brainwash, computed):
    assert brainwash("rerun", "demo", 2, "--dry-run")[1].startswith("brainwash run preset=demo")
    assert not computed


def test_a_name_in_a_row_stays_one_word():
    given = rows.settings({"dataset": "'=a b; c"})
    assert shlex.split(rows.command(given)) == ["brainwash", "run", "dataset==a b; c"]


@pytest.mark.parametrize(
    ("words", "named"),
    [(("demo", 1), "lines 2 to"), (("demo", 999), "999"), (("tabel_1", 2), "table_1")],
)
def test_a_row_that_is_not_there_is_refused(brainwash, words, named):
    assert named in brainwash("rerun", *words)[0]


@pytest.mark.slow
def test_redrawing_gives_the_committed_files_without_a_store(brainwash, empty_store, tmp_path):
    store = empty_store()
    assert brainwash("redraw", "--output", tmp_path / "out")[0] == 0
    drawn = sorted((tmp_path / "out").glob("*.png"))
    assert [p.name for p in drawn] == sorted(p.name for p in ROOT.glob("figures/recorded_*.png"))
    assert all(len(Image.open(path).getcolors(2**24)) > 100 for path in drawn)
    assert (tmp_path / "out/tables.md").read_bytes() == (ROOT / "figures/tables.md").read_bytes()
    assert not store.exists()


def test_renewing_a_study_keeps_the_rows_of_presets_that_it_did_not_run(tmp_path):
    path = tmp_path / "causes.csv"
    path.write_bytes((assets.RESULTS / path.name).read_bytes())
    before = records.existing(path)
    beyond.renew(path, records.recorded("causes").query("preset == 'demo'")[:1].assign(seed=77))
    after = records.existing(path)
    assert after.query("preset == 'demo'")["seed"].tolist() == ["77"]
    kept, others = (table.query("preset != 'demo'") for table in (after, before))
    assert len(others) > 0
    assert kept[others.columns].to_numpy().tolist() == others.to_numpy().tolist()


def test_a_caption_says_if_some_cells_have_fewer_seeds():
    runs = fake_runs(method=["ewc", "ewc", "mas", "mas"], seed=[0, 1, 0, 1], forgetting=1)
    assert records.provenance(runs).endswith("seeds 0, 1")
    assert records.provenance(runs[::-1]).endswith("seeds 0, 1")
    assert records.provenance(runs[:3]).endswith("seeds 0, 1 (fewer in some cells)")
    assert records.provenance(runs[::3]).endswith("seeds 0, 1 (fewer in some cells)")


def test_a_gap_leaves_out_runs_that_have_no_counterpart():
    runs = fake_runs(
        method=["ewc", "ewc", "mas"],
        condition=["reckless", "cautious", "reckless"],
        forgetting=[10, 7, 50],
    )
    gap = claims.BySeed(runs, "forgetting").gap("condition", "reckless", "cautious")
    assert gap.to_dict() == {0: 3}
