import java.io.Serializable;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** The counting sink, with the arithmetic of `tally.rs` and `row_hashes.rs`. */
final class Tally {
    private static Tally published = new Tally();
    private static long lastEnd;
    private long records, largest, checksum;

    interface Counting<T> extends Serializable {
        void count(Tally tally, T record);
    }

    static <T> Sink<T> sink(Counting<T> counting) {
        return context -> new SinkWriter<T>() {
            private final Tally tally = new Tally();

            @Override
            public void write(T record, Context context) {
                counting.count(tally, record);
            }

            @Override
            public void flush(boolean endOfInput) {
                if (endOfInput) {
                    publish(tally);
                }
            }

            @Override
            public void close() {}
        };
    }

    void count(long value) {
        add(value);
        largest = Math.max(largest, value);
    }

    void row(long a, long b) {
        add(mix(mix(0, a), b));
    }

    void row(long a, long b, long c) {
        add(mix(mix(mix(0, a), b), c));
    }

    void row(long a, long b, long c, long d) {
        add(mix(mix(mix(mix(0, a), b), c), d));
    }

    static long text(String text) {
        return Integer.toUnsignedLong(text.hashCode());
    }

    private void add(long term) {
        records++;
        checksum += term;
    }

    static long mix(long hash, long field) {
        return Long.rotateLeft((hash ^ field) * 0x9E3779B97F4A7C15L, 29);
    }

    static synchronized void publish(Tally tally) {
        lastEnd = System.nanoTime();
        published.records += tally.records;
        published.largest = Math.max(published.largest, tally.largest);
        published.checksum += tally.checksum;
    }

    /** When the last sink saw the end of its input. */
    static synchronized long lastEnd() {
        return lastEnd;
    }

    static synchronized JsonNode takePublished() {
        Tally all = published;
        published = new Tally();
        return Contestant.JSON.createObjectNode()
                .put("records", all.records)
                .put("largest", all.largest)
                .put("checksum", new java.math.BigInteger(Long.toUnsignedString(all.checksum)));
    }
}
