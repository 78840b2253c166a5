// Runs models in onnxruntime-web, for `runners.py`. Each line in is a JSON request, and each line out its answer.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const ort = createRequire(new URL("../../examples/web/", import.meta.url))("onnxruntime-web");
ort.env.wasm.numThreads = 1;
ort.env.logLevel = "fatal";
const ARRAYS = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array, uint8: Uint8Array };

const mapValues = (object, convert) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, convert(value)]));
const unpack = ({ type, dims, data }) =>
  new ort.Tensor(type, new ARRAYS[type](Uint8Array.from(Buffer.from(data, "base64")).buffer), dims);
const pack = ({ type, dims, data }) => ({
  type,
  dims,
  data: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64"),
});

let session;
for await (const line of createInterface({ input: process.stdin })) {
  const { model, feeds } = JSON.parse(line);
  try {
    if (model) {
      await session?.release();
      session = undefined;
      session = await ort.InferenceSession.create(Buffer.from(model, "base64"));
    }
    const outputs = feeds ? await session.run(mapValues(feeds, unpack)) : {};
    console.log(JSON.stringify({ outputs: mapValues(outputs, pack) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
