"""Topics, read in whole record batches."""

from recallwatch.internals import require_internals

require_internals(
    "kafka-python",
    "3.0.13",
    {
        "kafka:KafkaAdminClient": "_manager",
        "kafka:KafkaProducer": "_sender _unregister_cleanup",
        "kafka.producer.sender:Sender": "force_close",
        "kafka.net.connection:KafkaConnection": "_sasl_authenticate parser paused send_request init_future",
        "kafka.net.manager:KafkaConnectionManager": "_build_transport _net broker_version_data wait_for",
        "kafka.net.selector:NetworkSelector": "_io_thread call_soon_threadsafe sleep",
        "kafka.net.transport:KafkaTCPTransport": "_sock _sock_recv _protocol host getPeer",
        "kafka.protocol.parser:KafkaProtocol": "receive_bytes _validate_frame_size _process_response",
    },
)
