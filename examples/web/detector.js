// Runs a model from `ort-detops export --target standard --preprocess --outputs split`.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const METADATA_PROPS = 14; // In ONNX's ModelProto. An entry has its key in field 1, and its value in field 2.

/** Yields the number and bytes of each string or message in a protobuf message. */
function* fields(bytes) {
  let at = 0;
  function varint() {
    let value = 0;
    for (let weight = 1, more = true; more; weight *= 128, at++) {
      value += (bytes[at] & 127) * weight;
      more = bytes[at] > 127;
    }
    return value;
  }
  while (at < bytes.length) {
    const tag = varint();
    const numberOrLength = varint();
    if (tag % 8 === 2) yield [tag >> 3, bytes.subarray(at, (at += numberOrLength))];
  }
}

/** Reads the labels and threshold from the model's file, as onnxruntime-web does not give out metadata. */
function readRecipe(model) {
  for (const [number, entry] of fields(model)) {
    if (number !== METADATA_PROPS) continue;
    const [key, value] = Array.from(fields(entry), ([, text]) => new TextDecoder().decode(text));
    if (key === "ai.detops.recipe") return JSON.parse(value);
  }
  throw new Error("it was not exported by ort-detops");
}

function toRgb({ data, width, height }) {
  return new ort.Tensor("uint8", Uint8Array.from(data.filter((_, index) => index % 4 !== 3)), [height, width, 3]);
}

/** Returns a function from a canvas's ImageData to its detections, best first. */
export async function loadDetector(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  const model = new Uint8Array(await response.arrayBuffer());
  const session = await ort.InferenceSession.create(model);
  if (!session.inputNames.includes("pixels") || !session.outputNames.includes("labels")) {
    throw new Error("export it with --preprocess --outputs split");
  }
  const recipe = readRecipe(model);
  const classOffset = recipe.outputs.find((output) => output.name === "labels").class_offset;

  return async (imageData) => {
    const { boxes, scores, labels } = await session.run({ pixels: toRgb(imageData) });
    const coordinates = boxes.dims.at(-1);
    return Array.from(scores.data, (score, row) => {
      const classId = Number(labels.data[row]) + classOffset;
      const box = Array.from(boxes.data.subarray(coordinates * row, coordinates * (row + 1)));
      return { classId, label: recipe.labels[classId] ?? String(classId), score, box };
    })
      .filter(({ classId, score }) => classId >= 0 && score > 0 && score >= recipe.threshold)
      .sort((a, b) => b.score - a.score);
  };
}
