import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.serialization.Encoder;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.sink.filesystem.BucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.SimpleVersionedStringSerializer;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.DefaultRollingPolicy;
import org.apache.flink.util.Collector;

/** The queries of `each_bid.rs`. A row points to its bid, so no field is copied. */
final class EachBid {
    private static final long SIDE_ROWS = 10_000;
    private static final String[] KNOWN_CHANNELS = {"apple", "google", "facebook", "baidu"};
    private static final String[] KNOWN_IDS = {"0", "1", "2", "3"};
    private static final String ID_PREFIX = "channel_id=";

    /** A bid, and what a query adds to it. */
    public static class Row {
        public Event.Bid bid;
        public String first, second, third;
        public long euros, timeOfDay, count;

        static Row of(Event.Bid bid, String first) {
            Row row = new Row();
            row.bid = bid;
            row.first = first;
            return row;
        }
    }

    static void logBids(DataStream<Event> events, String folder) {
        events.flatMap(new BidsUntilClosed(), Event.BID).sinkTo(FileSink.forRowFormat(new Path(folder), new Csv())
                .withBucketAssigner(new ByMinute())
                .withRollingPolicy(DefaultRollingPolicy.builder().withRolloverInterval(Duration.ofMinutes(1)).build())
                .build());
    }

    /** It is closed once the file sink in its chain has committed, and stops the clock then. */
    private static final class BidsUntilClosed extends RichFlatMapFunction<Event, Event.Bid> {
        @Override
        public void flatMap(Event event, Collector<Event.Bid> out) {
            if (event.bid != null) {
                out.collect(event.bid);
            }
        }

        @Override
        public void close() {
            Tally.publish(new Tally());
        }
    }

    /** No generated text needs quotes. */
    private static final class Csv implements Encoder<Event.Bid> {
        @Override
        public void encode(Event.Bid it, OutputStream out) throws IOException {
            String line = it.auction + "," + it.bidder + "," + it.price + "," + it.time + "," + it.extra + "\n";
            out.write(line.getBytes(StandardCharsets.UTF_8));
        }
    }

    private static final class ByMinute implements BucketAssigner<Event.Bid, String> {
        private static final DateTimeFormatter FOLDER =
                DateTimeFormatter.ofPattern("'date='yyyy-MM-dd'/hour='HH'/minute='mm").withZone(ZoneOffset.UTC);
        private long minute = -1;
        private String folder;

        @Override
        public String getBucketId(Event.Bid bid, Context context) {
            if (bid.time / 60_000 != minute) {
                minute = bid.time / 60_000;
                folder = FOLDER.format(Instant.ofEpochMilli(bid.time));
            }
            return folder;
        }

        @Override
        public SimpleVersionedSerializer<String> getSerializer() {
            return SimpleVersionedStringSerializer.INSTANCE;
        }
    }

    static void enrichedBids(DataStream<Event> events) {
        events.flatMap(new SideInput(), Types.POJO(Row.class)).sinkTo(Tally.sink((tally, it) -> tally.count(
                Digest.of(Digest.of(it.bid.auction, it.bid.bidder, it.bid.price, it.bid.time), Digest.of(it.first), 0, 0))));
    }

    private static final class SideInput extends RichFlatMapFunction<Event, Row> {
        private final Map<Long, String> table = new HashMap<>();

        @Override
        public void open(OpenContext context) {
            for (long key = 0; key < SIDE_ROWS; key++) {
                table.put(key, Long.toString(key));
            }
        }

        @Override
        public void flatMap(Event event, Collector<Row> out) {
            String value = event.bid == null ? null : table.get(event.bid.auction % SIDE_ROWS);
            if (value != null) {
                out.collect(Row.of(event.bid, value));
            }
        }
    }

    static double euros(long dollars) {
        return dollars * 908 / 1000.0;
    }

    /** Of a bid without its channel and URL. */
    static long shortDigest(long auction, long bidder, long price, long time, String extra) {
        return Digest.of(Digest.of(auction, bidder, price, time), Digest.of(extra), 0, 0);
    }

    static void calculations(DataStream<Event> events) {
        Queries.select(events, Types.POJO(Row.class), it -> it.bid == null ? null : calculate(it.bid))
                .sinkTo(Tally.sink((tally, it) -> tally.count(Digest.of(
                        shortDigest(it.bid.auction, it.bid.bidder, it.euros, it.bid.time, it.bid.extra),
                        it.timeOfDay, it.count, 0))));
    }

    private static Row calculate(Event.Bid bid) {
        double euros = euros(bid.price);
        if (euros <= 1e6 || euros >= 50e6) {
            return null;
        }
        Row row = Row.of(bid, null);
        long hour = bid.time / 3_600_000 % 24;
        row.euros = Double.doubleToRawLongBits(euros);
        row.timeOfDay = hour >= 8 && hour <= 18 ? 0 : hour <= 6 || hour >= 20 ? 1 : 2;
        for (int index = 0; index < bid.extra.length(); index++) {
            row.count += bid.extra.charAt(index) == 'c' ? 1 : 0;
        }
        return row;
    }

    static void channelIds(DataStream<Event> events) {
        Queries.select(events, Types.POJO(Row.class), it -> {
            String id = it.bid == null ? null : channelId(it.bid);
            return id == null ? null : Row.of(it.bid, id);
        }).sinkTo(Tally.sink(EachBid::countWithChannel));
    }

    private static String channelId(Event.Bid bid) {
        for (int index = 0; index < KNOWN_CHANNELS.length; index++) {
            if (KNOWN_CHANNELS[index].equalsIgnoreCase(bid.channel)) {
                return KNOWN_IDS[index];
            }
        }
        for (int start = 0, end; start <= bid.url.length(); start = end + 1) {
            end = endOfPart(bid.url, '&', start);
            if (bid.url.startsWith(ID_PREFIX, start)) {
                return bid.url.substring(start + ID_PREFIX.length(), end);
            }
        }
        return null;
    }

    static void urlDirectories(DataStream<Event> events) {
        Queries.select(events, Types.POJO(Row.class), it -> it.bid == null ? null : directories(it.bid))
                .sinkTo(Tally.sink(EachBid::countWithChannel));
    }

    private static Row directories(Event.Bid bid) {
        Row row = Row.of(bid, null);
        for (int part = 0, start = 0, end; part < 6 && start <= bid.url.length(); part++, start = end + 1) {
            end = endOfPart(bid.url, '/', start);
            switch (part) {
                case 3 -> row.first = bid.url.substring(start, end);
                case 4 -> row.second = bid.url.substring(start, end);
                case 5 -> row.third = bid.url.substring(start, end);
                default -> {}
            }
        }
        return row;
    }

    private static int endOfPart(String text, char separator, int start) {
        int end = text.indexOf(separator, start);
        return end < 0 ? text.length() : end;
    }

    private static void countWithChannel(Tally tally, Row it) {
        long bid = Digest.of(it.bid.auction, it.bid.bidder, it.bid.price, Digest.of(it.bid.channel));
        tally.count(Digest.of(bid, Digest.of(it.first), Digest.of(it.second), Digest.of(it.third)));
    }
}
