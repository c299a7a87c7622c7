"""The bytes of messages become objects: JSON, Avro and Protobuf."""
