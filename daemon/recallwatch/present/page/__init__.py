"""The status page: one file of HTML, with no script, that loads nothing."""
