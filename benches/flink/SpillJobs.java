import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The jobs of `ours/src/spill.rs`, with their state in RocksDB. */
final class SpillJobs {
    private static final Duration DAY = Duration.ofDays(1);
    private static final long WARM_UP_TEXTS = 40_000;
    @SuppressWarnings("unchecked")
    private static final TypeInformation<byte[]> TEXT = (TypeInformation<byte[]>) Types.PRIMITIVE_ARRAY(Types.BYTE);
    private static final TypeInformation<Tuple2<Long, byte[]>> ITEM = Types.TUPLE(Types.LONG, TEXT);

    static void configure(Configuration settings, JsonNode spill) {
        settings.setString("io.tmp.dirs", spill.get("folder").asText());
        settings.setString("taskmanager.memory.managed.size", "64m");
        settings.setString("state.backend.type", "rocksdb");
        settings.setString("state.backend.rocksdb.use-bloom-filter", "true");
        settings.setString("state.backend.rocksdb.memory.partitioned-index-filters", "true");
        settings.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
        if (spill.get("input").get("kind").asText().equals("Sort")) {
            // Batch mode sorts in the managed memory, and has no use for RocksDB.
            settings.setString("execution.runtime-mode", "BATCH");
            settings.setString("execution.batch-shuffle-mode", "ALL_EXCHANGES_PIPELINED");
            settings.setString("jobmanager.scheduler", "Default");
        }
    }

    static void add(StreamExecutionEnvironment environment, JsonNode work, boolean isWarmUp) {
        Spill input = Spill.of(work.get("kind").asText(), isWarmUp ? WARM_UP_TEXTS : work.get("texts").asLong());
        DataStream<Long> numbers = Jobs.range(environment, input.records()).assignTimestampsAndWatermarks(
                WatermarkStrategy.<Long>forMonotonousTimestamps().withTimestampAssigner((number, none) -> input.time(number)));
        if (input.kind().endsWith("Join")) {
            tallyDigests(join(input, numbers));
            return;
        }
        KeyedStream<Tuple2<Long, byte[]>, Long> items = byKey(numbers.map(input::item, ITEM));
        Duration slide = Duration.ofMillis(input.keys());
        switch (input.kind()) {
            case "Aggregation" -> tallyItems(items.reduce(Spill::greater));
            case "Process" -> tallyItems(items.process(new Previous(), ITEM));
            case "Timers" -> tallyDigests(items.process(new Timers(), Types.LONG));
            case "Tumbling" -> tallyItems(items.window(TumblingEventTimeWindows.of(DAY)).reduce(Spill::greater));
            case "Sliding" -> tallyItems(
                    items.window(SlidingEventTimeWindows.of(slide.multipliedBy(2), slide)).reduce(Spill::greater));
            case "Session" -> tallyItems(items.window(EventTimeSessionWindows.withGap(DAY)).reduce(Spill::greater));
            case "Records" -> tallyDigests(items.window(TumblingEventTimeWindows.of(DAY)).apply(new Records(), Types.LONG));
            case "Sort" -> tallyDigests(items.process(new Chain(), Types.LONG));
            default -> throw new IllegalArgumentException("there is no Flink job for " + work);
        }
    }

    private static KeyedStream<Tuple2<Long, byte[]>, Long> byKey(DataStream<Tuple2<Long, byte[]>> items) {
        return items.keyBy(item -> item.f0, Types.LONG);
    }

    private static DataStream<Long> join(Spill input, DataStream<Long> numbers) {
        var left = numbers.filter(number -> !input.isRight(number)).map(input::item, ITEM);
        var right = numbers.filter(input::isRight).map(input::item, ITEM);
        if (input.kind().equals("HotWindowJoin")) {
            // Flink reads the whole window into the heap to join it, so this does not keep to the 64 MB.
            return left.join(right).where(item -> item.f0, Types.LONG).equalTo(item -> item.f0, Types.LONG)
                    .window(TumblingEventTimeWindows.of(DAY)).apply(SpillJobs::pair, Types.LONG);
        }
        return byKey(left).intervalJoin(byKey(right)).between(DAY.negated(), DAY).process(new Pairs(), Types.LONG);
    }

    private static Long pair(Tuple2<Long, byte[]> left, Tuple2<Long, byte[]> right) {
        return Spill.combine(Spill.digest(left), Spill.digest(right));
    }

    private static void tallyItems(DataStream<Tuple2<Long, byte[]>> items) {
        items.sinkTo(Tally.sink((tally, item) -> tally.count(Spill.digest(item))));
    }

    private static void tallyDigests(DataStream<Long> digests) {
        digests.sinkTo(Tally.sink(Tally::count));
    }

    private abstract static class WithValue<S, O> extends KeyedProcessFunction<Long, Tuple2<Long, byte[]>, O> {
        private final TypeInformation<S> type;
        transient ValueState<S> state;

        WithValue(TypeInformation<S> type) {
            this.type = type;
        }

        @Override
        public void open(OpenContext unused) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("value", type));
        }
    }

    private static final class Previous extends WithValue<byte[], Tuple2<Long, byte[]>> {
        Previous() {
            super(TEXT);
        }

        @Override
        public void processElement(Tuple2<Long, byte[]> item, Context context, Collector<Tuple2<Long, byte[]>> out)
                throws Exception {
            byte[] previous = state.value();
            state.update(item.f1);
            if (previous != null) {
                out.collect(Tuple2.of(item.f0, previous));
            }
        }
    }

    /** Its state is a timer's time and a text. */
    private static final class Timers extends WithValue<Tuple2<Long, byte[]>, Long> {
        Timers() {
            super(ITEM);
        }

        @Override
        public void processElement(Tuple2<Long, byte[]> item, Context context, Collector<Long> out) throws Exception {
            long due = context.timestamp() + DAY.toMillis();
            Tuple2<Long, byte[]> earlier = state.value();
            state.update(Tuple2.of(due, item.f1));
            if (earlier != null) {
                context.timerService().deleteEventTimeTimer(earlier.f0);
            }
            context.timerService().registerEventTimeTimer(due);
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Long> out) throws Exception {
            out.collect(Spill.combine(time, Spill.digest(Tuple2.of(context.getCurrentKey(), state.value().f1))));
            state.clear();
        }
    }

    private static final class Chain extends WithValue<Long, Long> {
        Chain() {
            super(Types.LONG);
        }

        @Override
        public void processElement(Tuple2<Long, byte[]> item, Context context, Collector<Long> out) throws Exception {
            Long soFar = state.value();
            long next = Spill.combine(soFar == null ? 0 : soFar, Spill.digest(item));
            state.update(next);
            out.collect(next);
        }
    }

    private static final class Records implements WindowFunction<Tuple2<Long, byte[]>, Long, Long, TimeWindow> {
        @Override
        public void apply(Long key, TimeWindow window, Iterable<Tuple2<Long, byte[]>> items, Collector<Long> out) {
            long soFar = 0;
            for (Tuple2<Long, byte[]> item : items) {
                soFar = Spill.combine(soFar, Spill.digest(item));
            }
            out.collect(soFar);
        }
    }

    private static final class Pairs extends ProcessJoinFunction<Tuple2<Long, byte[]>, Tuple2<Long, byte[]>, Long> {
        @Override
        public void processElement(Tuple2<Long, byte[]> left, Tuple2<Long, byte[]> right, Context context, Collector<Long> out) {
            out.collect(pair(left, right));
        }
    }
}
