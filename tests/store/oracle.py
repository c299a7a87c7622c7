"""The meaning of the counts, written with plain dicts and sharing nothing with the product."""

from collections import Counter, defaultdict

TIE_ORDER = {None: 0, 0: 1, 1: 2}


def items(predictions, horizon):
    """By id, its items in order of time. Each is a list of predictions, the earliest first."""
    by_id = defaultdict(dict)
    for one in sorted(predictions, key=_precedence):
        # A model's like decisions in one sixtieth of a horizon are one prediction.
        alike = one.get("model"), bool(one["prediction"]), one["time"] // (horizon // 60)
        by_id[str(one["id"])].setdefault(alike, one)
    for id, distinct in by_id.items():
        own = []
        for one in distinct.values():
            if not own or one["time"] - own[-1][0]["time"] > horizon:
                own.append([])
            own[-1].append(one)
        yield id, own


def _precedence(prediction):
    return prediction["time"], bool(prediction["prediction"]), prediction.get("score", 0)


def standing_predictions(predictions, horizon=1 << 62):
    return [
        one for _, own in items(predictions, horizon) for item in own for one in _first_of_each_model(item)
    ]


def _first_of_each_model(item):
    first = {}
    for prediction in item:
        first.setdefault(prediction.get("model", "default"), prediction)
    return list(first.values())


def _item_of(label, items, horizon):
    """The latest that is not after it, or else the next, as long as it is within the horizon."""
    times = [[prediction["time"] for prediction in item] for item in items]
    near = [n for n, own in enumerate(times) if min(own) - horizon <= label["time"] <= max(own) + horizon]
    return max((n for n in near if min(times[n]) <= label["time"]), default=min(near, default=None))


def truths(predictions, sources, horizon):
    """Each standing prediction with its truth. `sources` are lists of labels, highest rank first."""
    by_id = [defaultdict(list) for _ in sources]
    for source, labels in zip(by_id, sources, strict=True):
        for label in labels:
            source[str(label["id"])].append(label)
    for id, own in items(predictions, horizon):
        standing = [_first_of_each_model(item) for item in own]
        given = [[(_item_of(one, standing, horizon), one) for one in source[id]] for source in by_id]
        for number, item in enumerate(standing):
            for prediction in item:
                yield prediction, _truth(prediction, number, given, horizon)


def _truth(prediction, number, given, horizon):
    for labels in given:
        timely = [
            one for n, one in labels if n == number and abs(one["time"] - prediction["time"]) <= horizon
        ]
        latest = max(timely, key=lambda label: (label["time"], TIE_ORDER[label["label"]]), default=None)
        if latest and latest["label"] is not None:
            return latest["label"]
    return None


def one_decision(predictions, combine):
    """The prediction that stands for several of one item. At one time, a flag counts as the later."""
    in_order = sorted(predictions, key=lambda prediction: (prediction["time"], prediction["prediction"]))
    if combine in ("first", "last"):
        return in_order[0 if combine == "first" else -1]
    decision = {"any": any, "all": all}[combine](prediction["prediction"] for prediction in predictions)
    return next(prediction for prediction in in_order if prediction["prediction"] == decision)


def combined(predictions, combine, *keys):
    """One prediction for each combination of these keys."""
    groups = defaultdict(list)
    for prediction in predictions:
        groups[tuple(prediction[key] for key in keys)].append(prediction)
    return [one_decision(group, combine) for group in groups.values()]


def outcome(flagged, truth):
    return {(1, 1): "tp", (1, 0): "fp", (0, 1): "fn", (0, 0): "tn"}[int(flagged), truth]


def outcomes(predictions, sources, horizon, now, unlabelled, **segment):
    counts = Counter()
    for prediction, truth in truths(predictions, sources, horizon):
        if not segment.items() <= prediction.items():
            continue
        if truth is not None:
            counts[outcome(prediction["prediction"], truth)] += 1
        elif prediction["time"] + horizon > now:
            counts["pending"] += 1
        else:
            counts[outcome(prediction["prediction"], 0) if unlabelled == "negative" else "unknown"] += 1
    return counts
