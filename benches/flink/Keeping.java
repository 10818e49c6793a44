import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;

/** A function with one POJO for each key. Heap state hands out the object itself, so a change needs no `update`. */
abstract class Keeping<K, T, S, U> extends KeyedProcessFunction<K, T, U> {
    private final Class<S> type;
    transient ValueState<S> state;

    Keeping(Class<S> type) {
        this.type = type;
    }

    @Override
    public void open(OpenContext context) {
        state = getRuntimeContext().getState(new ValueStateDescriptor<>("kept", Types.POJO(type)));
    }

    abstract S fresh();

    S kept() throws Exception {
        S kept = state.value();
        if (kept == null) {
            state.update(kept = fresh());
        }
        return kept;
    }
}
