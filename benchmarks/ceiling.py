"""How far our selector and the papers' forests are from the honest ceiling, from the stored results.

python benchmarks/ceiling.py
"""

import numpy as np
from timing import ROOT, show

from qapbench.scoring.submissions import Store
from qapbench.studies.estimates import ratio

FORESTS = {"mqap": "liefooghe-forest", "qap": "dantas-forest"}


def row(store, scenario):
    def losses(outcome):
        return np.array(outcome["losses"].split(), float)

    def shown(sums):
        return "{:.2f} [{:.2f}, {:.2f}]".format(*ratio(1000 * sums, np.bincount(store.judge(scenario).unit)))

    ours, theirs = (
        losses(store.results(submission)[scenario]) - losses(store.baselines[scenario]["outcomes"]["ceiling"])
        for submission in store.submissions(["regret", FORESTS[store.scenarios[scenario].track]])
    )
    cells = {"Ours": shown(ours), "The forest's": shown(theirs), "Ratio": ours.sum() / theirs.sum()}
    return {"Scenario": scenario, **cells, "Ours minus half of it": shown(ours - theirs / 2)}


if __name__ == "__main__":
    store = Store(ROOT)
    show([row(store, scenario) for scenario in store.scenarios], ".2f")
