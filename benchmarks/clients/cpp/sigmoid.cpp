// The runtime's own sigmoid.onnx, whose calls cost almost nothing.
// Usage: sigmoid MODEL CALLS [--stay]
// With --stay, it keeps its session until standard input ends.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

int main(int count, char **words) {
    if (count < 3) {
        std::fputs("Usage: sigmoid MODEL CALLS [--stay]\n", stderr);
        return 2;
    }
    const int calls = std::max(1, std::stoi(words[2]));
    Ort::Env env;
    Ort::Session session(env, words[1], Ort::SessionOptions());

    const int64_t shape[] = {3, 4, 5};
    std::vector<float> x(60, 0.5f);
    auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    auto input = Ort::Value::CreateTensor(memory, x.data(), x.size(), shape, 3);
    const char *input_name = "x", *output_name = "y";

    // The median of many short batches leaves out the first calls, and any that are interrupted.
    const int batch = std::min(calls, 500);
    std::vector<double> batches;
    for (int done = 0; done < calls; done += batch) {
        const auto started = std::chrono::steady_clock::now();
        for (int i = 0; i < batch; i++)
            session.Run(Ort::RunOptions(nullptr), &input_name, &input, 1, &output_name, 1);
        const std::chrono::duration<double, std::micro> took =
            std::chrono::steady_clock::now() - started;
        batches.push_back(took.count() / batch);
    }
    std::sort(batches.begin(), batches.end());
    std::printf("{\"us/call\": %f}\n", batches[batches.size() / 2]);
    std::fflush(stdout);
    while (count > 3 && std::getchar() != EOF) continue;
}
