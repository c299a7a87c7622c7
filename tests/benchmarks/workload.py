"""A seeded stream of card payments and their labels, and the counts that it must give."""

import time
from dataclasses import dataclass, field

import numpy as np

from tests.benchmarks.bulk_produce import bulk_produce

DAY = 86_400_000
SPAN = 80 * DAY
HORIZON = 90 * DAY
LONGEST_DELAY = 30 * DAY
THRESHOLD = 0.5
COUNTRIES = ("US", "DE", "GB", "FR", "ES", "IT", "NL", "BR", "IN", "JP")
MODELS = ("v7", "v8")
OUTCOMES = ("tp", "fp", "fn", "tn", "pending")
SCORE_STEPS = 10_000
# Of every so many messages, the last repeats an earlier (id, model) with other values, and the one before
# it scores an earlier id with the other model.
CYCLE = 1000
CHUNK = 1 << 16
DRAWS = ("id_high", "id_low", "earlier", "model", "score", "amount", "country", "labelled", "truth", "delay")
HEX = np.frombuffer(bytes(range(256)).hex().encode(), "<u2")
FOUR_DIGITS = np.array([f"{n:04}" for n in range(10_000)], "S4").view("<u4")


@dataclass(frozen=True)
class Workload:
    """Predictions over the `span` before `end`, keyed by id, with at most one label for each id.

    Every value is a hash of the seed and the message's number, so nothing needs to be remembered.
    """

    predictions: int = 200_000  # messages, repeats included
    labelled: float = 0.1
    features: int = 0  # unused fields in each prediction; 68 make it 1 KB
    batch_records: int = 100  # about what fits in a stock producer's 16 KiB
    partitions: int = 4
    codec: str = "none"
    seed: int = 1
    span: int = SPAN
    end: int = field(default_factory=lambda: int(time.time() * 1000))

    def write(self, broker):
        """Writes both streams to new topics of `broker`."""
        topics = [broker.create_topic(self.partitions) for _ in range(2)]
        for topic, chunks in zip(topics, self.chunks(), strict=True):
            bulk_produce(broker, topic, chunks, self.batch_records, self.codec)
        events = sum(sum(broker.end_offsets(topic)) for topic in topics)
        return Written(self, broker, *topics, events)

    def chunks(self):
        """The predictions' messages and the labels', for `bulk_produce`."""
        return self._prediction_chunks(), self._label_chunks()

    def expected(self):
        """{country or "total": {outcome: count}}. No horizon has passed, so the unlabelled are pending."""
        cells = np.zeros(len(COUNTRIES) * len(OUTCOMES), np.int64)
        for numbers in self._numbers():
            numbers = numbers[numbers % CYCLE != CYCLE - 1]
            items = self._item(numbers)
            passed = self._score(numbers) < THRESHOLD * SCORE_STEPS
            outcome = np.where(self._is_labelled(items), 2 * passed + ~self._truth(items), 4)
            cells += np.bincount(self._country(numbers) * len(OUTCOMES) + outcome, minlength=len(cells))
        table = cells.reshape(len(COUNTRIES), -1)
        rows = dict(zip(COUNTRIES, table, strict=True), total=table.sum(axis=0))
        return {name: dict(zip(OUTCOMES, row.tolist(), strict=True)) for name, row in rows.items()}

    def _numbers(self):
        for start in range(0, self.predictions, CHUNK):
            yield np.arange(start, min(start + CHUNK, self.predictions))

    def _bits(self, draw, numbers):
        """SplitMix64, which never gives two inputs the same output."""
        bits = numbers.astype(np.uint64) + np.uint64(self.seed << 48 | DRAWS.index(draw) << 40)
        bits *= 0x9E3779B97F4A7C15
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
        return bits ^ bits >> 31

    def _uniform(self, draw, numbers):
        return (self._bits(draw, numbers) >> 11) / 2**53

    def _item(self, numbers):
        """The number of the message that first carried each message's id."""
        place = numbers % CYCLE
        earlier = numbers - place + (self._uniform("earlier", numbers) * (CYCLE - 2)).astype(int)
        return np.where(place < CYCLE - 2, numbers, earlier)

    def _time(self, numbers):
        return self.end - self.span + (numbers * (self.span / self.predictions)).astype(int)

    def _score(self, numbers):
        return (self._uniform("score", numbers) ** 8 * SCORE_STEPS).astype(int)

    def _country(self, numbers):
        return (self._uniform("country", numbers) ** 2 * len(COUNTRIES)).astype(int)

    def _is_labelled(self, items):
        return self._uniform("labelled", items) < self.labelled

    def _truth(self, items):
        return self._uniform("truth", items) * SCORE_STEPS < self._score(items)

    def _ids(self, items):
        octets = np.stack([self._bits("id_high", items), self._bits("id_low", items)], axis=1).view(np.uint8)
        octets[:, 6] = octets[:, 6] & 0x0F | 0x40
        octets[:, 8] = octets[:, 8] & 0x3F | 0x80
        a, b, c, d, e = np.split(HEX[octets].view(np.uint8), [8, 12, 16, 20], axis=1)
        return _joined(a, b"-", b, b"-", c, b"-", d, b"-", e)

    def _prediction_chunks(self):
        noise = np.random.default_rng(self.seed)
        for numbers in self._numbers():
            items = self._item(numbers)
            # A repeat is always dated later than the original, so that all contenders agree on the first.
            times = np.maximum.accumulate(self._time(numbers) + (numbers % CYCLE == CYCLE - 1))
            ids = self._ids(items)
            model = (self._uniform("model", items) < 0.5) ^ (numbers % CYCLE == CYCLE - 2)
            cents = (100 * 5000 ** self._uniform("amount", numbers)).astype(int)
            whole = _digits(cents // 100, 4)
            whole[cents[:, None] // 100 < [1000, 100, 10, 1]] = 0
            features = [
                part
                for n in range(self.features)
                for part in (b'"f%02d":0.' % n, _digits(noise.integers(10_000, size=len(numbers)), 4), b",")
            ]
            values = _joined(
                *(b'{"id":"', ids, b'","time":"', *_iso(times), b'",', *features),
                *(b'"model":"', _words(MODELS, model.astype(int))),
                *(b'","score":0.', _digits(self._score(numbers), 4)),
                *(b',"amount":', whole, b".", _digits(cents % 100, 2)),
                *(b',"country":"', _words(COUNTRIES, self._country(numbers)), b'"}'),
            )
            yield ids, values, times

    def _label_chunks(self):
        labelled, label_times = [], []
        for numbers in self._numbers():
            items = numbers[(numbers % CYCLE < CYCLE - 2) & self._is_labelled(numbers)]
            # After the whole cycle, so that a label also follows the other model's prediction.
            earliest = np.minimum(self._time(items - items % CYCLE + CYCLE), self.end)
            room = np.minimum(LONGEST_DELAY, self.end - earliest)
            labelled.append(items)
            label_times.append(earliest + (self._uniform("delay", items) ** 2 * room).astype(int))
        labelled, label_times = np.concatenate(labelled), np.concatenate(label_times)
        order = np.argsort(label_times, kind="stable")
        for start in range(0, len(order), CHUNK):
            chosen = order[start : start + CHUNK]
            items, times = labelled[chosen], label_times[chosen]
            ids, label = self._ids(items), _digits(self._truth(items).astype(int), 1)
            yield (
                ids,
                _joined(b'{"id":"', ids, b'","time":"', *_iso(times), b'","label":', label, b"}"),
                times,
            )


@dataclass(frozen=True)
class Written:
    """A workload as it lies on a broker."""

    workload: Workload
    broker: object
    predictions_topic: str
    labels_topic: str
    events: int


VARIANTS = {
    "standard": {},
    "1kb-events": {"features": 68},
    "single-record-batches": {"batch_records": 1},
    "all-labelled": {"labelled": 1.0},
    "lz4": {"codec": "lz4"},
    "zstd": {"codec": "zstd"},
}


def _joined(*parts):
    """Byte matrices and constant bytes, side by side."""
    columns = [np.frombuffer(part, np.uint8)[None] if isinstance(part, bytes) else part for part in parts]
    rows = max(len(column) for column in columns)
    return np.hstack([np.broadcast_to(column, (rows, column.shape[1])) for column in columns])


def _digits(values, width):
    return FOUR_DIGITS[values].view(np.uint8).reshape(-1, 4)[:, -width:]


def _words(words, choices):
    return np.array(words, "S")[choices].view(np.uint8).reshape(len(choices), -1)


def _iso(times):
    days, clock = np.divmod(times, DAY)
    dates = np.arange(days[0], days[-1] + 1).astype("datetime64[D]").astype(str).tolist()
    return (
        *(_words(dates, days - days[0]), b"T", _digits(clock // 3_600_000, 2)),
        *(b":", _digits(clock // 60_000 % 60, 2), b":", _digits(clock // 1000 % 60, 2)),
        *(b".", _digits(clock % 1000, 3), b"Z"),
    )
