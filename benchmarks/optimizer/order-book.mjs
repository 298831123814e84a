// rounds: 1 400
// Matches orders in two binary heaps, which take their comparison as a callback.
class Heap {
  #items = [];
  #before;
  constructor(before) { this.#before = before; }
  get size() { return this.#items.length; }
  get top() { return this.#items[0]; }
  push(item) {
    const items = this.#items;
    for (let at = items.push(item) - 1, parent; at > 0 && this.#before(item, items[(parent = (at - 1) >> 1)]); at = parent) {
      [items[at], items[parent]] = [items[parent], items[at]];
    }
  }
  pop() {
    const items = this.#items, last = items.pop();
    if (!items.length) return;
    let at = 0;
    for (let child; (child = 2 * at + 1) < items.length; at = child) {
      if (child + 1 < items.length && this.#before(items[child + 1], items[child])) child++;
      if (!this.#before(items[child], last)) break;
      items[at] = items[child];
    }
    items[at] = last;
  }
}

let seed = 1, turnover = 0;
const random = limit => (seed = (Math.imul(seed, 1103515245) + 12345) >>> 1) % limit;
for (let round = 0; round < ROUNDS; round++) {
  const bids = new Heap((a, b) => a.price > b.price || (a.price === b.price && a.time < b.time));
  const asks = new Heap((a, b) => a.price < b.price || (a.price === b.price && a.time < b.time));
  for (let time = 0; time < 10000; time++) {
    (random(7) < 3 ? bids : asks).push({ price: 950 + random(101), amount: 1 + random(19), time });
    while (bids.size && asks.size && bids.top.price >= asks.top.price) {
      const amount = Math.min(bids.top.amount, asks.top.amount);
      turnover += amount * asks.top.price;
      if (!(bids.top.amount -= amount)) bids.pop();
      if (!(asks.top.amount -= amount)) asks.pop();
    }
  }
}
console.log(turnover);
