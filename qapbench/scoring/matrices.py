"""The raw matrices of a task's instances, for the selectors that ask for them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qapbench import corpus
from qapbench.errors import UserError, located
from qapbench.instance import Instance
from qapbench.params import TrackName, read_params


def relabelled(instance: Instance) -> Instance:
    """The same problem with no name, and with its facilities and its locations each in a random order."""
    random = np.random.RandomState(int(instance.hash[:8], 16))
    facilities, locations = random.permutation(instance.n), random.permutation(instance.n)
    return Instance(
        distances=instance.distances[locations][:, locations],
        flows=instance.flows[:, facilities][:, :, facilities],
    )


def load(root: Path, track: TrackName, hashes: Sequence[str], work: Path) -> list[Instance]:
    """Exactly these instances, rebuilt or downloaded, checked and relabelled. A missing one is an error."""
    entries = {entry.hash: entry for entry in corpus.entries(root, read_params(root), track, work)}
    if absent := [key for key in hashes if key not in entries]:
        raise UserError(
            f"it asks for matrices, and params.yaml no longer selects {len(absent):,} of the {track} "
            "instances in dataset/; run `dvc repro`"
        )
    with located("it asks for matrices, and is scored on all instances or on none"):
        return [relabelled(entries[key].load()) for key in corpus.progress(hashes, "Loading matrices")]
