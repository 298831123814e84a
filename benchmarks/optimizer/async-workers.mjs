// rounds: 1 300
// Workers that await jobs from a queue, some of which fail.
class Queue {
  #items = []; #waiting = [];
  put(item) { const waiter = this.#waiting.pop(); if (waiter) waiter(item); else this.#items.push(item); }
  async take() { return this.#items.length ? this.#items.pop() : new Promise(resolve => this.#waiting.push(resolve)); }
}
const queue = new Queue(), failure = new Error("bad job");
async function handle(job) { if (job % 97 === 0) throw failure; return (await job) % 13; }
async function worker() {
  let sum = 0;
  for (let job; (job = await queue.take()) >= 0; ) try { sum += await handle(job); } catch { sum--; }
  return sum;
}
const workers = Array.from({ length: 8 }, worker);
(async () => {
  for (let job = 0; job < ROUNDS * 6000; job++) { queue.put(job); for (let turn = 0; turn < 2; turn++) await null; }
  for (let turn = 0; turn < 100; turn++) await null;
  workers.forEach(() => queue.put(-1));
  console.log((await Promise.all(workers)).reduce((a, b) => a + b));
})();
