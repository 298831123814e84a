// rounds: 1 1
// A game runs a script in the Lua interpreter (C): recursion, strings and a sort.
import "./page.mjs";
import { LuaFactory } from "wasmoon";
import binary from "./node_modules/wasmoon/dist/glue.wasm";
import { run } from "./support.mjs";

// The package can only fetch its module.
globalThis.fetch = async () => ({ ok: true, arrayBuffer: async () => binary });
WebAssembly.instantiateStreaming = undefined;

const SCRIPT = `
  local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
  local texts = {}
  for i = 1, 300000 do texts[i] = tostring(i * 7919 % 10007) end
  table.sort(texts)
  return fib(33) .. #table.concat(texts) .. texts[777]`;

run(async (checksum) => {
  const lua = await new LuaFactory("glue.wasm").createEngine();
  for (let round = 0; round < ROUNDS; round++) checksum.addText(String(await lua.doString(SCRIPT)));
});
