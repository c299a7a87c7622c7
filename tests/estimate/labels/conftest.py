import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recallwatch.model.events import POSITIVE
from tests.files.support import recallwatch
from tests.simulation.replay import START


@pytest.fixture
def reported(tmp_path):
    """Writes what was known of a world by the time `at` into files, and runs `report` on them."""

    def write(name, time, at, **columns):
        known = time <= at
        columns["time"] = (START + np.minimum(time, at)).astype("datetime64[ms]")
        table = {name: pa.array(column[known], from_pandas=True) for name, column in columns.items()}
        pq.write_table(pa.table(table), path := tmp_path / f"{name}.parquet")
        return path

    def reported(world, settings, *options, at=None, format="json"):
        at = world.time.max() if at is None else at
        columns = {"id": np.arange(len(world)), "prediction": world.flagged} | world.columns
        files = {"predictions": write("predictions", world.time, at, **columns)}
        for source, items, time, _, value in world.labels:
            files[source] = write(source, time, at, id=items, label=value == POSITIVE)
        (config := tmp_path / "config.yml").write_text(json.dumps({"monitors": {"m": settings}}))
        paths = [files[name] for name in ("predictions", *(one["name"] for one in settings["labels"]))]
        return recallwatch("report", *paths, "--config", config, "--format", format, *options)

    return reported
