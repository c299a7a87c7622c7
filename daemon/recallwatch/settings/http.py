"""The HTTP port."""

from recallwatch.settings.base import Section


class HttpSettings(Section):
    listen: str = "127.0.0.1:10465"
