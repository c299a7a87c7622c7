import com.alibaba.fastjson2.JSON;
import com.alibaba.fastjson2.JSONObject;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.state.KeyValueBytesStoreSupplier;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.state.Stores;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/** Kafka Streams on the Processor API: one store keyed by id, with a changelog, on one stream thread. */
public final class LabelJoin {
    static final String STORE = "items";

    public static void main(String[] arguments) {
        JSONObject job = JSON.parseObject(arguments[0]);
        Tally tally = new Tally(job);
        // Ids rarely repeat, so the record cache stays off: it would only add work.
        var store = Stores.keyValueStoreBuilder(supplier(arguments[1], job), Serdes.ByteArray(), Serdes.ByteArray());
        Topology topology = new Topology()
            .addSource("predictions", job.getString("predictions_topic"))
            .addSource("labels", job.getString("labels_topic"))
            .addProcessor("predict", () -> new Items.Predictions(tally), "predictions")
            .addProcessor("label", () -> new Items.Labels(tally), "labels")
            .addStateStore(store, "predict", "label");
        KafkaStreams streams = new KafkaStreams(topology, settings(job));
        streams.setStateListener((state, previous) -> {
            if (state == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    static KeyValueBytesStoreSupplier supplier(String kind, JSONObject job) {
        if (kind.equals("rocksdb")) return Stores.persistentKeyValueStore(STORE);
        // The usual in-memory store is a tree. This one is a hash table, sized here never to evict.
        return Stores.lruMap(STORE, (int) (1.1 * job.getLongValue("events") / job.getIntValue("partitions")) + 1000);
    }

    static Properties settings(JSONObject job) {
        Properties settings = new Properties();
        settings.put("application.id", job.getString("name"));
        settings.put("bootstrap.servers", job.getString("broker"));
        settings.put("state.dir", job.getString("state_dir"));
        settings.put("default.key.serde", Serdes.ByteArraySerde.class);
        settings.put("default.value.serde", Serdes.ByteArraySerde.class);
        settings.put("rocksdb.config.setter", Tuning.class);
        settings.put("enable.metrics.push", false);
        // Either order of arrival is handled, so neither input waits for the other.
        settings.put("max.task.idle.ms", -1);
        settings.put("buffered.records.per.partition", 20_000);
        settings.put("consumer.isolation.level", "read_committed");
        settings.put("consumer.max.poll.records", 5_000);
        settings.put("consumer.receive.buffer.bytes", 1 << 20);
        settings.put("producer.batch.size", 1 << 19);
        settings.put("producer.linger.ms", 200);
        settings.put("producer.send.buffer.bytes", 1 << 20);
        return settings;
    }

    /** Nearly every lookup is a miss, which Bloom filters answer, in the write buffer as in the files. */
    public static final class Tuning implements RocksDBConfigSetter {
        private static final Cache BLOCKS = new LRUCache(512 << 20);

        @Override
        public void setConfig(String store, Options options, Map<String, Object> settings) {
            BlockBasedTableConfig table = (BlockBasedTableConfig) options.tableFormatConfig();
            options.setTableFormatConfig(table.setBlockCache(BLOCKS));
            options.setWriteBufferSize(32 << 20);
            options.setMemtablePrefixBloomSizeRatio(0.05);
            options.setMemtableWholeKeyFiltering(true);
        }

        @Override
        public void close(String store, Options options) {}
    }
}
