import java.time.Duration;
import org.apache.flink.api.common.functions.CoGroupFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The queries of `sql_forms.rs`. */
final class SqlForms {
    private static final Duration TWO_SECONDS = Duration.ofSeconds(2);
    private static final Duration TEN_SECONDS = Duration.ofSeconds(10);

    /** Says whether the query has such a form. */
    static boolean add(int query, DataStream<Event> events) {
        switch (query) {
            case 0 -> Queries.select(events, Event.BID, it -> it.bid).sinkTo(Tally.sink(
                    (tally, it) -> tally.count(EachBid.shortDigest(it.auction, it.bidder, it.price, it.time, it.extra))));
            case 1 -> bidsInEuros(events);
            case 4 -> categoryPrices(events);
            case 5 -> hotItems(events);
            case 7 -> highestBids(events);
            case 8 -> newSellers(events);
            default -> {
                return false;
            }
        }
        return true;
    }

    private static void bidsInEuros(DataStream<Event> events) {
        Queries.select(events, Types.POJO(EachBid.Row.class), it -> {
            if (it.bid == null) {
                return null;
            }
            EachBid.Row row = EachBid.Row.of(it.bid, null);
            row.euros = Double.doubleToRawLongBits(EachBid.euros(it.bid.price));
            return row;
        }).sinkTo(Tally.sink((tally, it) ->
                tally.count(EachBid.shortDigest(it.bid.auction, it.bid.bidder, it.euros, it.bid.time, it.bid.extra))));
    }

    /** Only each category's last mean is counted, as the earlier ones depend on the order of arrival. */
    private static void categoryPrices(DataStream<Event> events) {
        Winners.sales(events)
                .map(it -> Tuple2.of(it.f4, it.f3), Queries.<Tuple2<Long, Long>>longs(2))
                .keyBy(it -> it.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(Duration.ofDays(1000)))
                .aggregate(new Aggregates.MeanPrice(), new Aggregates.WithWindow())
                .sinkTo(Tally.sink((tally, it) -> tally.count(Digest.of(it.f0, it.f3, 0, 0))));
    }

    /** Bids are counted once, in slices of two seconds, as Flink's SQL does. */
    private static void hotItems(DataStream<Event> events) {
        Queries.select(Queries.withWatermarks(events), Types.LONG, it -> it.bid == null ? null : Long.valueOf(it.bid.auction))
                .keyBy(it -> it, Types.LONG)
                .window(TumblingEventTimeWindows.of(TWO_SECONDS))
                .aggregate(new Aggregates.Count(), new Aggregates.WithWindow())
                .keyBy(it -> it.f0, Types.LONG)
                .window(SlidingEventTimeWindows.of(TEN_SECONDS, TWO_SECONDS))
                .aggregate(new Aggregates.SumOfCounts(), new Aggregates.WithWindow())
                .windowAll(TumblingEventTimeWindows.of(TWO_SECONDS))
                .apply(new Greatest<>(3), Queries.<Tuple4<Long, Long, Long, Long>>longs(4))
                .sinkTo(Tally.sink((tally, it) -> tally.row(it.f2, it.f3, it.f0)));
    }

    /** Gives the tuples that have the greatest number in a field. */
    private static final class Greatest<T extends Tuple> implements AllWindowFunction<T, T, TimeWindow> {
        private final int field;

        Greatest(int field) {
            this.field = field;
        }

        @Override
        public void apply(TimeWindow window, Iterable<T> records, Collector<T> out) {
            long greatest = Long.MIN_VALUE;
            for (T record : records) {
                greatest = Math.max(greatest, record.<Long>getField(field));
            }
            for (T record : records) {
                if (record.<Long>getField(field) == greatest) {
                    out.collect(record);
                }
            }
        }
    }

    private static void highestBids(DataStream<Event> events) {
        DataStream<Tuple5<Long, Long, Long, Long, String>> bids = Queries.select(
                Queries.withWatermarks(events), Queries.OFFER_AND_TEXT,
                it -> it.bid == null ? null : Tuple5.of(it.bid.auction, it.bid.bidder, it.bid.price, it.bid.time, it.bid.extra));
        DataStream<Tuple5<Long, Long, Long, Long, String>> highest = bids.filter(new Queries.LocalMaximum<>())
                .windowAll(TumblingEventTimeWindows.of(TEN_SECONDS))
                .apply(new Greatest<>(2), Queries.OFFER_AND_TEXT);
        DataStream<Long> prices = highest.map(it -> it.f2, Types.LONG)
                .windowAll(TumblingEventTimeWindows.of(TEN_SECONDS))
                .reduce((first, same) -> first);
        bids.filter(it -> it.f3 % TEN_SECONDS.toMillis() == 0)
                .keyBy(it -> it.f2, Types.LONG)
                .intervalJoin(prices.keyBy(it -> it, Types.LONG))
                .between(Duration.ofMillis(-1), Duration.ofMillis(-1))
                .process(new Left<>(), Queries.OFFER_AND_TEXT)
                .union(highest)
                .sinkTo(Tally.sink((tally, it) -> tally.count(EachBid.shortDigest(it.f0, it.f1, it.f2, it.f3, it.f4))));
    }

    private static final class Left<T> extends ProcessJoinFunction<T, Long, T> {
        @Override
        public void processElement(T left, Long right, Context context, Collector<T> out) {
            out.collect(left);
        }
    }

    private static void newSellers(DataStream<Event> events) {
        DataStream<Event> listings = Queries.withWatermarks(events.filter(it -> it.bid == null));
        CoGroupFunction<Tuple3<Long, String, Long>, Long, Tuple3<Long, String, Long>> selling = (people, auctions, out) -> {
            if (auctions.iterator().hasNext()) {
                people.forEach(out::collect);
            }
        };
        DataStream<Tuple3<Long, String, Long>> people = Queries.select(listings, Types.TUPLE(Types.LONG, Types.STRING, Types.LONG),
                it -> it.person == null ? null : Tuple3.of(it.person.id, it.person.name, it.person.time / 10_000 * 10_000));
        people.coGroup(Queries.select(listings, Types.LONG, it -> it.auction == null ? null : Long.valueOf(it.auction.seller)))
                .where(it -> it.f0, Types.LONG)
                .equalTo(it -> it, Types.LONG)
                .window(TumblingEventTimeWindows.of(TEN_SECONDS))
                .apply(selling, people.getType())
                .sinkTo(Tally.sink((tally, it) -> tally.count(Digest.of(it.f0, Digest.of(it.f1), it.f2, 0))));
    }
}
