"""Settings of the correction for missing labels."""

from recallwatch.settings.base import Section, spell_duration


class Estimation(Section):
    pass


def default_windows(horizon: int) -> list[str]:
    return [spell_duration(horizon * share) for share in (14 / 90, 28 / 90, 56 / 90)]
