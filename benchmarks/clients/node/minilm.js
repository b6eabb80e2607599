// transformers.js, with MiniLM. Usage: node minilm.js FOLDER REQUESTS

import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { env, pipeline } from "@huggingface/transformers";

const SENTENCE =
  "A short sentence of about twenty tokens, such as a search box sends to its service.";
const folder = path.resolve(process.argv[2]);
const requests = Number(process.argv[3]);
// On Linux this is CLOCK_MONOTONIC, which is the same in every process.
const seconds = () => Number(process.hrtime.bigint()) / 1e9;

env.allowRemoteModels = false;
env.localModelPath = path.dirname(folder);
const embed = await pipeline("feature-extraction", path.basename(folder), { dtype: "fp32" });
const request = () => embed(SENTENCE, { pooling: "mean", normalize: true });

let vector = await request();
const firstAnswer = seconds();
await sleep(60);

const latencies = [];
const cpuAtStart = process.cpuUsage();
for (let i = 0; i < requests; i++) {
  const started = seconds();
  vector = await request();
  latencies.push((seconds() - started) * 1000);
  await sleep(60);
}
const cpu = process.cpuUsage(cpuAtStart);

console.log(
  JSON.stringify({
    ms: latencies.sort((a, b) => a - b)[Math.floor(requests / 2)],
    "CPU ms": (cpu.user + cpu.system) / 1000 / requests,
    "first answer": firstAnswer,
    outputs: Array.from(vector.data),
  }),
);
