import java.io.IOException;
import java.util.Locale;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** Makes the job for a piece of work, on a share of its input. */
final class Jobs {
    static void add(StreamExecutionEnvironment environment, JsonNode work, double share) throws IOException {
        String kind = work.fieldNames().next();
        JsonNode input = work.get(kind);
        switch (kind) {
            case "Words" -> words(FileParts.lines(environment, input.asText(), share));
            case "Numbers" -> numbers(range(environment, (long) (input.asLong() * share)));
            case "Latency" -> Latency.addJob(environment, input.asInt(), share < 1);
            case "Nexmark" -> {
                String file = input.get("file").asText();
                JsonNode held = input.get("held");
                DataStream<Event> events = held.isNull()
                        ? FileParts.events(environment, file, share)
                        : HeldEvents.stream(environment, file, held.asInt(), share);
                String output = input.get("output").asText() + (share < 1 ? "-warm-up" : "");
                Queries.add(input.get("query").asInt(), input.get("sql").asBoolean(), events, output);
            }
            case "Stages" -> Logins.add(environment, (long) (input.get("Logins").asLong() * share));
            case "Spill" -> SpillJobs.add(environment, input.get("input"), share < 1);
            default -> throw new IllegalArgumentException("there is no Flink job for " + work);
        }
    }

    private static void words(DataStream<String> lines) {
        rollingSum(lines.flatMap(Jobs::split, Types.TUPLE(Types.STRING, Types.LONG)).keyBy(it -> it.f0, Types.STRING));
    }

    private static void split(String line, Collector<Tuple2<String, Long>> out) {
        Tuple2<String, Long> reused = Tuple2.of("", 1L);
        for (int start = 0, end; start < line.length(); start = end + 1) {
            end = start;
            for (int point; end < line.length() && Character.isLetterOrDigit(point = line.codePointAt(end)); ) {
                end += Character.charCount(point);
            }
            if (end > start) {
                reused.f0 = line.substring(start, end).toLowerCase(Locale.ROOT);
                out.collect(reused);
            }
        }
    }

    private static void numbers(DataStream<Long> numbers) {
        rollingSum(numbers
                .map(it -> Tuple2.of(it * 2_654_435_761L % 100_000, it), Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG))
                .filter(it -> it.f1 % 4 != 0)
                .keyBy(it -> it.f0, Types.LONG));
    }

    private static <K> void rollingSum(KeyedStream<Tuple2<K, Long>, K> records) {
        records.reduce((sum, next) -> {
            sum.f1 += next.f1;
            return sum;
        }).sinkTo(Tally.sink((tally, sum) -> tally.count(sum.f1)));
    }

    static DataStream<Long> range(StreamExecutionEnvironment environment, long count) {
        return PartSource.stream(environment, Types.LONG, (part, parts) -> new PartSource.Part<Long>() {
            private long next = count * part / parts;
            private final long end = count * (part + 1) / parts;

            @Override
            public Long next() {
                return next < end ? Long.valueOf(next++) : null;
            }
        });
    }
}
