"""Why a figure may be withheld, in words for people."""

REASONS = {
    "no_predictions": "there are no predictions in the window",
    "no_labels": "no label has arrived for the window yet",
    "no_positives": "no positive is known in the window",
    "no_negatives": "no negative is known in the window",
    "no_amounts": "no known positive has an amount",
    "one_decision": "every item got the same decision",
    "too_early": "the window is too young for more than a few of its labels to have come",
    "labels_follow_score": "labels depend on the score, and these counts are not kept by score",
    "nothing_flagged": "nothing was flagged, and no positive is known",
    "passed_unlabelled": "no passed item has a label, so misses cannot be seen",
    "flagged_unlabelled": "no flagged item has a label",
    "unlabelled_scores": "some ranges of the score get no labels, so only bounds are known",
    "warming_up": "the history is shorter than the horizon, so slow labels have not been seen yet",
    "labels_missing": "a label feed is dead or thin",
    "not_probabilities": "some scores lie outside 0 to 1, so they are no probabilities",
    "one_class": "only one class is predicted, or only one is true",
    "disagreements_unlabelled": "no item that only one of the two models flagged has a label",
    "one_model_silent": "one of the two models flagged nothing",
    "several_classes": "with several classes, models are compared only if they scored the same items",
    "behind": "the daemon has not caught up with the topics",
}
