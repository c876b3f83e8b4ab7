"""Tests and nbval start from an empty store, and never touch the user's store or data."""

import os
import tempfile


def pytest_configure(config):
    if hasattr(config, "workerinput"):  # an xdist worker inherits all this, and shares the store
        return
    folder = tempfile.TemporaryDirectory(prefix="brainwash-tests-")
    config.add_cleanup(folder.cleanup)
    os.environ.update(
        BRAINWASH_RUNS=f"{folder.name}/runs",
        BRAINWASH_DATA=folder.name,
        TQDM_DISABLE="1",  # nbval compares standard error too
        OMP_NUM_THREADS="1",  # workers that each take every core run many times slower
    )
