import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectReader;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectWriter;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * The `copy` of `kafka/src/main.rs`, with the same arguments and output. It first copies the topic `warm-up` untimed,
 * so that the JVM has compiled the job.
 */
public final class KafkaCopy {
    private static final int WORKERS = 2;
    private static final ObjectReader READER = Contestant.JSON.readerFor(Order.class);
    private static final ObjectWriter WRITER = Contestant.JSON.writerFor(Order.class);

    public static final class Order {
        public long id;
        public long time;
        public String customer;
        public String item;
        public int quantity;
        public double price;
        public boolean paid;
    }

    private static final class FromJson extends AbstractDeserializationSchema<Order> {
        @Override
        public Order deserialize(byte[] value) throws IOException {
            return READER.readValue(value);
        }
    }

    private record ToJson(String topic) implements KafkaRecordSerializationSchema<Order> {
        @Override
        public ProducerRecord<byte[], byte[]> serialize(Order order, KafkaSinkContext context, Long time) {
            byte[] key = order.customer.getBytes(StandardCharsets.UTF_8);
            try {
                return new ProducerRecord<>(topic, key, WRITER.writeValueAsBytes(order));
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }

    public static void main(String[] arguments) {
        try {
            String brokers = arguments[1], from = arguments[2], to = arguments[3];
            Configuration settings = Contestant.commonSettings();
            settings.setString("execution.checkpointing.interval", "1s");
            settings.setString("execution.checkpointing.dir", Path.of(arguments[4]).toUri().toString());
            MiniCluster cluster = Contestant.start(settings, WORKERS);
            copy(cluster, settings, brokers, "warm-up", "warm-up-copy");
            System.out.println(copy(cluster, settings, brokers, from, to));
            System.in.transferTo(OutputStream.nullOutputStream());
            cluster.close();
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    /** The clock runs from when every subtask is up until the job has committed all. */
    private static ObjectNode copy(MiniCluster cluster, Configuration settings, String brokers, String from, String to)
            throws Exception {
        KafkaSource<Order> source = KafkaSource.<Order>builder()
                .setBootstrapServers(brokers)
                .setTopics(from)
                .setProperty("isolation.level", "read_committed")
                .setBounded(OffsetsInitializer.latest())
                .setValueOnlyDeserializer(new FromJson())
                .build();
        KafkaSink<Order> sink = KafkaSink.<Order>builder()
                .setBootstrapServers(brokers)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(to)
                // Flink's hour is above the broker's limit.
                .setProperty("transaction.timeout.ms", "60000")
                // librdkafka's defaults. Java's batches of 16 kB would hold Flink back.
                .setProperty("batch.size", "1000000")
                .setProperty("linger.ms", "5")
                .setRecordSerializer(new ToJson(to))
                .build();
        StreamExecutionEnvironment environment = new StreamExecutionEnvironment(settings);
        environment.setParallelism(WORKERS).fromSource(source, WatermarkStrategy.noWatermarks(), from).sinkTo(sink);
        JobGraph graph = environment.getStreamGraph().getJobGraph();
        HeapPeak heap = new HeapPeak();
        cluster.submitJob(graph).get();
        Contestant.awaitRunning(cluster, graph.getJobID());
        long started = System.nanoTime();
        cluster.requestJobResult(graph.getJobID()).get().toJobExecutionResult(KafkaCopy.class.getClassLoader());

        ObjectNode outcome = Contestant.JSON.createObjectNode();
        outcome.set("elapsed", Contestant.duration(System.nanoTime() - started));
        return outcome.put("peak_bytes", heap.finish());
    }
}
