// Serves onnxruntime_web.py, with a line of JSON for each request and reply. The arguments are the folders from which
// the package is sought, before NODE_PATH.
const { createInterface } = require("node:readline");

const ARRAYS = {
  bool: Uint8Array, uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  float16: globalThis.Float16Array ?? Uint16Array, float32: Float32Array, float64: Float64Array,
};
let ort, session;

// The runtime's own printing must not pass for a reply.
console.log = console.info = console.error;

function decoded([type, data, dims]) {
  const elements = type === "string" ? data : new ARRAYS[type](new Uint8Array(Buffer.from(data, "base64")).buffer);
  return new ort.Tensor(type, elements, dims);
}

function encoded({ type, data, dims }) {
  return [type, type === "string" ? data : Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64"), dims];
}

function mapped(object, change) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
}

async function serve({ model, feeds }) {
  if (!ort) {
    ort = require(require.resolve("onnxruntime-web", { paths: process.argv.slice(2) }));
    ort.env.wasm.numThreads = 1;
    ort.env.logLevel = "fatal";
  }
  if (feeds) return mapped(await session.run(mapped(feeds, decoded)), encoded);
  if (!model) return ort.env.versions.web;
  await session?.release();
  session = undefined;
  const options = { executionProviders: ["wasm"], graphOptimizationLevel: "disabled", logSeverityLevel: 4 };
  session = await ort.InferenceSession.create(Buffer.from(model, "base64"), options);
  return null;
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    let reply;
    try {
      reply = { result: await serve(JSON.parse(line)) };
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) {
        console.error(error.stack);
        process.exit(1);
      }
      reply = { error: String(error.message ?? error).split("\nRequire stack")[0], missing: error.code === "MODULE_NOT_FOUND" };
    }
    process.stdout.write(JSON.stringify(reply) + "\n");
  }
})();
