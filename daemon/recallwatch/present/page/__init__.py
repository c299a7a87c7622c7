"""The status page and the HTML report. Neither loads anything from elsewhere, and a report has no script."""
