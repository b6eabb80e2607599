import dev.langchain4j.model.embedding.onnx.allminilml6v2.AllMiniLmL6V2EmbeddingModel;
import java.util.Arrays;

/** LangChain4j's MiniLM, which it reads from its jar as bytes. Usage: MiniLm REQUESTS */
public class MiniLm {
    static final String SENTENCE =
            "A short sentence of about twenty tokens, such as a search box sends to its service.";

    static double cpuMs() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos() / 1e6;
    }

    public static void main(String[] words) throws InterruptedException {
        int requests = Integer.parseInt(words[0]);
        var model = new AllMiniLmL6V2EmbeddingModel();
        float[] vector = model.embed(SENTENCE).content().vector();
        // On Linux this is CLOCK_MONOTONIC, which is the same in every process.
        double firstAnswer = System.nanoTime() / 1e9;
        Thread.sleep(60);

        double[] latencies = new double[requests];
        double cpuAtStart = cpuMs();
        for (int i = 0; i < requests; i++) {
            long started = System.nanoTime();
            vector = model.embed(SENTENCE).content().vector();
            latencies[i] = (System.nanoTime() - started) / 1e6;
            Thread.sleep(60);
        }
        double cpu = (cpuMs() - cpuAtStart) / requests;

        Arrays.sort(latencies);
        System.out.printf(
                "{\"ms\": %s, \"CPU ms\": %s, \"first answer\": %s, \"outputs\": %s}%n",
                latencies[requests / 2], cpu, firstAnswer, Arrays.toString(vector));
    }
}
