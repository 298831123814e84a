// Draws a graph after one pass: blocks with their effect chains, the control flow, and the data flow of one node.

const STATE_OPERATORS = /^(FrameState|StateValues|Virtual)/;

/** `onOrigin` is called with the origin and the details of the selected node. */
function graphView(onOrigin) {
  const canvas = h('.canvas');
  const sizer = h('', canvas);
  const scroller = h('.scroller.graph', { onpointerdown: pan, onwheel: zoomByWheel }, sizer);
  const statesBox = h('input', { type: 'checkbox', onchange: () => show(pass) });
  const layouts = new Map();
  let [pass, layout, selectedId, scale] = [null, null, null, 1];
  let dataEdges, rows;

  const isShown = (node) => node.kind !== 'leaf' && (statesBox.checked || !STATE_OPERATORS.test(node.operator));

  function operand(id) {
    const node = pass.nodes.get(id);
    if (node.kind === 'leaf') return h('span.leaf', node.operator);
    return isShown(node) && h('span.operand', `v${id}`);
  }

  function getChangeStatus({ id }) {
    return pass.removed.has(id) ? 'removed' : pass.added.has(id) ? 'added' : pass.changed.has(id) ? 'changed' : '';
  }

  function drawBlock(id) {
    const [block, box, nodes] = [pass.blocks.get(id), layout.boxes.get(id), getBlockRows(pass, id, isShown)];
    // A node that a pass created has no origin, and inherits that of a neighbouring node.
    let origin = nodes.find((node) => node.origin !== null)?.origin;
    const drawRow = (node, position) => {
      origin = node.origin ?? origin;
      const attributes = { 'data-origin': origin, 'data-node': node.id, onclick: () => selectItem(node.id) };
      const text = h('span.text', node.operator, node.inputs.map(operand));
      const element = h(`.node.${node.kind}.${getChangeStatus(node)}`, attributes, h('span.id', `v${node.id}`), text, node.type && h('span.type', node.type));
      rows.push({ node, element, origin, x: box.x, y: box.y + BLOCK_PADDING - 5 + (position + 0.5) * ROW_HEIGHT });
      return element;
    };
    const height = blockHeight(nodes.length);
    const title = h('.block-title', h('b', `b${id}`), block.isLoop && 'loop', block.isDeferred && 'deferred', h('span.muted', block.successors.map((it) => ` → b${it}`)));
    const style = `left: ${box.x}px; top: ${box.y}px; width: ${BLOCK_WIDTH}px; height: ${height}px`;
    const edges = block.successors.map((it) => layout.boxes.get(it)).map((to) =>
      svg('path', { d: edgePath(box, height, to), class: to.position <= box.position ? 'back' : to.isDeferred ? 'cold' : null }),
    );
    return { edges, element: h(`.block.${block.isLoop ? 'loop' : ''}.${block.isDeferred ? 'deferred' : ''}`, { style, 'data-block': id }, title, nodes.map(drawRow)) };
  }

  function selectItem(id) {
    selectedId = id;
    const row = rows.find((it) => it.node.id === id);
    const inputs = new Set(row?.node.inputs);
    const isUse = ({ node }) => node.inputs.includes(id) && pass.live.has(node.id);
    for (const other of rows) {
      other.element.classList.toggle('chosen', other.node.id === id);
      other.element.classList.toggle('input', inputs.has(other.node.id));
      other.element.classList.toggle('use', isUse(other));
    }
    const curve = (other, kind) => {
      const [x1, x2, bulge] = [row.x + BLOCK_WIDTH, other.x + BLOCK_WIDTH, 14 + Math.min(Math.abs(row.y - other.y) / 8, 36)];
      return svg('path', { class: kind, d: `M${x1} ${row.y}C${x1 + bulge} ${row.y} ${x2 + bulge} ${other.y} ${x2} ${other.y}` });
    };
    replaceContent(dataEdges, row && [rows.filter((it) => inputs.has(it.node.id)).map((it) => curve(it, 'input')), rows.filter(isUse).map((it) => curve(it, 'use'))]);
    if (row) onOrigin(row.origin, details(row.node, rows.filter(isUse).map((it) => it.node)));
  }

  function details(node, uses) {
    const follow = (id) => {
      selectItem(id);
      scrollIntoViewIfNeeded(canvas.querySelector('.chosen'));
    };
    const link = (it) => h('button.reference', { onclick: () => follow(it.id), disabled: !isShown(it) }, `v${it.id} ${it.operator}`);
    const field = (name, items) => items.length > 0 && h('.field', h('span.muted', name), h('', items));
    return [
      h('code.title', `v${node.id} = ${node.operator}`),
      field('type', node.type ? [h('code.type', node.type)] : []),
      field('inputs', node.inputs.map((id) => link(pass.nodes.get(id)))),
      field('uses', uses.map(link)),
    ];
  }

  function setScale(requested) {
    const factor = Math.min(Math.max(requested, 0.15), 1.6) / scale;
    const [x, y] = [scroller.scrollLeft + scroller.clientWidth / 2, scroller.scrollTop + scroller.clientHeight / 2];
    scale *= factor;
    canvas.style.transform = `scale(${scale})`;
    sizer.style.cssText = `width: ${layout.width * scale}px; height: ${layout.height * scale}px; overflow: hidden`;
    if (factor !== 1) scroller.scrollTo(x * factor - scroller.clientWidth / 2, y * factor - scroller.clientHeight / 2);
  }

  function zoomByWheel(event) {
    if (!event.ctrlKey) return;
    event.preventDefault();
    setScale(scale * 2 ** (-event.deltaY / 300));
  }

  function pan(event) {
    if (event.target.closest('.block') || event.target === scroller) return;
    event.preventDefault();
    scroller.setPointerCapture(event.pointerId);
    scroller.onpointermove = (move) => scroller.scrollBy(-move.movementX, -move.movementY);
    scroller.onlostpointercapture = () => (scroller.onpointermove = null);
  }

  function show(next) {
    if (next.stage !== pass?.stage) selectedId = null;
    [pass, rows] = [next, []];
    const key = `${pass.stage[0].name} ${statesBox.checked}`;
    if (!layouts.has(key)) layouts.set(key, layOut(pass.stage, isShown));
    layout = layouts.get(key);
    const blocks = pass.order.map(drawBlock);
    const size = { width: layout.width, height: layout.height };
    dataEdges = svg('svg', { ...size, class: 'data-edges' });
    replaceContent(canvas, svg('svg', { ...size, class: 'control-edges' }, blocks.map((it) => it.edges)), blocks.map((it) => it.element), dataEdges);
    setScale(scale);
    selectItem(selectedId);
  }

  function nextChange() {
    const changes = rows.filter((it) => getChangeStatus(it.node));
    const next = changes[changes.findIndex((it) => it.node.id === selectedId) + 1] ?? changes[0];
    if (!next) return;
    selectItem(next.node.id);
    scrollIntoViewIfNeeded(next.element);
  }

  const tools = [
    h('button', { onclick: nextChange }, 'Next change'),
    h('label', statesBox, 'Frame states'),
    h('button', { onclick: () => setScale(scale / 1.4), 'aria-label': 'Zoom out' }, '−'),
    h('button', { onclick: () => setScale(scale * 1.4), 'aria-label': 'Zoom in' }, '+'),
  ];
  const key = { effect: 'effect', read: 'read', added: 'new in this pass', changed: 'changed', removed: 'removed', input: 'inputs', use: 'uses' };
  return { element: scroller, tools, key: () => key, show };
}
