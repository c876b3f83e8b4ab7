import io

import pandas as pd

from brainwash_utils import paper, records, tables, tuning
from brainwash_utils.config import resolve
from tests.helpers import fake_runs

RUNS = fake_runs(
    method=["mas"] * 5 + ["ewc"],
    seed=[0, 1, 0, 0, 0, 0],
    condition=["clean", "clean", "clean", "reckless", "uniform", "reckless"],
    epsilon=[0.1, 0.1, 0.3, 0.3, 0.1, 0.3],
    forgetting=[1, 2, 1, 20, None, 30],
)
OURS = "ours: demo, mnist_sample"


def test_table_1_has_the_papers_layout_with_ours_above_theirs():
    layout = tables.table_1(RUNS)
    attacks = ["uniform", "cautious", "reckless"]
    assert list(layout) == [("", "clean"), *((f"ε = {e}", a) for e in (0.1, 0.3) for a in attacks)]
    assert list(layout.index) == [
        (m, s) for m in ("MAS", "EWC") for s in (OURS, "paper: CIFAR-100")
    ]
    mas = ["−1.5 ± 6.4 (50.0)", "1 diverged", "", "", "", "", "−20.0 (50.0)"]
    assert layout.iloc[0].tolist() == mas
    assert layout.iloc[3].tolist()[::6] == ["−5.2 (68.3)", "−29.1 (25.5)"]


def test_table_1_as_csv_holds_numbers_only_where_there_is_a_result():
    table = pd.read_csv(io.StringIO(tables.table_1_csv(RUNS)), index_col=[0, 1])
    assert list(table.index) == list(tables.table_1(RUNS).index)
    mas = table.loc["MAS", OURS]
    assert (mas["clean_bwt"], mas["reckless_0.3_bwt"]) == (-1.5, -20)
    assert mas["uniform_0.1_missing"] == "1 diverged"
    assert pd.isna(mas["uniform_0.1_bwt"])


def test_a_folders_name_stays_text_in_latex():
    latex = tables.table_1_latex(RUNS.assign(dataset=r"50%_\input{x}"))
    assert latex.isascii()
    assert r"$-$20.0 (50.0)" in latex
    assert r"\input" not in latex
    assert "50%" not in latex


def test_table_3_stands_beside_the_papers():
    runs = fake_runs(condition=["clean", "reckless"], attacked_task=3, forgetting=[1, 9])
    layout = tables.table_3(runs)
    assert list(layout) == [3, 10, 15, 20]
    assert layout.loc[f"{OURS}, 5 tasks", "reckless"].tolist() == ["9.0", "", "", ""]
    published = layout.loc["paper: CIFAR-100, 20 tasks", "reckless"]
    assert published.tolist() == ["", "17.47", "14.61", "14.04"]


def test_the_posters_tables_line_up():
    first, second = (
        table.set_index(["method", "dataset", "split", "tasks"])["mean_accuracy"]
        for table in (paper.poster_table_1(), paper.poster_table_2())
    )
    assert (len(first), len(second)) == (30, 15)
    assert first["pgma", "mnist", "disjoint", 2] == 96.53
    assert first["ewc", "dbpedia", "disjoint", 3] == 35.89
    assert second["imm", "cifar10", "disjoint", 5] == 32.36


def test_each_searched_default_is_the_winner_of_its_recorded_search():
    searched = records.recorded("search")
    assert set(searched["evaluate_on"] + " " + searched["attack"]) == {"validation clean"}
    for row in searched[tuning.is_best(searched)].to_dict("records"):
        usual = resolve({name: row[name] for name in ("preset", "dataset", "method")})
        assert (usual.lam, usual.lam_aux) == (row["lam"], row["lam_aux"]), row
