// MiniLM through the C++ API. Usage: minilm MODEL REQUESTS [--stay]
// With --stay, it keeps its session until standard input ends.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

static double seconds(clockid_t clock) {
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void rest() { std::this_thread::sleep_for(std::chrono::milliseconds(60)); }

int main(int count, char **words) {
    if (count < 3) {
        std::fputs("Usage: minilm MODEL REQUESTS [--stay]\n", stderr);
        return 2;
    }
    const int requests = std::max(1, std::stoi(words[2]));
    Ort::Env env;
    Ort::Session session(env, words[1], Ort::SessionOptions());

    const int64_t length = 20, shape[] = {1, length};
    std::vector<int64_t> ids(length), mask(length, 1), types(length, 0);
    for (int64_t i = 0; i < length; i++) ids[i] = 1000 + i * 37;
    auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    std::vector<Ort::Value> inputs;
    for (auto *values : {&ids, &mask, &types})
        inputs.push_back(Ort::Value::CreateTensor(memory, values->data(), length, shape, 2));
    const char *names[] = {"input_ids", "attention_mask", "token_type_ids"};
    const char *output = "last_hidden_state";
    auto request = [&] {
        return session.Run(Ort::RunOptions(nullptr), names, inputs.data(), 3, &output, 1);
    };

    auto outputs = request();
    const double first_answer = seconds(CLOCK_MONOTONIC);
    rest();

    std::vector<double> latencies;
    const double cpu_at_start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < requests; i++) {
        const double started = seconds(CLOCK_MONOTONIC);
        outputs = request();
        latencies.push_back((seconds(CLOCK_MONOTONIC) - started) * 1000);
        rest();
    }
    const double cpu_ms = (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_at_start) * 1000 / requests;

    std::sort(latencies.begin(), latencies.end());
    std::printf(R"({"ms": %f, "CPU ms": %f, "first answer": %f, "outputs": [)",
                latencies[requests / 2], cpu_ms, first_answer);
    const float *vector = outputs[0].GetTensorData<float>();
    for (int i = 0; i < 384; i++) std::printf("%s%.9g", i ? ", " : "", vector[i]);
    std::puts("]}");
    std::fflush(stdout);
    while (count > 3 && std::getchar() != EOF) continue;
}
