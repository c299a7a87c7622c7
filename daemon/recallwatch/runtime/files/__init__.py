"""A monitor's files as a history of events, for `report` and `import`."""
