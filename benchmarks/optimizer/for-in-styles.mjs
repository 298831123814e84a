// rounds: 1 400
// Resolves the styles of widgets from defaults, a theme and overrides, and counts what differs from the last frame.
const defaults = { color: 0, background: 255, margin: 4, padding: 2, width: 100, height: 20, opacity: 1 };
const themes = [{ color: 10, margin: 8 }, { background: 30, opacity: 0.5, padding: 6 }, { width: 240 }];
const widgets = Array.from({ length: 600 }, (_, id) => ({
  theme: themes[id % 3],
  own: id % 2 ? { width: id, height: id >> 1 } : { color: id & 255 },
  last: { ...defaults },
}));

function resolve(widget) {
  const style = {};
  for (const name in defaults) style[name] = defaults[name];
  for (const name in widget.theme) style[name] = widget.theme[name];
  for (const name in widget.own) if (Object.hasOwn(widget.own, name)) style[name] = widget.own[name];
  return style;
}

function changes(before, after) {
  let count = 0;
  for (const name in after) if (before[name] !== after[name]) count++;
  return count;
}

let total = 0;
for (let frame = 0; frame < ROUNDS * 8; frame++) {
  themes[0].margin = frame & 3;
  for (const widget of widgets) {
    const style = resolve(widget);
    total += changes(widget.last, style);
    widget.last = style;
  }
}
console.log(total);
