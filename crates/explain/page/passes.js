// Parses one compilation. Each graph is stored as a delta from the previous pass.

function readNode([id, kind, text, inputs, origin]) {
  const [, operator, type] = text.match(/^(.*) <([^<]*)>$/) ?? [, text];
  return { id, kind, operator, type, inputs, origin };
}

function readGraph(name, delta, last) {
  const previous = delta.is_new ? null : last;
  const [nodes, blocks] = [new Map(previous?.nodes), new Map(previous?.blocks)];
  for (const row of delta.nodes) nodes.set(row[0], readNode(row));
  for (const [id, isLoop, isDeferred, successors, ids] of delta.blocks) blocks.set(id, { id, isLoop, isDeferred, successors, ids });
  const order = delta.order ?? previous.order;
  const live = new Set(order.flatMap((id) => blocks.get(id).ids));
  const before = previous?.live ?? live;
  const pass = { name, kind: 'graph', order, nodes, blocks, live, previous, stage: previous?.stage ?? [] };
  pass.added = new Set([...live].filter((id) => !before.has(id)));
  pass.removed = new Set([...before].filter((id) => !live.has(id)));
  // A node whose inputs alone differ is not marked: that only reflects a change to another node.
  const differs = (now, old) => old && (now.operator !== old.operator || now.type !== old.type);
  pass.changed = new Set(delta.nodes.map(([id]) => id).filter((id) => differs(nodes.get(id), previous?.nodes.get(id))));
  pass.stage.push(pass);
  return pass;
}

function readCompilation(text) {
  const raw = JSON.parse(text);
  const origins = raw.origins.map(([id, location, call]) => ({ function: id, location, call }));
  const passes = [];
  for (const [name, pass] of raw.passes) {
    if (pass.kind === 'graph') passes.push(readGraph(name, pass, passes.at(-1)));
    else if (pass.kind === 'instructions') passes.push({ ...pass, name: 'select', ranges: null }, { ...pass, name });
    else passes.push({ ...pass, name, spans: raw.spans, times: raw.times });
  }
  /** Returns the origin at `index`, followed by its inlined call sites. */
  const getInliningChain = (index) => (origins[index] ? [origins[index], ...getInliningChain(origins[index].call)] : []);
  return { passes, getInliningChain };
}

function loadCompilation(id) {
  return decodeBlock(`compilation-${id}`, readCompilation);
}
