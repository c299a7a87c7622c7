import com.alibaba.fastjson2.JSON;
import com.alibaba.fastjson2.JSONObject;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.HashMap;
import java.util.Map;

/** Counts outcomes by country, and publishes them in the job's status file. */
public final class Tally {
    static final int REPORT_EVERY = 25_000;

    public static final class Cells {
        public long tp, fp, fn, tn, pending;
    }

    private final Map<String, Cells> counts = new HashMap<>();
    private final float threshold;
    private final long horizonSeconds;
    private final long allEvents;
    private final Path status;
    private long events;

    Tally(JSONObject job) {
        threshold = job.getFloatValue("threshold");
        horizonSeconds = job.getLongValue("horizon_ms") / 1000;
        allEvents = job.getLongValue("events");
        status = Path.of(job.getString("scratch_dir"), "status.json");
    }

    void predicted(String country) {
        counts.computeIfAbsent(country, unused -> new Cells()).pending++;
    }

    void match(String country, float score, boolean positive, long delaySeconds) {
        if (Math.abs(delaySeconds) > horizonSeconds) return;
        Cells cells = counts.get(country);
        cells.pending--;
        if (score >= threshold) {
            if (positive) cells.tp++; else cells.fp++;
        } else {
            if (positive) cells.fn++; else cells.tn++;
        }
    }

    void eventDone() {
        if (++events % REPORT_EVERY != 0 && events != allEvents) return;
        try {
            Path draft = status.resolveSibling("status.draft");
            Files.write(draft, JSON.toJSONBytes(Map.of("events", events, "counts", counts)));
            Files.move(draft, status, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
