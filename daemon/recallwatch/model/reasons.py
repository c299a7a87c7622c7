"""Why a figure may be withheld, in words for people."""

REASONS = {
    "no_predictions": "there are no predictions in the window",
    "no_labels": "no label has arrived for the window yet",
    "no_positives": "no positive is known in the window",
    "no_negatives": "no negative is known in the window",
    "no_amounts": "no known positive has an amount",
    "amounts_missing": "it needs the amounts, and over 2% of the items that it prices have none",
    "score_points_down": (
        "flagged items have the lower scores. If a low score means yes, give --score-direction lower, "
        "or set `score_direction: lower`. If it is how sure the decision was, say `confidence` there"
    ),
    "score_is_confidence": (
        "passed items have high scores too. If the score is the confidence in the decision, give "
        "--score-direction confidence, or set `score_direction: confidence`; if not, say `higher` there"
    ),
    "confidence_unreadable": (
        "the confidences are not chances, percentages or logarithms of chances, so flagged and passed "
        "items cannot be ranked together. Give a score that is high for a positive"
    ),
    "scores_too_close": "many scores lie closer together than they were counted, so their order is not known",
    "one_decision": "every item got the same decision",
    "too_early": "the window is too young for more than a few of its labels to have come",
    "labels_follow_score": "labels depend on the score, and these counts are not kept by score",
    "labels_follow_segment": "labels depend on a segment field, and these counts are not kept by that field",
    "unlabelled_rate": "the items with a low sample_rate get no labels, so only bounds are known",
    "unlabelled_part": "some segment, model or class gets no labels, so only bounds are known",
    "only_confirmations": "every label on a flagged item is positive, so false alarms cannot be seen",
    "nothing_flagged": "nothing was flagged, and no positive is known",
    "passed_unlabelled": "no passed item has a label, so misses cannot be seen",
    "mixed_source": "a sample of passed items seems to have reports mixed in, so only bounds are known",
    "flagged_unlabelled": "no flagged item has a label",
    "unlabelled_scores": "some ranges of the score get no labels, so only bounds are known",
    "warming_up": "the history is shorter than the horizon, so slow labels have not been seen yet",
    "labels_missing": "a label source has stopped, or sends far fewer labels than usual",
    "labels_thinned": "a source suddenly brings fewer reports, which may be lost, so only bounds are known",
    "labels_lost": "labels that did not count could change it, so only bounds are known",
    "holdout_too_small": "too few blocked items were let through, so only bounds are known",
    "judge_too_noisy": "the judge's errors are too many beside the true positives, so only bounds are known",
    "judge_uncorrected": "audits show that the judge errs, and with several classes that is not corrected",
    "audits_not_random": "the audits of the judge do not look random, so only bounds are known",
    "error_rates_contradicted": "the verdicts cannot have come from a judge with the given error_rates",
    "holdout_contradicted": "at the given holdout_rate, the reports stand for more items than were blocked",
    "several_decisions": "items have several decisions, and the setting combine does not say which counts",
    "not_probabilities": "some scores lie outside 0 to 1, so they are no probabilities",
    "one_class": "only one class is predicted, or only one is true",
    "classes_folded": "there are more classes than limits.classes, and it needs each of them apart",
    "disagreements_unlabelled": "no item that only one of the two models flagged has a label",
    "one_model_silent": "one of the two models flagged nothing",
    "several_classes": "with several classes, models are compared only if they scored the same items",
    "behind": "the daemon has not caught up with the topics",
}
