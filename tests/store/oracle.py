"""The meaning of the counts, written with plain dicts and sharing nothing with the product."""

from collections import Counter, defaultdict

TIE_ORDER = {None: 0, 0: 1, 1: 2}


def standing_predictions(predictions):
    first = {}
    for prediction in predictions:
        first.setdefault((str(prediction["id"]), prediction.get("model", "default")), prediction)
    return list(first.values())


def truths(predictions, sources, horizon):
    """Each standing prediction with its truth. `sources` are lists of labels, highest rank first."""
    by_id = [defaultdict(list) for _ in sources]
    for source, labels in zip(by_id, sources, strict=True):
        for label in labels:
            source[str(label["id"])].append(label)
    for prediction in standing_predictions(predictions):
        truth = None
        for source in by_id:
            labels = source.get(str(prediction["id"]), ())
            timely = [label for label in labels if abs(label["time"] - prediction["time"]) <= horizon]
            if timely and truth is None:
                truth = max(timely, key=lambda label: (label["time"], TIE_ORDER[label["label"]]))["label"]
        yield prediction, truth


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


def outcomes(predictions, sources, horizon, now, unlabelled):
    counts = Counter()
    for prediction, truth in truths(predictions, sources, horizon):
        if truth is not None:
            counts[outcome(prediction["prediction"], truth)] += 1
        elif prediction["time"] + horizon > now:
            counts["pending"] += 1
        else:
            counts[outcome(prediction["prediction"], 0) if unlabelled == "negative" else "unknown"] += 1
    return counts
