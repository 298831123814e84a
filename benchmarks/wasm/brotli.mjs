// rounds: 1 6
// A build step compresses a server log with Brotli (Rust) at its highest quality, and reads it back.
import init, { compress, decompress } from "./node_modules/brotli-wasm/pkg.web/brotli_wasm.js";
import binary from "./node_modules/brotli-wasm/pkg.web/brotli_wasm_bg.wasm";
import { Random, run, serverLog } from "./support.mjs";

run(async (checksum) => {
  await init(new WebAssembly.Module(binary));
  const log = serverLog(new Random(1), 100_000);
  for (let round = 0; round < ROUNDS; round++) {
    const packed = compress(log, { quality: 11 });
    checksum.addArray(packed);
    checksum.addArray(decompress(packed));
  }
});
