"""What a team would write instead of running recallwatch. `contenders.PEERS` lists them.

Each parses both streams, lets the first prediction of an (id, model) stand, keeps its time, score, amount
and country, joins a label within the horizon in either order of arrival, and counts outcomes by country.
In their favour, none has windows, corrections, expiry, validation, estimates or an exporter.
"""
