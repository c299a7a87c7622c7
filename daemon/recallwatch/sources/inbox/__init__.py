"""Events that are sent to the daemon, from when they are durable until they are counted."""
