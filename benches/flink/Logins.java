import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** Three failed logins and then a success, as in `ours/src/stages.rs`. A login is a user, a time and whether it failed. */
final class Logins {
    private static final long USERS = 10_000;
    private static final Duration LIMIT = Duration.ofMinutes(1);

    static void add(StreamExecutionEnvironment environment, long count) {
        DataStream<Long> numbers = ((SingleOutputStreamOperator<Long>) Jobs.range(environment, count)).setParallelism(1);
        DataStream<Tuple3<Long, Long, Boolean>> logins = numbers
                .map(Logins::login, Types.<Tuple3<Long, Long, Boolean>>TUPLE(Types.LONG, Types.LONG, Types.BOOLEAN))
                .setParallelism(1)
                .assignTimestampsAndWatermarks(WatermarkStrategy.<Tuple3<Long, Long, Boolean>>forMonotonousTimestamps()
                        .withTimestampAssigner((login, none) -> login.f1));
        Pattern<Tuple3<Long, Long, Boolean>, ?> attack = Pattern.<Tuple3<Long, Long, Boolean>>begin("failures")
                .where(SimpleCondition.of(login -> login.f2)).times(3).consecutive()
                .next("success").where(SimpleCondition.of(login -> !login.f2))
                .within(LIMIT);
        CEP.pattern(logins.keyBy(login -> login.f0, Types.LONG), attack)
                .process(new Times(), Types.LONG)
                .sinkTo(Tally.sink(Tally::count));
    }

    private static Tuple3<Long, Long, Boolean> login(long number) {
        long mixed = number * 0x9E3779B97F4A7C15L;
        mixed = (mixed ^ mixed >>> 32) * 0x9E3779B97F4A7C15L >>> 32;
        return Tuple3.of(mixed / 4 % USERS, number, mixed % 4 == 0);
    }

    private static final class Times extends PatternProcessFunction<Tuple3<Long, Long, Boolean>, Long> {
        @Override
        public void processMatch(Map<String, List<Tuple3<Long, Long, Boolean>>> match, Context context, Collector<Long> out) {
            out.collect(match.get("failures").get(0).f1 + match.get("success").get(0).f1);
        }
    }
}
