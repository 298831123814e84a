const log = console.log;
const failure = (action) => { try { action(); } catch (error) { return error.name; } };

log(btoa("\xff\x00hi"), atob(" /wBo aQ"). length, failure(() => btoa("Ā")), failure(() => atob("a")));

const bytes = new TextEncoder().encode("é€😀\ud800");
log(bytes.join(), new TextDecoder().decode(bytes), new TextDecoder("utf-16le").decode(new Uint16Array([0xfeff, 104, 105])));
const streaming = new TextDecoder();
log([...bytes].map((byte) => streaming.decode(Uint8Array.of(byte), { stream: true })).join(""), streaming.decode() === "");
log(failure(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff))), failure(() => new TextDecoder("nope")));
log(new TextEncoder().encodeInto("a😀b", new Uint8Array(5)), new TextDecoder("shift_jis").decode(Uint8Array.of(0x82, 0xa0)));

const url = new URL("../b c/?q=1&q=2+3#top", "https://user@BÜCHER.example:443/a/x/y");
log(url.href, url.origin, url.pathname, url.searchParams.getAll("q"));
url.searchParams.set("q", "a&b");
url.searchParams.append("é", "");
url.port = "8080";
log(`${url}`, JSON.stringify(url));
url.search = "?z=1&y=2";
url.searchParams.sort();
log(url.search, url.searchParams, URL.canParse("nope"), failure(() => new URL("nope")), `${new URLSearchParams({ a: 1, b: " " })}`);

const original = { date: new Date(5), map: new Map([[1, new Set([2n])]]), sparse: [1, , 3], view: new Int16Array([1, 2]).subarray(1), pattern: /x/g };
original.self = original;
const copy = structuredClone(original);
log(copy, copy.self === copy, copy.map !== original.map, copy.view.byteOffset);
log(failure(() => structuredClone(() => {})), failure(() => structuredClone(new WeakMap())), structuredClone(new TypeError("t")) instanceof TypeError);
const buffer = new ArrayBuffer(4);
log(structuredClone(buffer, { transfer: [buffer] }).byteLength, buffer.byteLength, Object.keys(structuredClone(JSON.parse('{"__proto__":1}'))));

log(crypto.getRandomValues(new Uint32Array(8)).some((word) => word !== 0), failure(() => crypto.getRandomValues(new Float32Array(1))));
log(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()), performance.now() <= performance.now());

const order = [];
clearTimeout(setTimeout(() => order.push("cleared")));
setTimeout((word) => { order.push(word); queueMicrotask(() => order.push("its microtask")); }, 0, "first timer");
setTimeout(() => order.push("second timer"));
queueMicrotask(() => order.push("microtask"));
let ticks = 0;
const interval = setInterval(() => { if (++ticks === 3) { clearInterval(interval); log(order); } }, 1);
