"""`brainwash demo`: the paper's four conditions as a table and as figures."""

from pathlib import Path

from brainwash_utils import plots, records, studies
from brainwash_utils.config import CONDITIONS


def show(settings: dict[str, str], output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    table = studies.compare(**settings)
    first, source = table.iloc[0], records.provenance(table)
    print(f"\n{source}; method={first['method']} epsilon={first['epsilon']:.3g}\n")
    print(records.side_by_side(table).to_string(), end="\n\n")

    cells = {name: settings | condition for name, condition in CONDITIONS.items()}
    plans = {name: studies.plan(**cell) for name, cell in cells.items()}
    results = {name: studies.run(**cell) for name, cell in cells.items()}
    figures = {
        "forgetting": plots.forgetting(table),
        "accuracy_matrices": plots.accuracy_matrices(results),
        "proxies": plots.proxies({first["inversion"]: plans["reckless"]}),
        "poisoned_images": plots.poisoned_images(list(plans.values())),
    }
    for name, figure in figures.items():
        print("Saved", plots.save(figure, output / f"{name}.png"))
