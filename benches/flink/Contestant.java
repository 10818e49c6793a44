import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Set;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Runs the task on each line of standard input, and prints its outcome. The types are in `workloads/src/lib.rs`. The
 * first argument is for how many seconds a new task first runs untimed, so that the JVM has compiled it.
 */
public final class Contestant {
    static final ObjectMapper JSON = new ObjectMapper();
    private static final int SLOTS = 8;
    /** The share of the input that each of those runs reads. */
    private static final double WARM_UP = 0.2;

    public static void main(String[] arguments) {
        try {
            serve(Long.parseLong(arguments[0]));
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        // Flink's threads would keep the process alive.
        System.exit(0);
    }

    private static void serve(long warmUpSeconds) throws Exception {
        MiniCluster cluster = null;
        Set<JsonNode> warm = new HashSet<>();
        BufferedReader tasks = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = tasks.readLine()) != null; ) {
            JsonNode task = JSON.readTree(line);
            if (cluster == null) {
                cluster = start(task);
            }
            if (warm.add(task)) {
                for (long start = System.nanoTime(); System.nanoTime() - start < warmUpSeconds * 1_000_000_000; ) {
                    run(cluster, task, WARM_UP);
                }
            }
            System.out.println(run(cluster, task, 1));
        }
        if (cluster != null) {
            cluster.close();
        }
    }

    /** All tasks of one process are of one section, so the first decides on the cluster. */
    private static MiniCluster start(JsonNode task) throws Exception {
        // Managed memory is divided among the slots, used or not.
        int slots = task.get("work").has("Spill") ? task.get("workers").asInt() : SLOTS;
        return start(settings(task), slots);
    }

    static MiniCluster start(Configuration settings, int slots) throws Exception {
        MiniCluster cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(settings).setNumSlotsPerTaskManager(slots).withRandomPorts().build());
        cluster.start();
        return cluster;
    }

    static Configuration commonSettings() {
        Configuration settings = new Configuration();
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("pipeline.generic-types", "false");
        settings.setString("state.backend.type", "hashmap");
        settings.setString("restart-strategy.type", "none");
        settings.setString("rest.bind-address", "localhost");
        return settings;
    }

    private static Configuration settings(JsonNode task) {
        Configuration settings = commonSettings();
        if (task.get("work").has("Spill")) {
            SpillJobs.configure(settings, task.get("work").get("Spill"));
        }
        // Any of Flink's options can be tried with -Dflink.NAME=VALUE in JAVA_TOOL_OPTIONS.
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith("flink.")) {
                settings.setString(name.substring("flink.".length()), System.getProperty(name));
            }
        }
        return settings;
    }

    /** The clock runs from when every subtask is up until the last sink has seen the end of its input. */
    private static ObjectNode run(MiniCluster cluster, JsonNode task, double share) throws Exception {
        StreamExecutionEnvironment environment = new StreamExecutionEnvironment(settings(task));
        Jobs.add(environment.setParallelism(task.get("workers").asInt()), task.get("work"), share);
        JobGraph graph = environment.getStreamGraph().getJobGraph();
        // With events held, a full collection takes seconds, and the heap says little about the job.
        HeapPeak heap = HeldEvents.all.length == 0 ? new HeapPeak() : null;
        PartSource.holdBack();
        cluster.submitJob(graph).get();
        awaitRunning(cluster, graph.getJobID());
        long started = System.nanoTime();
        PartSource.release();
        JobResult result = cluster.requestJobResult(graph.getJobID()).get();
        // Throws if the job failed.
        result.toJobExecutionResult(Contestant.class.getClassLoader());

        ObjectNode outcome = JSON.createObjectNode();
        outcome.set("elapsed", duration(Tally.lastEnd() - started));
        outcome.set("tally", Tally.takePublished());
        outcome.put("peak_bytes", heap == null ? null : heap.finish());
        outcome.set("latency", Latency.take());
        return outcome;
    }

    static void awaitRunning(MiniCluster cluster, JobID job) throws Exception {
        while (true) {
            AccessExecutionGraph graph = cluster.getExecutionGraph(job).get();
            boolean running = graph.getAllExecutionVertices().iterator().hasNext();
            for (AccessExecutionVertex subtask : graph.getAllExecutionVertices()) {
                running &= subtask.getExecutionState() == ExecutionState.RUNNING;
            }
            if (running || graph.getState().isTerminalState()) {
                return;
            }
            Thread.sleep(20);
        }
    }

    static ObjectNode duration(long nanos) {
        return JSON.createObjectNode().put("secs", nanos / 1_000_000_000).put("nanos", nanos % 1_000_000_000);
    }
}
