import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.fastjson2.JSON;
import com.ethlo.time.ITU;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Keeps what is known of each id, packed by hand: the label and its time, then for each prediction its time,
 * score and amount (four bytes each), and its model and country (each after a byte of length).
 */
public abstract class Items implements Processor<byte[], byte[], Void, Void> {
    static final byte NO_LABEL = -1;
    static final byte[] EMPTY = {NO_LABEL, 0, 0, 0, 0};
    static final int SCORE = 4;
    static final int MODEL = 12;

    final Tally tally;
    private KeyValueStore<byte[], byte[]> store;

    Items(Tally tally) {
        this.tally = tally;
    }

    /** The entry after an event; the same array if nothing changed. */
    abstract byte[] updated(byte[] entry, byte[] json);

    @Override
    public void init(ProcessorContext<Void, Void> context) {
        store = context.getStateStore(LabelJoin.STORE);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        byte[] before = store.get(record.key());
        byte[] after = updated(before == null ? EMPTY : before, record.value());
        if (after != before) store.put(record.key(), after);
        tally.eventDone();
    }

    static int seconds(String time) {
        return (int) ITU.parseDateTime(time).toEpochSecond();
    }

    static int countryAt(byte[] entry, int prediction) {
        return prediction + MODEL + 1 + entry[prediction + MODEL];
    }

    static int next(byte[] entry, int prediction) {
        int country = countryAt(entry, prediction);
        return country + 1 + entry[country];
    }

    void match(byte[] entry, int prediction) {
        ByteBuffer fields = ByteBuffer.wrap(entry);
        int country = countryAt(entry, prediction);
        tally.match(
            new String(entry, country + 1, entry[country], UTF_8),
            fields.getFloat(prediction + SCORE),
            entry[0] == 1,
            fields.getInt(1) - fields.getInt(prediction));
    }

    public static final class Prediction {
        public String time;
        public String model;
        public String country;
        public float score;
        public float amount;
    }

    public static final class Label {
        public String time;
        public int label;
    }

    static final class Predictions extends Items {
        Predictions(Tally tally) {
            super(tally);
        }

        @Override
        byte[] updated(byte[] entry, byte[] json) {
            Prediction event = JSON.parseObject(json, Prediction.class);
            byte[] model = event.model.getBytes(UTF_8);
            for (int at = EMPTY.length; at < entry.length; at = next(entry, at)) {
                if (Arrays.equals(entry, at + MODEL + 1, countryAt(entry, at), model, 0, model.length)) return entry;
            }
            byte[] country = event.country.getBytes(UTF_8);
            byte[] longer = ByteBuffer.allocate(entry.length + MODEL + 2 + model.length + country.length)
                .put(entry).putInt(seconds(event.time)).putFloat(event.score).putFloat(event.amount)
                .put((byte) model.length).put(model).put((byte) country.length).put(country).array();
            tally.predicted(event.country);
            if (entry[0] != NO_LABEL) match(longer, entry.length);
            return longer;
        }
    }

    static final class Labels extends Items {
        Labels(Tally tally) {
            super(tally);
        }

        @Override
        byte[] updated(byte[] entry, byte[] json) {
            Label event = JSON.parseObject(json, Label.class);
            byte[] labelled = ByteBuffer.wrap(entry.clone()).put((byte) event.label).putInt(seconds(event.time)).array();
            for (int at = EMPTY.length; at < labelled.length; at = next(labelled, at)) match(labelled, at);
            return labelled;
        }
    }
}
