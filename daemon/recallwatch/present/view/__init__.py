"""The view model: what is said of a monitor, decided and worded once.

The page, the terminal's table, the log, the gate and the alert's text only lay it out.
"""
