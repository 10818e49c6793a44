import java.io.Serializable;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.apache.flink.api.common.eventtime.SerializableTimestampAssigner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FilterFunction;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;

/**
 * The queries of `examples/nexmark`. What crosses an exchange is cut down to a number or a tuple, which Flink
 * serializes without reflection. A row's fields are in the order of `row_hashes.rs`.
 */
final class Queries {
    private static final Duration ALLOWED_DELAY = Duration.ofSeconds(4);
    private static final Duration TEN_SECONDS = Duration.ofSeconds(10);
    private static final Duration FIVE_SECONDS = Duration.ofSeconds(5);
    static final TypeInformation<Tuple5<Long, Long, Long, Long, String>> OFFER_AND_TEXT =
            Types.TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG, Types.STRING);

    static void add(int query, boolean asSql, DataStream<Event> events, String output) {
        if (asSql && SqlForms.add(query, events)) {
            return;
        }
        switch (query) {
            case 0 -> passThrough(events);
            case 1 -> bidsInEuros(events);
            case 2 -> selectedBids(events);
            case 3 -> localItems(events);
            case 4 -> categoryPrices(events);
            case 5 -> hotItems(events);
            case 6 -> Winners.sellerPrices(events);
            case 7 -> highestBids(events);
            case 8 -> newSellers(events);
            case 9 -> Winners.winningBids(events);
            case 10 -> EachBid.logBids(events, output);
            case 11 -> bidderSessions(events);
            case 12 -> Reports.bidsByTheClock(events);
            case 13 -> EachBid.enrichedBids(events);
            case 14 -> EachBid.calculations(events);
            case 15 -> Reports.dayReports(events);
            case 16 -> Reports.channelReports(events);
            case 17 -> Reports.auctionReports(events);
            case 18 -> Reports.lastBids(events);
            case 19 -> Reports.topBids(events);
            case 20 -> Winners.expandedBids(events);
            case 21 -> EachBid.channelIds(events);
            case 22 -> EachBid.urlDirectories(events);
            default -> throw new IllegalArgumentException("there is no query " + query);
        }
    }

    private static void passThrough(DataStream<Event> events) {
        events.sinkTo(Tally.sink((tally, it) -> {
            if (it.bid != null) {
                tally.row(3, it.bid.price, it.bid.time);
            } else if (it.auction != null) {
                tally.row(2, it.auction.id, it.auction.time);
            } else {
                tally.row(1, it.person.id, it.person.time);
            }
        }));
    }

    private static void bidsInEuros(DataStream<Event> events) {
        select(events, Types.POJO(Offer.class), it -> it.bid == null
                        ? null
                        : Offer.of(it.bid.auction, it.bid.bidder, it.bid.price * 89 / 100, it.bid.time))
                .sinkTo(Tally.sink(Offer::count));
    }

    private static void selectedBids(DataStream<Event> events) {
        select(events, Queries.<Tuple2<Long, Long>>longs(2),
                        it -> it.bid == null || it.bid.auction % 123 != 0 ? null : Tuple2.of(it.bid.auction, it.bid.price))
                .sinkTo(Tally.sink((tally, it) -> tally.row(it.f0, it.f1)));
    }

    private static void localItems(DataStream<Event> events) {
        DataStream<Event> listings = events.filter(it -> it.bid == null);
        DataStream<Tuple4<Long, String, String, String>> sellers = select(listings, LocalItems.SELLER,
                it -> it.person == null || !LocalItems.STATES.contains(it.person.state)
                        ? null
                        : Tuple4.of(it.person.id, it.person.name, it.person.city, it.person.state));
        DataStream<Tuple2<Long, Long>> auctions = select(listings, longs(2),
                it -> it.auction == null || it.auction.category != 10 ? null : Tuple2.of(it.auction.seller, it.auction.id));
        sellers.keyBy(it -> it.f0, Types.LONG)
                .connect(auctions.keyBy(it -> it.f0, Types.LONG))
                .process(new LocalItems())
                .sinkTo(Tally.sink((tally, it) -> tally.row(Tally.text(it.f0), Tally.text(it.f1), Tally.text(it.f2), it.f3)));
    }

    private static void categoryPrices(DataStream<Event> events) {
        DataStream<Event> timed = withWatermarks(events);
        DataStream<Tuple4<Long, Long, Long, Long>> auctions = select(timed, longs(4), it -> it.auction == null
                ? null
                : Tuple4.of(it.auction.id, it.auction.expires, it.auction.reserve, it.auction.category));
        DataStream<Tuple2<Long, Long>> bids =
                select(timed, longs(2), it -> it.bid == null ? null : Tuple2.of(it.bid.auction, it.bid.price));
        auctions.keyBy(it -> it.f0, Types.LONG)
                .connect(bids.keyBy(it -> it.f0, Types.LONG))
                .process(new WinningBids())
                .keyBy(it -> it.f0, Types.LONG)
                .window(SlidingEventTimeWindows.of(TEN_SECONDS, FIVE_SECONDS))
                .aggregate(new Aggregates.MeanPrice(), new Aggregates.WithWindow())
                .sinkTo(Tally.sink((tally, it) -> tally.row(it.f2, it.f0, it.f3)));
    }

    private static void hotItems(DataStream<Event> events) {
        select(withWatermarks(events), Types.LONG, it -> it.bid == null ? null : Long.valueOf(it.bid.auction))
                .keyBy(it -> it, Types.LONG)
                .window(SlidingEventTimeWindows.of(TEN_SECONDS, FIVE_SECONDS))
                .aggregate(new Aggregates.Count(), new Aggregates.WithWindow())
                .windowAll(TumblingEventTimeWindows.of(FIVE_SECONDS))
                .reduce((a, b) -> a.f3 > b.f3 || a.f3.equals(b.f3) && a.f0 > b.f0 ? a : b)
                .sinkTo(Tally.sink((tally, it) -> tally.row(it.f2, it.f3, it.f0)));
    }

    private static void highestBids(DataStream<Event> events) {
        select(withWatermarks(events), Queries.<Tuple4<Long, Long, Long, Long>>longs(4),
                        it -> it.bid == null ? null : Tuple4.of(it.bid.auction, it.bid.bidder, it.bid.price, it.bid.time))
                .filter(new LocalMaximum<>())
                .windowAll(TumblingEventTimeWindows.of(TEN_SECONDS))
                .aggregate(new Aggregates.Highest())
                .sinkTo(Tally.sink((tally, best) -> List.of(best.offers).forEach(it -> Offer.count(tally, it))));
    }

    /** Drops a bid that a higher one of the same window and subtask has come before, so few cross the exchange. */
    static final class LocalMaximum<T extends Tuple> implements FilterFunction<T> {
        private long window = Long.MIN_VALUE;
        private long highest;

        @Override
        public boolean filter(T bid) {
            long price = bid.<Long>getField(2), own = Math.floorDiv(bid.<Long>getField(3), 10_000L);
            if (own == window && price < highest) {
                return false;
            }
            window = own;
            highest = price;
            return true;
        }
    }

    private static void newSellers(DataStream<Event> events) {
        DataStream<Event> listings = withWatermarks(events.filter(it -> it.bid == null));
        DataStream<Tuple2<Long, String>> people = select(listings, Types.TUPLE(Types.LONG, Types.STRING),
                it -> it.person == null ? null : Tuple2.of(it.person.id, it.person.name));
        DataStream<Tuple2<Long, Long>> auctions =
                select(listings, longs(2), it -> it.auction == null ? null : Tuple2.of(it.auction.seller, it.auction.reserve));
        people.join(auctions)
                .where(it -> it.f0, Types.LONG)
                .equalTo(it -> it.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(TEN_SECONDS))
                .apply((person, auction) -> Tuple3.of(person.f0, person.f1, auction.f1),
                        Types.<Tuple3<Long, String, Long>>TUPLE(Types.LONG, Types.STRING, Types.LONG))
                .sinkTo(Tally.sink((tally, it) -> tally.row(it.f0, Tally.text(it.f1), it.f2)));
    }

    private static void bidderSessions(DataStream<Event> events) {
        select(withWatermarks(events), Types.LONG, it -> it.bid == null ? null : Long.valueOf(it.bid.bidder))
                .keyBy(it -> it, Types.LONG)
                .window(EventTimeSessionWindows.withGap(TEN_SECONDS))
                .aggregate(new Aggregates.Count(), new Aggregates.WithWindow())
                .sinkTo(Tally.sink((tally, it) -> tally.row(it.f0, it.f1, it.f2, it.f3)));
    }

    public static class Offer {
        public long auction, bidder, price, time;

        static Offer of(long auction, long bidder, long price, long time) {
            Offer offer = new Offer();
            offer.auction = auction;
            offer.bidder = bidder;
            offer.price = price;
            offer.time = time;
            return offer;
        }

        static void count(Tally tally, Offer it) {
            tally.row(it.auction, it.bidder, it.price, it.time);
        }
    }

    interface Selector<T> extends Serializable {
        /** Gives null to drop the event. */
        T select(Event event);
    }

    /** A filter and a map in one operator. */
    static <T> DataStream<T> select(DataStream<Event> events, TypeInformation<T> type, Selector<T> selector) {
        FlatMapFunction<Event, T> select = (event, out) -> {
            T record = selector.select(event);
            if (record != null) {
                out.collect(record);
            }
        };
        return events.flatMap(select, type);
    }

    static DataStream<Event> withWatermarks(DataStream<Event> events) {
        SerializableTimestampAssigner<Event> time = (event, previous) -> event.time();
        return events.assignTimestampsAndWatermarks(
                WatermarkStrategy.<Event>forBoundedOutOfOrderness(ALLOWED_DELAY).withTimestampAssigner(time));
    }

    static <T extends Tuple> TypeInformation<T> longs(int count) {
        return Types.TUPLE(Collections.nCopies(count, Types.LONG).toArray(new TypeInformation<?>[0]));
    }
}
