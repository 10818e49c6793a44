import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.apache.flink.api.java.tuple.Tuple2;

/** The input of `workloads/src/spill.rs`. An item is a tuple with a byte array, which Flink serializes fastest. */
record Spill(String kind, long keys, long passes) implements Serializable {
    private static final int TEXT_BYTES = 200;
    private static final long PRIME = 2_654_435_761L;
    private static final VarHandle WORDS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    static Spill of(String kind, long texts) {
        return switch (kind) {
            case "Sliding" -> new Spill(kind, texts / 2, 4);
            case "Records", "IntervalJoin" -> new Spill(kind, texts / 4, 4);
            case "Sort" -> new Spill(kind, 100, texts / 100);
            case "HotWindowJoin", "HotIntervalJoin" -> new Spill(kind, 2, texts / 2);
            default -> new Spill(kind, texts, 2);
        };
    }

    long records() {
        return keys * passes;
    }

    private boolean isHot() {
        return keys == 2;
    }

    private long step(long number) {
        return number % (records() / 2);
    }

    private long pass(long number) {
        return step(number) / (keys / 2);
    }

    long time(long number) {
        return kind.equals("Sort") ? pass(number) * PRIME % passes : step(number);
    }

    boolean isRight(long number) {
        return isHot() ? pass(number) == passes - 1 : pass(number) % 2 == 1;
    }

    Tuple2<Long, byte[]> item(long number) {
        long ownKeys = keys / 2, pass = pass(number), factor = 1;
        for (int power = 0; power < pass % 4; power++) {
            factor = factor * PRIME % ownKeys;
        }
        long index = number / (records() / 2) * ownKeys + step(number) * factor % ownKeys;
        long seed = scatter(index << 32 | pass);
        byte[] text = new byte[TEXT_BYTES];
        for (int place = 0; place < TEXT_BYTES / 8; place++) {
            WORDS.set(text, 8 * place, (scatter(seed + place) & 0x3F3F3F3F3F3F3F3FL) + 0x3030303030303030L);
        }
        return Tuple2.of(isHot() ? 0 : scatter(index), text);
    }

    static Tuple2<Long, byte[]> greater(Tuple2<Long, byte[]> one, Tuple2<Long, byte[]> other) {
        return Arrays.compare(other.f1, one.f1) > 0 ? other : one;
    }

    static long digest(Tuple2<Long, byte[]> item) {
        long hash = 0;
        for (int start = 0; start < TEXT_BYTES; start += 8) {
            hash = Long.rotateLeft(hash, 7) ^ (long) WORDS.get(item.f1, start);
        }
        return combine(item.f0, hash);
    }

    static long combine(long first, long second) {
        return scatter(scatter(first) ^ second) >>> 1;
    }

    private static long scatter(long number) {
        long product = ((number ^ number >>> 32) + 1) * 0x9E3779B97F4A7C15L;
        return Long.rotateLeft((product ^ product >>> 29) * 0x9E3779B97F4A7C15L, 32);
    }
}
