// Renders the output of instruction selection. After register allocation it adds the moves, and a lane for each live range.

const LANE_WIDTH = 26;

/** Ranges that do not overlap share a lane. */
function assignLanes(ranges) {
  const ends = [];
  return ranges.toSorted((a, b) => a[1][0][0] - b[1][0][0]).map(([value, intervals, registers]) => {
    const free = ends.findIndex((end) => end < intervals[0][0]);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = intervals.at(-1)[1];
    return { value, intervals, registers, lane };
  });
}

/** `rowOf` maps each instruction to its row. An instruction's uses end at the middle of its row, and its definitions start there. */
function drawRanges(ranges, rowOf, rowCount) {
  const y = (position) => (position & 1 ? rowOf[position >> 1] + 0.5 : (rowOf[position / 2 - 1] ?? -1) + 1) * ROW_HEIGHT;
  const bar = (x, width, start, end, kind) => svg('rect', { x, width, y: y(start), height: y(end) - y(start), rx: 2, class: kind });
  const lanes = assignLanes(ranges);
  const draw = ({ value, intervals, registers, lane }) => {
    const x = lane * LANE_WIDTH + 4;
    const span = ([start, end, register, isSplinter]) => [
      bar(x, LANE_WIDTH - 4, start, end, isSplinter ? 'splinter' : 'register'),
      svg('text', { x: x + LANE_WIDTH / 2 - 2, y: y(start) + 8 }, register),
    ];
    const onStack = intervals.map(([start, end]) => bar(x + LANE_WIDTH / 2 - 4, 4, start, end, 'stack'));
    return svg('g', { 'data-value': value }, svg('title', null, `v${value}`), onStack, registers.map(span));
  };
  const width = lanes.reduce((widest, it) => Math.max(widest, it.lane + 1), 0) * LANE_WIDTH + 8;
  return svg('svg', { width, height: rowCount * ROW_HEIGHT, class: 'ranges' }, lanes.map(draw));
}

function instructionsView(onOrigin) {
  const element = h('.scroller.instructions', { onclick: selectItem });

  function selectItem({ target }) {
    const [value, row] = [target.closest('[data-value]')?.dataset.value, target.closest('.instruction')];
    element.querySelectorAll('.chosen').forEach((it) => it.classList.remove('chosen'));
    element.querySelectorAll(`[data-value="${value}"]`).forEach((it) => it.classList.add('chosen'));
    row?.classList.add('chosen');
    if (row) onOrigin(row.dataset.origin, h('code.title', row.textContent));
  }

  function show({ blocks, ranges }) {
    const renderOperands = (text) =>
      text.split(/ (=?v\d+:\S+)/).map((part, position) => {
        if (position % 2 === 0) return part;
        const [name, location] = part.split(':');
        return [' ', h('span.operand', { 'data-value': name.match(/\d+/)[0] }, name, ranges && h('span.location', `:${location}`))];
      });
    const rowOf = [];
    let [rowCount, origin] = [0, null];
    const drawInstruction = ([text, moves, own]) => {
      const shownMoves = ranges ? moves : [];
      rowOf.push((rowCount += shownMoves.length + 1) - 1);
      return [shownMoves.map((move) => h('.move', move.replace('<->', '⇄').replace('<-', '←'))), h('.instruction', { 'data-origin': (origin = own ?? origin) }, renderOperands(text))];
    };
    const drawBlock = ([id, isDeferred, instructions]) => {
      rowCount++;
      return h(`.run.${isDeferred ? 'deferred' : ''}`, h('.block-title', h('b', `b${id}`), isDeferred && 'deferred'), instructions.map(drawInstruction));
    };
    const column = h('.column', blocks.map(drawBlock));
    replaceContent(element, h('.sheet', column, ranges && drawRanges(ranges, rowOf, rowCount)));
  }

  const key = ({ ranges }) => ranges && { register: 'in a register', splinter: 'splinter, in a deferred block', stack: 'on the stack' };
  return { element, key, show };
}
