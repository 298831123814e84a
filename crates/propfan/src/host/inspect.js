function (native, builtIns) {
  // Formats values for `console`, in the layout of node's `util.inspect`. It calls no getter and no proxy trap.
  // Rarely needed built-ins are read at their point of use, because reading one instantiates it.
  const { Array, ArrayBuffer, Map, Math, Number, Object, Reflect, String, Symbol } = builtIns;
  const { copyIterator, isUrlObject, kindOf, namedKeys, primitiveOf, promiseState, proxyTarget } = native;
  const { getOwnPropertyDescriptor: getOwnDescriptor, getPrototypeOf, hasOwn } = Object;
  const LINE_WIDTH = 80, MAX_STRING = 10000, ONE_LINE_LEVELS = 3;
  const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
  const ESCAPES = { "\n": "\\n", "\t": "\\t", "\r": "\\r", "\b": "\\b", "\f": "\\f", "\\": "\\\\", "'": "\\'" };

  const builtInCache = { __proto__: null }, builtIn = (name) => (builtInCache[name] ??= builtIns[name]);
  const prototypeOf = (name) => builtIn(name).prototype;
  const sourceOf = (callable) => prototypeOf("Function").toString.call(callable);
  const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
  const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

  function quote(text) {
    const mark = ["'", '"', "`"].find((mark) => !text.includes(mark) && !(mark === "`" && text.includes("${"))) ?? "'";
    const escape = (letter) => {
      if (letter === "'" && mark !== "'") return letter;
      const digits = letter.charCodeAt(0).toString(16).toUpperCase();
      return ESCAPES[letter] ?? (digits.length > 2 ? `\\u${digits.toLowerCase()}` : `\\x${digits.padStart(2, "0")}`);
    };
    return mark + text.replace(/[\x00-\x1f\x7f-\x9f\\'\ud800-\udfff]/gu, escape) + mark;
  }

  function formatPrimitive(value, indent = 0, maxString = MAX_STRING) {
    if (typeof value !== "string") return Object.is(value, -0) ? "-0" : String(value) + (typeof value === "bigint" ? "n" : "");
    const shown = value.slice(0, maxString), cut = value.length - shown.length;
    const lines = shown.length > 16 && shown.length > LINE_WIDTH - indent - 4 ? shown.split(/(?<=\n)/) : [shown];
    return lines.map(quote).join(` +\n${" ".repeat(indent + 2)}`) + (cut ? `... ${plural(cut, "more character")}` : "");
  }

  /** Returns the first descriptor of `key` on `object` or its prototype chain that satisfies `accepts`. */
  function findDescriptor(object, key, accepts = () => true) {
    for (let owner = object; owner !== null && kindOf(owner) !== "Proxy"; owner = getPrototypeOf(owner)) {
      const found = getOwnDescriptor(owner, key);
      if (found && accepts(found, owner)) return found;
    }
  }

  function classNameOf(object) {
    const isClass = ({ value }, owner) => owner !== object && typeof value === "function" && getOwnDescriptor(value, "name")?.value;
    const name = findDescriptor(object, "constructor", isClass)?.value.name;
    return name === undefined ? (getPrototypeOf(object) === null ? null : "Object") : String(name);
  }

  /** Arranges the first `count` items in aligned columns that form a roughly square block, if they are short. */
  function arrangeInColumns(items, count, indent, alignRight) {
    const cells = items.slice(0, count), widths = cells.map((cell) => cell.length + 2);
    const total = widths.reduce((sum, width) => sum + width), widest = largest(widths);
    if (widest * 3 + indent >= LINE_WIDTH || (total / widest <= 5 && widest > 8)) return items;
    const typical = Math.max(widest - 3 - Math.sqrt(widest - total / items.length), 1);
    const square = Math.round(Math.sqrt(2.5 * typical * count) / typical);
    const columns = Math.min(square, Math.floor((LINE_WIDTH - indent) / widest), 12);
    if (columns <= 1) return items;
    const columnWidths = Array.from({ length: columns }, (_, column) => largest(widths.filter((_, i) => i % columns === column)));
    const rows = [];
    for (let first = 0; first < count; first += columns) {
      const row = cells.slice(first, first + columns).map((cell, i) => (cell + ", ")[alignRight ? "padStart" : "padEnd"](columnWidths[i]));
      rows.push(row.join("").trimEnd().slice(0, -1));
    }
    return [...rows, ...items.slice(count)];
  }

  class Printer {
    ancestors = [];
    /** The `<ref *N>` number of each object that is the target of a circular reference. */
    circular = new Map();
    indent = 0;
    /** The depth of the most recently entered object. */
    deepest = 0;

    /** A limit of `null` means unlimited. */
    constructor({ depth = 2, maxArrayLength = 100, maxStringLength = MAX_STRING } = {}) {
      this.maxDepth = depth ?? Infinity;
      this.maxItems = Math.max(maxArrayLength ?? Infinity, 0);
      this.maxString = Math.max(maxStringLength ?? Infinity, 0);
    }

    formatNested(value) {
      this.indent += 2;
      const text = this.formatValue(value);
      this.indent -= 2;
      return text;
    }

    formatValue(value) {
      if (Object(value) !== value) return formatPrimitive(value, this.indent, this.maxString);
      const receiver = value, depth = this.ancestors.length;
      while (value !== null && kindOf(value) === "Proxy") value = proxyTarget(value);
      if (value === null) return "<Revoked Proxy>";
      const custom = findDescriptor(value, CUSTOM)?.value;
      if (typeof custom === "function" && !hasOwn(value, "constructor")) {
        const shown = custom.call(receiver, this.maxDepth - depth, { depth: this.maxDepth - depth, stylize: String }, inspect);
        if (typeof shown === "string") return this.indented(shown);
        if (shown !== receiver) return this.formatValue(shown);
      }
      if (this.ancestors.includes(value)) {
        if (!this.circular.has(value)) this.circular.set(value, this.circular.size + 1);
        return `[Circular *${this.circular.get(value)}]`;
      }
      return this.formatObject(value, depth);
    }

    indented(text) {
      return text.replaceAll("\n", "\n" + " ".repeat(this.indent));
    }

    formatObject(object, depth) {
      const isHidden = ({ enumerable }, owner) => !enumerable || owner !== object;
      const className = classNameOf(object), tag = findDescriptor(object, Symbol.toStringTag, isHidden)?.value;
      const title = (fallback, size = "") =>
        (className === null ? `[${fallback}${size}: null prototype]` : className + size) +
        (typeof tag === "string" && tag !== "" && tag !== className ? ` [${tag}]` : "");
      const { head, omitsEmptyBraces, list, items, hidden = [], skip = [] } = this.getLayout(object, className, title);
      const allKeys = list || kindOf(object) === "primitive wrapper" ? namedKeys(object) : Reflect.ownKeys(object);
      const listed = allKeys.filter((key) => !skip.includes(key) && this.getDescriptor(object, key).enumerable);
      const keys = [...listed, ...hidden.filter((key) => getOwnDescriptor(object, key)?.enumerable === false)];
      const [open, close] = list ? "[]" : "{}", opening = head === "" ? open : `${head} ${open}`;
      if (keys.length === 0 && !items) return omitsEmptyBraces ? head : opening + close;
      if (depth > this.maxDepth) return className === null ? title("Object") : `[${title("Object")}]`;

      this.ancestors.push(object);
      this.deepest = depth;
      const contents = items?.() ?? [], properties = keys.map((key) => this.formatProperty(object, key));
      this.ancestors.pop();
      let lines = [...contents, ...properties];
      const count = lines.length;
      if (list && count > 6) {
        const isNumeric = lines.every((_, i) => ["number", "bigint"].includes(typeof getOwnDescriptor(object, i)?.value));
        lines = arrangeInColumns(lines, count - (count > this.maxItems), this.indent, isNumeric);
      }
      const start = (this.circular.has(object) ? `<ref *${this.circular.get(object)}> ` : "") + opening;
      const width = lines.reduce((sum, line) => sum + line.length + 2, this.indent + start.length - (omitsEmptyBraces ? 1 : 0) + 10);
      const isFlat = lines.length === count && this.deepest - depth < ONE_LINE_LEVELS && width <= LINE_WIDTH;
      if (isFlat && ![start, ...lines].some((line) => line.includes("\n"))) return `${start} ${lines.join(", ")} ${close}`;
      const margin = "\n" + " ".repeat(this.indent);
      return `${start}${margin}  ${lines.join(`,${margin}  `)}${margin}${close}`;
    }

    /** Returns the layout for the kind of `object`: `head` precedes the braces, and `items` formats non-property contents. */
    getLayout(object, className, title) {
      const kind = kindOf(object), headOnly = (head) => ({ head, omitsEmptyBraces: true });
      const sequence = (head, length) => ({ head, list: true, items: length > 0 && (() => this.formatElements(object, length)) || undefined });
      const collection = (size, iterator, show) => ({
        head: title(kind, `(${size})`),
        items: size > 0 ? () => this.withRemainder(iterator.take(this.maxItems).map(show).toArray(), size) : undefined,
      });
      const read = (prototype, key) => Reflect.get(prototype, key, object);
      if (ArrayBuffer.isView(object) && kind !== "DataView") {
        const length = read(prototypeOf("Uint8Array"), "length");
        return sequence(title("TypedArray", `(${length})`), length);
      }
      switch (kind) {
        case "Array":
          return sequence(title(kind) === "Array" ? "" : title(kind, `(${object.length})`), object.length);
        case "Arguments":
          return { head: "[Arguments]" };
        case "Map Iterator":
        case "Set Iterator": {
          const [copy, yieldsEntries] = copyIterator(object), values = prototypeOf("Iterator").toArray.call(copy);
          const items = () => this.withRemainder(values.slice(0, this.maxItems).map((value) => this.formatNested(value)), values.length);
          return { head: `[${yieldsEntries ? kind.replace("Iterator", "Entries") : kind}]`, items };
        }
        case "Map": {
          const show = ([key, value]) => `${this.formatNested(key)} => ${this.formatNested(value)}`;
          return collection(read(Map.prototype, "size"), Map.prototype.entries.call(object), show);
        }
        case "Set":
          return collection(read(prototypeOf("Set"), "size"), prototypeOf("Set").values.call(object), (value) => this.formatNested(value));
        case "WeakMap":
        case "WeakSet":
          return { head: title(kind), items: () => ["<items unknown>"] };
        case "WeakRef":
          return { head: title(kind), items: () => [this.formatNested(prototypeOf("WeakRef").deref.call(object))] };
        case "Promise": {
          const [state, value] = promiseState(object);
          const prefix = state === "rejected" ? "<rejected> " : "";
          return { head: title(kind), items: () => [state === "pending" ? "<pending>" : prefix + this.formatNested(value)] };
        }
        case "ArrayBuffer": {
          const length = object.byteLength, shown = length === 0 ? [] : [...new (builtIn("Uint8Array"))(object, 0, Math.min(length, this.maxItems))];
          const bytes = shown.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
          const rest = length > this.maxItems ? ` ... ${plural(length - this.maxItems, "more byte")}` : "";
          return { head: title(kind), items: () => [`[Uint8Contents]: <${bytes}${rest}>`, `[byteLength]: ${length}`] };
        }
        case "DataView": {
          const show = (key) => `[${key}]: ${this.formatNested(read(prototypeOf("DataView"), key))}`;
          return { head: title(kind), items: () => ["byteLength", "byteOffset", "buffer"].map(show) };
        }
        case "Date": {
          const text = Number.isNaN(prototypeOf("Date").getTime.call(object)) ? "Invalid Date" : prototypeOf("Date").toISOString.call(object);
          return headOnly(className === kind ? text : `${title(kind)} ${text}`);
        }
        case "RegExp":
          return headOnly(prototypeOf("RegExp").toString.call(object));
        case "primitive wrapper": {
          const value = primitiveOf(object), type = classNameOf(Object(value));
          return headOnly(`[${type}: ${formatPrimitive(value)}]`);
        }
        case "Function":
          return headOnly(this.functionHead(object, className));
        case "Error": {
          const stack = typeof object.stack === "string" && object.stack !== "" ? object.stack : prototypeOf("Error").toString.call(object);
          const named = /^Error\b/.test(stack) && className?.endsWith("Error") ? className + stack.slice("Error".length) : stack;
          const skip = ["name", "message", "stack"].filter((key) => typeof object[key] === "string" && stack.includes(object[key]));
          return { ...headOnly(this.indented(named.includes("\n    at ") ? named : `[${named}]`)), hidden: ["cause", "errors"], skip };
        }
        default:
          if (kind.startsWith("Temporal.")) return headOnly(`${kind} <${object.toString()}>`);
          return { head: title(className === null && kind !== "Object" ? "Module" : "Object").replace(/^Object$| \[Module\]$/, "") };
      }
    }

    functionHead(callable, className) {
      const nameOf = (it) => String(getOwnDescriptor(it, "name")?.value ?? ""), name = nameOf(callable), base = getPrototypeOf(callable);
      if (/^class\b[^(]/.test(sourceOf(callable))) {
        return `[class ${name || "(anonymous)"}${typeof base === "function" && nameOf(base) ? ` extends ${nameOf(base)}` : ""}]`;
      }
      return `[${className?.endsWith("Function") ? className : "Function"}${name ? `: ${name}` : " (anonymous)"}]`;
    }

    withRemainder(items, total, shown = items.length) {
      return shown < total ? [...items, `... ${plural(total - shown, "more item")}`] : items;
    }

    formatElements(array, length) {
      const items = [];
      let index = 0, present, passed = 0;
      while (index < length && items.length < this.maxItems) {
        if (hasOwn(array, index)) {
          items.push(this.formatPropertyValue(getOwnDescriptor(array, index++)));
          continue;
        }
        // A run of holes may be billions of elements long, so skip to the next own index.
        present ??= Object.getOwnPropertyNames(array).map(Number);
        while (present[passed] <= index) passed++;
        const next = present[passed] < length ? present[passed] : length;
        items.push(`<${plural(next - index, "empty item")}>`);
        index = next;
      }
      return this.withRemainder(items, length, index);
    }

    getDescriptor(object, key) {
      try {
        return getOwnDescriptor(object, key) ?? {};
      } catch (error) {
        if (!(error instanceof builtIn("ReferenceError"))) throw error;
        return { enumerable: true, uninitialized: true };
      }
    }

    formatPropertyValue({ value, get, set, uninitialized }) {
      if (uninitialized) return "<uninitialized>";
      return get || set ? `[${[get && "Getter", set && "Setter"].filter((word) => word).join("/")}]` : this.formatNested(value);
    }

    formatProperty(object, key) {
      const descriptor = this.getDescriptor(object, key);
      const name = typeof key === "symbol" ? String(key) : /^[a-zA-Z_]\w*$/.test(key) && key !== "__proto__" ? key : quote(key);
      return `${descriptor.enumerable ? name : `[${name}]`}: ${this.formatPropertyValue(descriptor)}`;
    }
  }

  function inspect(value, options) {
    return new Printer(options).formatValue(value);
  }

  const numeric = (convert) => (value) =>
    typeof value === "bigint" ? formatPrimitive(value) : typeof value === "symbol" ? "NaN" : formatPrimitive(convert(value));
  const isUserFunction = (method) => typeof method === "function" && !sourceOf(method).includes("[native code]");
  const hasCustomToString = (object) =>
    typeof object === "function" || isUserFunction(object.toString) || isUserFunction(object[Symbol.toPrimitive]) || isUrlObject(object);

  function formatJson(value) {
    try {
      return builtIn("JSON").stringify(value);
    } catch (error) {
      if (error instanceof builtIn("TypeError") && error.message.includes("circular structure")) return "[Circular]";
      throw error;
    }
  }

  const SPECIFIERS = {
    s: (value) => (Object(value) === value ? (hasCustomToString(value) ? String(value) : inspect(value, { depth: 0 })) : formatArgument(value)),
    d: numeric(Number),
    i: numeric(Number.parseInt),
    f: (value) => (typeof value === "symbol" ? "NaN" : formatPrimitive(Number.parseFloat(value))),
    j: formatJson,
    o: (value) => inspect(value, { depth: 4 }),
    O: (value) => inspect(value),
    c: () => "",
  };

  const formatArgument = (value) => (typeof value === "string" ? value : inspect(value));

  function format(...values) {
    let used = 1;
    const fill = (match, letter) => (letter === "%" ? "%" : used < values.length ? SPECIFIERS[letter](values[used++]) : match);
    if (typeof values[0] === "string" && values.length > 1) values[0] = values[0].replace(/%([sdifjoOc%])/g, fill);
    values.splice(1, used - 1);
    return values.map(formatArgument).join(" ");
  }

  return { format, inspect };
}
