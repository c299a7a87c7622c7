"""What scoring carries from one call to the next. It is saved with the checkpoint."""

import msgspec

from recallwatch.scores.signals.flag_rate import Incident


class Memory(msgspec.Struct):
    incidents: list[Incident] = []  # of the monitor's flag rate
    model_incidents: dict[str, list[Incident]] = {}
