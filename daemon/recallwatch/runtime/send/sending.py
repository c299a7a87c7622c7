"""The steps of a send: ask the daemon, read the whole file, post its events, and say how far they reach."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from pathlib import Path

from msgspec import UNSET

from recallwatch.background import in_background
from recallwatch.config.loading.file import load_settings
from recallwatch.config.monitor import Monitor
from recallwatch.errors import RecallwatchError, UsageError
from recallwatch.model.events import FUTURE_TOLERANCE
from recallwatch.model.feeds import FATES
from recallwatch.model.time import SECOND, spell_time, wall_time
from recallwatch.present.words import counted
from recallwatch.runtime.files.history import History, ReadOptions, choose_stream
from recallwatch.runtime.files.layout import lay_out_stream
from recallwatch.runtime.files.loaded import EXPIRED_NOTE, fates_in_words
from recallwatch.runtime.ingest.lines import LineDecoder
from recallwatch.runtime.ingest.protocol import Receipt, mapping_digest
from recallwatch.runtime.report.counting import ProgressBar, no_progress_bar
from recallwatch.runtime.send.client import Client
from recallwatch.runtime.send.options import SendOptions
from recallwatch.runtime.send.packing import pack_file, pack_replacement
from recallwatch.runtime.send.sent import Sent
from recallwatch.sources.files.reading import FileOrTable
from recallwatch.sources.files.scratch import scratch_folder
from recallwatch.sources.inbox.shipment import pack_shipment

_POSTS_AT_ONCE = 2  # The daemon stores one while it counts the other.


def send_rows(
    given: Sequence[FileOrTable],
    options: SendOptions,
    progress_bar: ProgressBar = no_progress_bar,
) -> Sent:
    settings, now = load_settings(options.config), wall_time()
    stream = choose_stream(settings.monitors, options.monitor, options.stream)
    monitor = settings.monitors[stream.monitor]
    _refuse_false_promise(options, monitor, now)
    client = Client(
        settings.http,
        options.url,
        stream,
        mapping_digest(monitor, stream.name),
        as_admin=bool(options.replace),
    )
    no_events = pack_shipment(LineDecoder(stream, monitor).decode([b""], now, now)[0])
    client.post(no_events)  # A wrong address, token or mapping shows before a long file is read.
    through = options.complete_through
    query = {"complete_through": _in_iso(through)} if through else {}
    if options.replace:
        query["replace"] = "/".join(map(_in_iso, options.replace))
    with scratch_folder() as scratch:
        layout = lay_out_stream(stream, monitor, given, options.spelling, scratch, may_be_empty=True)
        history = History(layout, ReadOptions(options.spelling), scratch, for_report=False)
        with progress_bar("Reading") as progress:
            if options.replace:
                packed = pack_replacement(history, now, scratch, progress)
            else:
                packed = pack_file(history, now, scratch, progress)
        try:
            with progress_bar("Sending") as progress:
                receipts = list(_post_all(client, packed.bodies[:-1], progress))
                # The promise goes with the last rows, once all the others are in.
                last = packed.bodies[-1].read_bytes() if packed.bodies else no_events
                receipts.append(client.post(last, **query))
        except RecallwatchError as error:
            if options.replace:
                may_have = ". The replacement may still have been made. Run it again" * client.has_repeated
                raise type(error)(f"{error}{may_have}") from None
            raise type(error)(
                f"{error}. Some rows may have arrived. Send all again: a repeat counts once"
            ) from None
    fates = {fate: sum(getattr(one, fate) for one in receipts) for fate in (*FATES, "queued")}
    summary = f"Sent to the monitor {stream.monitor} at {client.url}:\n"
    taken_back = None
    if options.replace:
        taken_back = None if receipts[-1].taken_back is UNSET else receipts[-1].taken_back
        what = "The events" if taken_back is None else counted(taken_back, "event")
        summary += "  {} taken back, dated from {} up to {}\n".format(what, *map(spell_time, options.replace))
    summary += f"  {fates_in_words(stream.name, packed.span, fates)}"
    summary += f"\n  It is complete through {spell_time(min(through, now))}." if through else ""
    return Sent(
        **fates,
        taken_back=taken_back,
        summary=summary,
        notes=[*history.findings.notes, *_notes(receipts, client)],
    )


def _in_iso(time: int) -> str:
    return datetime.fromtimestamp(time / SECOND, UTC).isoformat()


def _refuse_false_promise(options: SendOptions, monitor: Monitor, now: int) -> None:
    if options.complete_through is None:
        return
    if topic := monitor.streams[options.stream].topic:
        raise UsageError(
            f"{options.stream} is complete as far as its topic {topic} has been read, so leave out "
            "--complete-through. For a feed that comes in batches, add a label source with no topic"
        )
    if options.complete_through > now + FUTURE_TOLERANCE:
        raise UsageError(f"--complete-through lies in the future: it is now {spell_time(now)}")


def _post_all(client: Client, bodies: Sequence[Path], progress: Callable[[float], None]) -> Iterator[Receipt]:
    under_way = deque[Future[Receipt]]()
    try:
        for number, body in enumerate(bodies):
            if len(under_way) == _POSTS_AT_ONCE:
                yield under_way.popleft().result()
            under_way.append(in_background(lambda body=body: client.post(body.read_bytes())))  # type: ignore[misc]
            progress(number / len(bodies))
        yield from (post.result() for post in under_way)
    except BaseException:
        client.is_abandoned = True
        raise


def _notes(receipts: Sequence[Receipt], client: Client) -> Iterator[str]:
    causes = Counter[tuple[str, str]]()
    for rows in (rows for receipt in receipts for rows in receipt.rejections):
        causes[rows.reason, rows.detail] += rows.count
    for (reason, detail), count in causes.items():
        yield f"{counted(count, 'row')} rejected as {reason}: {detail}."
    if any(receipt.expired for receipt in receipts):
        yield EXPIRED_NOTE
    if client.has_repeated and any(receipt.duplicate for receipt in receipts):
        yield "A request had to be repeated, so some of the rows already there may be from this send."
