"""From the body of a request to a durable shipment, and back to an account of its rows."""
