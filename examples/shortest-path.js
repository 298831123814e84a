// Finds the cheapest way across hilly terrain with Dijkstra's algorithm and a binary heap.
const SIZE = 400;

class Heap {
  #items = [];

  get isEmpty() {
    return this.#items.length === 0;
  }

  push(item) {
    const items = this.#items;
    let index = items.length;
    items.push(item);
    while (index > 0 && items[(index - 1) >> 1].cost > item.cost) {
      items[index] = items[(index - 1) >> 1];
      index = (index - 1) >> 1;
    }
    items[index] = item;
  }

  pop() {
    const items = this.#items, first = items[0], last = items.pop();
    let index = 0;
    for (let child = 1; child < items.length; child = 2 * index + 1) {
      if (child + 1 < items.length && items[child + 1].cost < items[child].cost) child++;
      if (items[child].cost >= last.cost) break;
      items[index] = items[child];
      index = child;
    }
    if (items.length > 0) items[index] = last;
    return first;
  }
}

let seed = 7;
const terrain = Uint8Array.from({ length: SIZE * SIZE }, () => 1 + ((seed = (seed * 48271) % 2147483647) % 9));

function cheapestRoute(start, goal) {
  const best = new Int32Array(terrain.length).fill(2 ** 31 - 1), frontier = new Heap();
  frontier.push({ cell: start, cost: 0, steps: 0 });
  while (!frontier.isEmpty) {
    const { cell, cost, steps } = frontier.pop();
    if (cell === goal) return { cost, steps };
    if (cost > best[cell]) continue;
    const column = cell % SIZE;
    for (const next of [cell - SIZE, cell + SIZE, column > 0 ? cell - 1 : -1, column < SIZE - 1 ? cell + 1 : -1]) {
      if (next < 0 || next >= terrain.length || cost + terrain[next] >= best[next]) continue;
      best[next] = cost + terrain[next];
      frontier.push({ cell: next, cost: best[next], steps: steps + 1 });
    }
  }
}

const { cost, steps } = cheapestRoute(0, terrain.length - 1);
console.log(`The cheapest route across ${SIZE} x ${SIZE} cells takes ${steps} steps and costs ${cost}.`);
