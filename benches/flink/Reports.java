import java.io.Serializable;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.util.Collector;

/** The queries of `reports.rs`. Two numbers make one key, and a row is the key's state itself, so nothing is copied. */
final class Reports {
    private static final long MINUTE = 60_000;
    private static final long DAY = 24 * 60 * MINUTE;
    private static final long WINDOW = 10_000;
    private static final int TOP = 10;

    private static long pair(long first, long second) {
        return first * 1_000_000_007 + second;
    }

    /** 1, 2 or 3, for a low, a middle or a high price. */
    private static int band(long price) {
        return price < 10_000 ? 1 : price < 1_000_000 ? 2 : 3;
    }

    interface Maker<S> extends Supplier<S>, Serializable {}

    interface Adder<S, T> extends BiConsumer<S, T>, Serializable {}

    /** Gives the key's state after each record. */
    static <K, T, S> DataStream<S> rolling(KeyedStream<T, K> records, Class<S> type, Maker<S> make, Adder<S, T> add) {
        return records.process(new Keeping<K, T, S, S>(type) {
            @Override
            S fresh() {
                return make.get();
            }

            @Override
            public void processElement(T record, Context context, Collector<S> out) throws Exception {
                S kept = kept();
                add.accept(kept, record);
                out.collect(kept);
            }
        }, Types.POJO(type));
    }

    static void bidsByTheClock(DataStream<Event> events) {
        Queries.select(events, Types.LONG, it -> it.bid == null ? null : Long.valueOf(it.bid.bidder))
                .keyBy(it -> it, Types.LONG)
                .process(new ByTheClock(), Queries.<Tuple2<Long, Long>>longs(2))
                .sinkTo(Tally.sink((tally, it) -> {
                    for (long bid = 0; bid < it.f1; bid++) {
                        tally.count(it.f0);
                    }
                }));
    }

    /** Flink's own windows by the clock drop what they hold when the input ends. The last watermark fires these. */
    private static final class ByTheClock extends Keeping<Long, Long, Aggregates.Total, Tuple2<Long, Long>> {
        ByTheClock() {
            super(Aggregates.Total.class);
        }

        @Override
        Aggregates.Total fresh() {
            return new Aggregates.Total();
        }

        @Override
        public void processElement(Long bidder, Context context, Collector<Tuple2<Long, Long>> out) throws Exception {
            if (kept().count++ == 0) {
                long now = context.timerService().currentProcessingTime();
                context.timerService().registerProcessingTimeTimer(now - now % WINDOW + WINDOW - 1);
                context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
            }
        }

        @Override
        public void onTimer(long now, OnTimerContext context, Collector<Tuple2<Long, Long>> out) throws Exception {
            Aggregates.Total total = state.value();
            if (total != null) {
                out.collect(Tuple2.of(context.getCurrentKey(), total.count));
                state.clear();
            }
        }
    }

    /** A hash table of numbers, each with a bit for all prices and one for each band in which it was seen. */
    public static class Seen {
        public long[] places = new long[8];
        public long[] counts = new long[4];

        void add(long number, int band) {
            int place = find(places, number);
            long old = places[place];
            places[place] = old | number << 4 | 1 | 1 << band;
            counts[band] += ~old >> band & 1;
            if (old == 0 && ++counts[0] * 4 > places.length * 3L) {
                long[] wider = new long[2 * places.length];
                for (long entry : places) {
                    if (entry != 0) {
                        wider[find(wider, entry >> 4)] = entry;
                    }
                }
                places = wider;
            }
        }

        private static int find(long[] places, long number) {
            int mask = places.length - 1, place = (int) (number * 0x9E3779B97F4A7C15L >>> 32) & mask;
            while (places[place] != 0 && places[place] >> 4 != number) {
                place = place + 1 & mask;
            }
            return place;
        }
    }

    public static class Bidding {
        public String channel;
        public long latest;
        public long[] bids = new long[4];
        public Seen bidders = new Seen(), auctions = new Seen();

        void add(long auction, long bidder, long price, long time) {
            int band = band(price);
            latest = Math.max(latest, time);
            bids[0]++;
            bids[band]++;
            bidders.add(bidder, band);
            auctions.add(auction, band);
        }

        long digest() {
            return Digest.of(latest - latest % DAY, Digest.of(bids), Digest.of(bidders.counts), Digest.of(auctions.counts));
        }
    }

    static void dayReports(DataStream<Event> events) {
        DataStream<Tuple4<Long, Long, Long, Long>> offers = Queries.select(events, Queries.longs(4),
                it -> it.bid == null ? null : Tuple4.of(it.bid.auction, it.bid.bidder, it.bid.price, it.bid.time));
        rolling(offers.keyBy(it -> it.f3 / DAY, Types.LONG), Bidding.class, Bidding::new,
                        (day, it) -> day.add(it.f0, it.f1, it.f2, it.f3))
                .sinkTo(Tally.sink((tally, it) -> tally.count(it.digest())));
    }

    static void channelReports(DataStream<Event> events) {
        TypeInformation<Tuple2<String, Long>> key = Types.TUPLE(Types.STRING, Types.LONG);
        DataStream<Tuple5<Long, Long, Long, Long, String>> offers = Queries.select(events, Queries.OFFER_AND_TEXT,
                it -> it.bid == null ? null : Tuple5.of(it.bid.auction, it.bid.bidder, it.bid.price, it.bid.time, it.bid.channel));
        rolling(offers.keyBy(it -> Tuple2.of(it.f4, it.f3 / DAY), key), Bidding.class, Bidding::new, (day, it) -> {
            day.channel = day.channel == null ? it.f4 : day.channel;
            day.add(it.f0, it.f1, it.f2, it.f3);
        }).sinkTo(Tally.sink((tally, it) ->
                tally.count(Digest.of(it.digest(), Digest.of(it.channel), it.latest - it.latest % MINUTE, 0))));
    }

    public static class Prices {
        public long auction, day, least = Long.MAX_VALUE, greatest, sum;
        public long[] bids = new long[4];
    }

    static void auctionReports(DataStream<Event> events) {
        DataStream<Tuple3<Long, Long, Long>> offers = Queries.select(events, Queries.longs(3),
                it -> it.bid == null ? null : Tuple3.of(it.bid.auction, it.bid.time / DAY, it.bid.price));
        rolling(offers.keyBy(it -> pair(it.f1, it.f0), Types.LONG), Prices.class, Prices::new, (prices, it) -> {
            prices.auction = it.f0;
            prices.day = it.f1 * DAY;
            prices.least = Math.min(prices.least, it.f2);
            prices.greatest = Math.max(prices.greatest, it.f2);
            prices.sum += it.f2;
            prices.bids[0]++;
            prices.bids[band(it.f2)]++;
        }).sinkTo(Tally.sink((tally, it) -> tally.count(Digest.of(
                it.auction, it.day, Digest.of(it.bids), Digest.of(it.least, it.greatest, it.sum / it.bids[0], it.sum)))));
    }

    static void lastBids(DataStream<Event> events) {
        Queries.select(events, Event.BID, it -> it.bid)
                .keyBy(it -> pair(it.bidder, it.auction), Types.LONG)
                .reduce((last, next) -> next.time > last.time ? next : last)
                .sinkTo(Tally.sink((tally, it) -> tally.count(Digest.of(it))));
    }

    public static class Top {
        public Event.Bid[] bids = new Event.Bid[TOP];
        public int used;

        void add(Event.Bid bid) {
            if (used == TOP && bid.price <= bids[TOP - 1].price) {
                return;
            }
            used = Math.min(used + 1, TOP);
            int place = used - 1;
            for (; place > 0 && bids[place - 1].price < bid.price; place--) {
                bids[place] = bids[place - 1];
            }
            bids[place] = bid;
        }
    }

    static void topBids(DataStream<Event> events) {
        rolling(Queries.select(events, Event.BID, it -> it.bid).keyBy(it -> it.auction, Types.LONG), Top.class, Top::new, Top::add)
                .sinkTo(Tally.sink((tally, it) ->
                        tally.count(Digest.of(it.bids[0].auction, it.used, it.bids[0].price, it.bids[it.used - 1].price))));
    }
}
