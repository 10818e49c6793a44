import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.api.common.eventtime.SerializableTimestampAssigner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The queries of `winners.rs`. One function joins an auction's bids with it, and finds the best. */
final class Winners {
    private static final Event.Bid[] NONE = {};
    private static final int RECENT = 11;
    private static final TypeInformation<Tuple2<Event.Bid, Event.Auction>> PAIR = Types.TUPLE(Event.BID, Event.AUCTION);

    public static class Lot {
        public Event.Auction auction;
        public Event.Bid best;
        /** Bids that have come before their auction, in the first `used` places. */
        public Event.Bid[] waiting = NONE;
        public int used;

        /** Says whether the bid was made in time. */
        boolean take(Event.Bid bid) {
            if (bid.time < auction.time || bid.time > auction.expires) {
                return false;
            }
            if (best == null || bid.price > best.price || bid.price == best.price && bid.time < best.time) {
                best = bid;
            }
            return true;
        }
    }

    /** `A` and `B` are as much of an auction and a bid as has to cross the exchange. */
    private abstract static class Join<A, B, U> extends KeyedCoProcessFunction<Long, A, B, U> {
        private transient ValueState<Lot> state;

        abstract void pair(Event.Bid bid, Lot lot, Collector<U> out);

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("lot", Types.POJO(Lot.class)));
        }

        Lot lot() throws Exception {
            Lot lot = state.value();
            if (lot == null) {
                state.update(lot = new Lot());
            }
            return lot;
        }

        void add(Event.Auction auction, Collector<U> out) throws Exception {
            Lot lot = lot();
            lot.auction = auction;
            for (int index = 0; index < lot.used; index++) {
                pair(lot.waiting[index], lot, out);
            }
            lot.waiting = NONE;
            lot.used = 0;
        }

        void add(Event.Bid bid, Collector<U> out) throws Exception {
            Lot lot = lot();
            if (lot.auction != null) {
                pair(bid, lot, out);
                return;
            }
            if (lot.used == lot.waiting.length) {
                lot.waiting = Arrays.copyOf(lot.waiting, Math.max(4, 2 * lot.used));
            }
            lot.waiting[lot.used++] = bid;
        }
    }

    private abstract static class WholeJoin extends Join<Event.Auction, Event.Bid, Tuple2<Event.Bid, Event.Auction>> {
        @Override
        public void processElement1(Event.Auction auction, Context context, Collector<Tuple2<Event.Bid, Event.Auction>> out)
                throws Exception {
            add(auction, out);
        }

        @Override
        public void processElement2(Event.Bid bid, Context context, Collector<Tuple2<Event.Bid, Event.Auction>> out)
                throws Exception {
            add(bid, out);
        }
    }

    private static void join(DataStream<Event> events, Queries.Selector<Event.Auction> auctions, WholeJoin join) {
        Queries.select(events, Event.AUCTION, auctions)
                .keyBy(it -> it.id, Types.LONG)
                .connect(Queries.select(events, Event.BID, it -> it.bid).keyBy(it -> it.auction, Types.LONG))
                .process(join, PAIR)
                .sinkTo(Tally.sink((tally, it) -> tally.count(Digest.of(it.f0, it.f1))));
    }

    static void winningBids(DataStream<Event> events) {
        join(events, it -> it.auction, new WholeJoin() {
            @Override
            void pair(Event.Bid bid, Lot lot, Collector<Tuple2<Event.Bid, Event.Auction>> out) {
                if (lot.take(bid)) {
                    out.collect(Tuple2.of(lot.best, lot.auction));
                }
            }
        });
    }

    static void expandedBids(DataStream<Event> events) {
        join(events, it -> it.auction == null || it.auction.category == 10 ? it.auction : bare(it.auction.id), new WholeJoin() {
            @Override
            void pair(Event.Bid bid, Lot lot, Collector<Tuple2<Event.Bid, Event.Auction>> out) {
                if (lot.auction.category == 10) {
                    out.collect(Tuple2.of(bid, lot.auction));
                }
            }
        });
    }

    private static Event.Auction bare(long id) {
        Event.Auction auction = new Event.Auction();
        auction.id = id;
        return auction;
    }

    /** Gives the seller, the winning bid's time, the auction, the price and the category, once an auction has expired. */
    static DataStream<Tuple5<Long, Long, Long, Long, Long>> sales(DataStream<Event> events) {
        DataStream<Event> timed = Queries.withWatermarks(events);
        DataStream<Tuple5<Long, Long, Long, Long, Long>> auctions = Queries.select(timed, Queries.longs(5), it -> it.auction == null
                ? null
                : Tuple5.of(it.auction.id, it.auction.seller, it.auction.category, it.auction.time, it.auction.expires));
        DataStream<Tuple2<Long, Long>> bids =
                Queries.select(timed, Queries.longs(2), it -> it.bid == null ? null : Tuple2.of(it.bid.auction, it.bid.price));
        return auctions.keyBy(it -> it.f0, Types.LONG)
                .connect(bids.keyBy(it -> it.f0, Types.LONG))
                .process(new Sales(), Queries.longs(5));
    }

    private static final class Sales
            extends Join<Tuple5<Long, Long, Long, Long, Long>, Tuple2<Long, Long>, Tuple5<Long, Long, Long, Long, Long>> {
        @Override
        public void processElement1(
                Tuple5<Long, Long, Long, Long, Long> it, Context context, Collector<Tuple5<Long, Long, Long, Long, Long>> out)
                throws Exception {
            Event.Auction auction = bare(it.f0);
            auction.seller = it.f1;
            auction.category = it.f2;
            auction.time = it.f3;
            auction.expires = it.f4;
            add(auction, out);
            context.timerService().registerEventTimeTimer(auction.expires);
        }

        @Override
        public void processElement2(Tuple2<Long, Long> it, Context context, Collector<Tuple5<Long, Long, Long, Long, Long>> out)
                throws Exception {
            Event.Bid bid = new Event.Bid();
            bid.price = it.f1;
            bid.time = context.timestamp();
            add(bid, out);
        }

        @Override
        void pair(Event.Bid bid, Lot lot, Collector<Tuple5<Long, Long, Long, Long, Long>> out) {
            lot.take(bid);
        }

        @Override
        public void onTimer(long now, OnTimerContext context, Collector<Tuple5<Long, Long, Long, Long, Long>> out)
                throws Exception {
            Lot lot = lot();
            if (lot.best != null) {
                out.collect(Tuple5.of(lot.auction.seller, lot.best.time, lot.auction.id, lot.best.price, lot.auction.category));
                lot.best = null;
            }
        }
    }

    static void sellerPrices(DataStream<Event> events) {
        SerializableTimestampAssigner<Tuple5<Long, Long, Long, Long, Long>> time = (sale, previous) -> sale.f1;
        sales(events)
                .assignTimestampsAndWatermarks(WatermarkStrategy
                        .<Tuple5<Long, Long, Long, Long, Long>>forBoundedOutOfOrderness(Duration.ofHours(1))
                        .withTimestampAssigner(time))
                .keyBy(it -> it.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(Duration.ofSeconds(1)))
                .process(new RecentMean(), Queries.longs(2))
                .sinkTo(Tally.sink((tally, it) -> tally.count(Digest.of(it.f0, it.f1, 0, 0))));
    }

    /** A seller's last prices, in a ring. */
    public static class Recent {
        public long[] prices = new long[RECENT];
        public long count, sum;
    }

    private static final class RecentMean
            extends ProcessWindowFunction<Tuple5<Long, Long, Long, Long, Long>, Tuple2<Long, Long>, Long, TimeWindow> {
        private transient ValueState<Recent> state;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("recent", Types.POJO(Recent.class)));
        }

        @Override
        public void process(Long seller, Context context, Iterable<Tuple5<Long, Long, Long, Long, Long>> sales,
                Collector<Tuple2<Long, Long>> out) throws Exception {
            Recent recent = state.value();
            if (recent == null) {
                state.update(recent = new Recent());
            }
            List<Tuple5<Long, Long, Long, Long, Long>> sorted = new ArrayList<>();
            sales.forEach(sorted::add);
            sorted.sort((a, b) -> a.f1.equals(b.f1) ? a.f2.compareTo(b.f2) : a.f1.compareTo(b.f1));
            for (Tuple5<Long, Long, Long, Long, Long> sale : sorted) {
                int place = (int) (recent.count++ % RECENT);
                recent.sum += sale.f3 - recent.prices[place];
                recent.prices[place] = sale.f3;
                out.collect(Tuple2.of(seller, recent.sum / Math.min(recent.count, RECENT)));
            }
        }
    }
}
