function (native, builtIns) {
  // The `console` methods other than log, info, debug, warn and error, which console.rs implements.
  const { Array, Error, Map, Math, Number, Object, Set, String } = builtIns;
  const { format, inspect } = native.inspector(), { log, error, indentConsole, now } = native;
  const counts = new Map(), startTimes = new Map();

  function table(data, columns) {
    if (Object(data) !== data) return log(data);
    const isCollection = data instanceof Map || data instanceof Set;
    const asRow = (item, index) => [index, data instanceof Map ? { Key: item[0], Values: item[1] } : { Values: item }];
    const entries = isCollection ? Array.from(data, asRow) : Object.entries(data);
    const fields = entries.map(([, item]) => (Object(item) === item ? item : { Values: item }));
    const names = columns ?? [...new Set(fields.flatMap((item) => Object.keys(item)))].sort((a, b) => (a === "Values") - (b === "Values"));
    const cell = (item, name) => (Object.hasOwn(item, name) ? inspect(item[name], { depth: 0 }).replace(/\n\s*/g, " ") : "");
    const heading = [isCollection ? "(iteration index)" : "(index)", ...names.map(String)];
    const rows = entries.map(([index], row) => [String(index), ...names.map((name) => cell(fields[row], name))]);
    const widths = heading.map((title, column) => rows.reduce((widest, row) => Math.max(widest, row[column].length), title.length));
    const border = ([left, middle, right]) => left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
    const line = (row) => `│ ${row.map((text, column) => text.padEnd(widths[column])).join(" │ ")} │`;
    log([border("┌┬┐"), line(heading), border("├┼┤"), ...rows.map(line), border("└┴┘")].join("\n"));
  }

  function group(...label) {
    if (label.length > 0) log(...label);
    indentConsole(1);
  }

  function timeLog(label = "default", ...data) {
    if (!startTimes.has(`${label}`)) return error(`Warning: No such label '${label}'`);
    const elapsed = now() - startTimes.get(`${label}`);
    log("%s: %s", label, elapsed < 1000 ? `${Number(elapsed.toFixed(3))}ms` : `${(elapsed / 1000).toFixed(3)}s`, ...data);
  }

  return {
    table,
    group,
    groupCollapsed: group,
    groupEnd: () => indentConsole(-1),
    dir: (value, options) => log(inspect(value, options)),
    assert(condition, ...message) {
      if (!condition) error(message.length > 0 ? `Assertion failed: ${format(...message)}` : "Assertion failed");
    },
    trace(...message) {
      const frames = String(new Error().stack).split("\n").slice(1).filter((frame) => !frame.endsWith("(<anonymous>)"));
      error([message.length > 0 ? `Trace: ${format(...message)}` : "Trace", ...frames].join("\n"));
    },
    count(label = "default") {
      counts.set(`${label}`, (counts.get(`${label}`) ?? 0) + 1);
      log(`${label}: ${counts.get(`${label}`)}`);
    },
    countReset: (label = "default") => void counts.delete(`${label}`),
    time: (label = "default") => void startTimes.set(`${label}`, now()),
    timeLog,
    timeEnd(label = "default") {
      timeLog(label);
      startTimes.delete(`${label}`);
    },
  };
}
