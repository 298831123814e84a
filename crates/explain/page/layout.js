// Lays out blocks once for all the passes over one graph, so that a block keeps its coordinates from pass to pass.

const BLOCK_WIDTH = 380;
const COLUMN_GAP = 44;
const ROW_HEIGHT = 19;
const BLOCK_PADDING = 30;
const BLOCK_GAP = 26;
/** The maximum number of columns that a block may be shifted right to find free space. */
const MAX_COLUMN_OFFSET = 3;

/** Returns the rows of block `id` in `pass`: its nodes, and the nodes that the pass removed, at their former positions. */
function getBlockRows(pass, id, isShown) {
  const rows = pass.blocks.get(id).ids.map((node) => pass.nodes.get(node));
  const earlier = pass.previous?.blocks.get(id)?.ids ?? [];
  const removedAfter = new Map();
  let kept = null;
  const here = new Set(rows.map((node) => node.id));
  for (const node of earlier) {
    if (here.has(node)) kept = node;
    else if (pass.removed.has(node)) removedAfter.set(kept, [...(removedAfter.get(kept) ?? []), pass.nodes.get(node)]);
  }
  return [removedAfter.get(null) ?? [], ...rows.map((node) => [node, removedAfter.get(node.id) ?? []])].flat(2).filter(isShown);
}

function blockHeight(rowCount) {
  return BLOCK_PADDING + rowCount * ROW_HEIGHT;
}

/** Orders the blocks of all passes in `stage`. A new block follows the block that precedes it in its own pass. */
function mergeBlockOrders(stage) {
  const next = new Map([[null, null]]);
  for (const pass of stage) {
    pass.order.forEach((id, position) => {
      if (next.has(id)) return;
      const before = pass.order[position - 1] ?? null;
      next.set(id, next.get(before)).set(before, id);
    });
  }
  const order = [];
  for (let id = next.get(null); id !== null; id = next.get(id)) order.push(id);
  return order;
}

function bottomOf(box) {
  return box.y + box.height + BLOCK_GAP;
}

/** Finds the topmost gap in `column`, at or below `top`, that fits a block of `height`. */
function findFirstGap(columns, column, top, height) {
  const boxes = columns[column] ?? [];
  let [position, y] = [boxes.findLastIndex((it) => bottomOf(it) <= top) + 1, top];
  while (boxes[position]?.y < y + height + BLOCK_GAP) y = bottomOf(boxes[position++]);
  return { column, position, y };
}

/** The hot path takes the leftmost column. Other branch targets and deferred blocks go to its right. */
function layOut(stage, isShown) {
  const boxes = new Map(mergeBlockOrders(stage).map((id, position) => [id, { position, height: 0, predecessors: new Set() }]));
  for (const pass of stage) {
    for (const id of pass.order) {
      const [box, block] = [boxes.get(id), pass.blocks.get(id)];
      box.height = Math.max(box.height, blockHeight(getBlockRows(pass, id, isShown).length));
      box.isDeferred ??= block.isDeferred;
      for (const target of block.successors.map((it) => boxes.get(it))) if (target.position > box.position) target.predecessors.add(box);
    }
  }
  const columns = [];
  for (const box of boxes.values()) {
    const predecessors = [...box.predecessors];
    const top = predecessors.reduce((lowest, it) => Math.max(lowest, bottomOf(it)), BLOCK_GAP);
    const columnAfter = (it) => it.column + (box.isDeferred && !it.isDeferred ? 1 : 0);
    const first = predecessors.length ? predecessors.reduce((leftmost, it) => Math.min(leftmost, columnAfter(it)), Infinity) : 0;
    const choices = Array.from({ length: MAX_COLUMN_OFFSET + 1 }, (_, columnOffset) => findFirstGap(columns, first + columnOffset, top, box.height));
    const { column, position, y } = choices.reduce((a, b) => (b.y < a.y ? b : a));
    Object.assign(box, { column, x: COLUMN_GAP + column * (BLOCK_WIDTH + COLUMN_GAP), y });
    (columns[column] ??= []).splice(position, 0, box);
  }
  columns.forEach((column) => column.forEach((box, position) => (box.above = column[position - 1])));
  const height = columns.reduce((lowest, column) => Math.max(lowest, bottomOf(column.at(-1))), 0);
  return { boxes, width: COLUMN_GAP + columns.length * (BLOCK_WIDTH + COLUMN_GAP), height };
}

/** Returns the SVG path from the bottom of `from`, whose current height is `height`, along the gutters to the top of `to`. */
function edgePath(from, height, to) {
  const [x1, y1, x2] = [from.x + 60, from.y + height, to.x + 60];
  if (to.above === from) return `M${x1} ${y1}V${to.y}`;
  const below = from.y + from.height + BLOCK_GAP / 3;
  if (to.column !== from.column && to.y > below && !(to.above && bottomOf(to.above) - BLOCK_GAP > below)) return `M${x1 + 16} ${y1}V${below}H${x2}V${to.y}`;
  const gutter = to.x - 10 - (to.position % 5) * 6;
  return `M${x1 - 16} ${y1}V${below}H${gutter}V${to.y - BLOCK_GAP / 2}H${x2 - 16}V${to.y}`;
}
