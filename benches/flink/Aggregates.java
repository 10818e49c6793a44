import java.util.Arrays;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** What the queries keep for a window. Each accumulator is changed in place. */
final class Aggregates {
    public static class Total {
        public long count, sum;
    }

    abstract static class Totalling<T> implements AggregateFunction<T, Total, Long> {
        @Override
        public Total createAccumulator() {
            return new Total();
        }

        @Override
        public Total merge(Total total, Total other) {
            total.count += other.count;
            total.sum += other.sum;
            return total;
        }
    }

    static final class Count extends Totalling<Long> {
        @Override
        public Total add(Long record, Total total) {
            total.count++;
            return total;
        }

        @Override
        public Long getResult(Total total) {
            return total.count;
        }
    }

    /** Of pairs of a category and a price. */
    static final class MeanPrice extends Totalling<Tuple2<Long, Long>> {
        @Override
        public Total add(Tuple2<Long, Long> sale, Total total) {
            total.count++;
            total.sum += sale.f1;
            return total;
        }

        @Override
        public Long getResult(Total total) {
            return total.sum / total.count;
        }
    }

    /** Of the rows of {@link WithWindow}. */
    static final class SumOfCounts extends Totalling<Tuple4<Long, Long, Long, Long>> {
        @Override
        public Total add(Tuple4<Long, Long, Long, Long> row, Total total) {
            total.sum += row.f3;
            return total;
        }

        @Override
        public Long getResult(Total total) {
            return total.sum;
        }
    }

    public static class Best {
        public Queries.Offer[] offers = {};
    }

    /** Of (auction, bidder, price, time), all that have the highest price. */
    static final class Highest implements AggregateFunction<Tuple4<Long, Long, Long, Long>, Best, Best> {
        @Override
        public Best createAccumulator() {
            return new Best();
        }

        @Override
        public Best add(Tuple4<Long, Long, Long, Long> bid, Best best) {
            int order = best.offers.length == 0 ? 1 : Long.compare(bid.f2, best.offers[0].price);
            if (order >= 0) {
                best.offers = Arrays.copyOf(best.offers, order == 0 ? best.offers.length + 1 : 1);
                best.offers[best.offers.length - 1] = Queries.Offer.of(bid.f0, bid.f1, bid.f2, bid.f3);
            }
            return best;
        }

        @Override
        public Best merge(Best best, Best other) {
            for (Queries.Offer it : other.offers) {
                add(Tuple4.of(it.auction, it.bidder, it.price, it.time), best);
            }
            return best;
        }

        @Override
        public Best getResult(Best best) {
            return best;
        }
    }

    /** Gives a window's key, start, end and result. */
    static final class WithWindow implements WindowFunction<Long, Tuple4<Long, Long, Long, Long>, Long, TimeWindow> {
        @Override
        public void apply(Long key, TimeWindow window, Iterable<Long> result, Collector<Tuple4<Long, Long, Long, Long>> out) {
            out.collect(Tuple4.of(key, window.getStart(), window.getEnd(), result.iterator().next()));
        }
    }
}
