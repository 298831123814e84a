// Renders the disassembly, with the sampled time of each instruction and the source line of each span.

function machineCodeView(onOrigin, getInliningChain) {
  const element = h('.scroller.machine-code', { onclick: selectItem });

  function selectItem({ target }) {
    const row = target.closest('.instruction');
    element.querySelector('.chosen')?.classList.remove('chosen');
    row?.classList.add('chosen');
    if (row) onOrigin(row.dataset.origin, h('code.title', row.lastChild.textContent));
  }

  function show({ text, spans, times }) {
    const lines = text.trimEnd().split('\n');
    // A sample inside a runtime call has the offset of the call instruction's last byte.
    const heat = new Map();
    for (const [offset, ms] of times) {
      const start = parseInt(lines.findLast((line) => parseInt(line, 16) <= offset), 16);
      heat.set(start, (heat.get(start) ?? 0) + ms);
    }
    const hottest = [...heat.values()].reduce((a, b) => Math.max(a, b), 0);
    let [nextSpan, origin, heading] = [0, null, null];
    const draw = (line) => {
      const [, address, mnemonic, operands] = line.match(/^(\w+)\s+(\S*)(.*)/);
      const offset = parseInt(address, 16);
      while (spans[nextSpan]?.[0] <= offset) origin = spans[nextSpan++][1];
      const from = getInliningChain(origin).find((it) => it.location);
      const title = from ? `${report.functions[from.function].name} · ${formatLocation(from.location)}` : nextSpan ? 'slow paths and deoptimization exits' : 'entry';
      const ms = heat.get(offset);
      const time = h('span.heat', { style: ms && `--heat: ${ms / hottest}` }, ms > 0 && formatDuration(ms));
      const code = h('span', h('span.token-keyword', mnemonic), operands);
      return [title !== heading && h('.stretch', (heading = title)), h('.instruction', { 'data-origin': origin }, time, h('span.number', address), code)];
    };
    replaceContent(element, lines.map(draw));
  }

  const selectHottest = () => {
    const heatOf = (it) => +it.style.getPropertyValue('--heat');
    const target = [...element.querySelectorAll('.heat[style]')].find((it) => heatOf(it) === 1);
    if (!target) return;
    selectItem({ target });
    scrollIntoViewIfNeeded(target);
  };
  return { element, tools: h('button', { onclick: selectHottest }, 'Hottest instruction'), show };
}
