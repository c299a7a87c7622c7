"""A shard's checkpoints, as entries in its partition of the tables topic."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from recallwatch.alerts.self_check import Ledger
from recallwatch.config.monitor import Monitor
from recallwatch.model.stoppages import Stoppage
from recallwatch.runtime.cluster.changelog import Extent
from recallwatch.runtime.cluster.lending import Loan
from recallwatch.runtime.cluster.shuffle import Watermarks
from recallwatch.runtime.cluster.topics import LARGEST_MESSAGE
from recallwatch.runtime.state.fingerprint import fingerprint_of
from recallwatch.runtime.state.formats import FORMAT_VERSION, decode_saved, refuse_newer
from recallwatch.runtime.state.saved import SavedMonitor, SavedTables
from recallwatch.sources.inbox.topic import InboxCursor
from recallwatch.sources.kafka.reader import Position
from recallwatch.sources.source import StreamId
from recallwatch.store.join.codebook import Codebook

_OPENS, _CLOSES = 1, 2
_NAMES_FOR_AN_ENTRY = 200  # on average, while their codes stay the same


class Header(msgspec.Struct):
    number: int = 0  # one more than that of the entry before
    time: int = 0
    clock_in_doubt: bool = False
    clock_is_borne_out: bool = False
    monitors: dict[str, SavedMonitor] = {}
    digests: dict[str, str] = {}  # by monitor; format 1 has none, so its shards are not added up
    passed_on: set[StreamId] = set()  # the streams of which it has ever sent an event
    events: Position | None = None  # where reading goes on, which a stopped monitor holds back
    joined: dict[str, int] = {}  # by monitor, the offset of the first message there that it has not counted
    inbox: InboxCursor = InboxCursor()
    fates: dict[int, list[int]] = {}  # by awaited shipment, of what was counted since the entry before
    heard: dict[int, Watermarks] = {}  # from each reading shard
    changelogs: dict[str, Extent] = {}  # by topic
    lag: dict[str, dict[str, int]] = {}  # by monitor and stream
    stored: dict[str, dict[str, int]] = {}
    stoppages: list[Stoppage] = []
    offers: dict[str, int] = {}  # by monitor, from the leading shard: see `Lending`


class Entry(msgspec.Struct):
    header: Header
    tables: SavedTables
    same_names: list[str] = []  # the monitors whose codebook is left out: that of the entry before serves
    same_ledgers: list[str] = []  # the same for the ledger of the self-check
    loans: dict[str, Loan] = {}  # the analyses on offer that no entry has had since the last whole one


class NameLog:
    """Thousands of names would outweigh the rest of an entry, so they are sent when their codes change.

    Otherwise they are sent now and then, for the counts of their recent events. The self-check's ledger is
    large too, and is sent when it changes.
    """

    def __init__(self) -> None:
        self._sent: dict[str, tuple[object, int]] = {}  # by monitor: the codes, and their entry's number
        self._ledgers: dict[str, Ledger] = {}

    def entry(self, header: Header, tables: SavedTables) -> Entry:
        entry = Entry(replace(header, monitors=dict(header.monitors)), tables)
        for name, saved in header.monitors.items():
            book, (sent, number) = saved.engine.counts.codebook, self._sent.get(name, (None, 0))
            names = sum(len(one.names) + len(one.waiting) for one in book.vocabularies)
            if (
                tables.whole is None
                and names > (header.number - number) * _NAMES_FOR_AN_ENTRY
                and book.codes == sent
            ):
                engine = replace(saved.engine, counts=replace(saved.engine.counts, codebook=Codebook()))
                entry.header.monitors[name] = replace(saved, engine=engine)
                entry.same_names.append(name)
            else:
                self._sent[name] = book.codes, header.number
            if tables.whole is None and self._ledgers.get(name) is saved.alert_state.ledger:
                state = replace(saved.alert_state, ledger=Ledger())
                entry.header.monitors[name] = replace(entry.header.monitors[name], alert_state=state)
                entry.same_ledgers.append(name)
            self._ledgers[name] = saved.alert_state.ledger
        return entry


def settings_digest(monitor: Monitor) -> str:
    """Of the settings that shards must agree on to be added up."""
    settings = monitor.threshold, sorted(monitor.shadow), monitor.window_lengths, sorted(monitor.segments)
    every = [settings, monitor.combine, fingerprint_of(monitor)]
    return xxh3_64_hexdigest(msgspec.json.encode(every, order="sorted"))


def pack_entry(entry: Entry) -> Iterator[bytes]:
    packed = memoryview(msgspec.msgpack.encode(entry))
    for start in range(0, len(packed), LARGEST_MESSAGE):
        place = (start == 0) * _OPENS | (start + LARGEST_MESSAGE >= len(packed)) * _CLOSES
        yield bytes([FORMAT_VERSION, place]) + packed[start : start + LARGEST_MESSAGE]


class EntryReader:
    def __init__(self) -> None:
        self._pieces: list[memoryview] | None = None

    def skip(self) -> None:
        """The next message does not follow the last."""
        self._pieces = None

    def take(self, message: bytes) -> Entry | None:
        version, place = message[:2]
        refuse_newer(version, "the cluster's state")
        if place & _OPENS:
            self._pieces = []
        if self._pieces is None:
            return None
        self._pieces.append(memoryview(message)[2:])
        if not place & _CLOSES:
            return None
        packed, self._pieces = b"".join(self._pieces), None
        return decode_saved(packed, version, Entry)
