// rounds: 1 3
// A playground translates and minifies TypeScript with esbuild (Go).
import "./page.mjs";
import * as esbuild from "./node_modules/esbuild-wasm/esm/browser.js";
import binary from "./node_modules/esbuild-wasm/esbuild.wasm";
import { run } from "./support.mjs";

const declaration = (_, n) => `export function f${n}(alpha: number, beta: string) {
  const g = [alpha, ${n}].map((x) => x * 2);
  if (beta) return g?.[0] ?? ${n};
  return \`\${beta}${n}\`;
}`;

run(async (checksum) => {
  await esbuild.initialize({ wasmModule: new WebAssembly.Module(binary), worker: false });
  const source = Array.from({ length: 1500 }, declaration).join("\n");
  for (let round = 0; round < ROUNDS; round++) {
    const { code } = await esbuild.transform(source, { loader: "ts", minify: true, target: "es2015" });
    checksum.addText(code);
  }
  esbuild.stop();
});
