function (native, builtIns) {
  // https://url.spec.whatwg.org/. The parser is native. It returns `parts`: the serialized URL, followed by the
  // component offsets that `POSITIONS` in url.rs lists.
  const { Object, Symbol, TypeError } = builtIns;
  const { parseUrl, changeUrl, originOfUrl, parseQuery, encodeQueryPart } = native;
  const INSPECT = Symbol.for("nodejs.util.inspect.custom");
  const toUsvString = (value) => `${value}`.toWellFormed();
  const parse = (url, base) => parseUrl(toUsvString(url), base === undefined ? base : toUsvString(base));
  const componentSlice = (start, end) => (parts) => parts[0].slice(parts[start], parts[end]);
  const emptyIfOnlyDelimiter = (part) => (part.length > 1 ? part : "");
  const COMPONENTS = {
    href: (parts) => parts[0],
    origin: (parts) => originOfUrl(parts[0]),
    protocol: (parts) => parts[0].slice(0, parts[1] + 1),
    username: componentSlice(2, 3),
    password: componentSlice(4, 5),
    host: componentSlice(6, 9),
    hostname: componentSlice(6, 7),
    port: componentSlice(8, 9),
    pathname: componentSlice(10, 11),
    search: (parts) => emptyIfOnlyDelimiter(parts[0].slice(parts[11], parts[12])),
    hash: (parts) => emptyIfOnlyDelimiter(parts[0].slice(parts[12])),
  };
  let setChangeListener, loadQuery, isParams, isUrl;

  class URLSearchParams {
    #pairs = [];
    #onChange = () => {};

    static {
      isParams = (object) => #pairs in object;
      setChangeListener = (params, onChange) => (params.#onChange = onChange);
      loadQuery = (params, search) => (params.#pairs = parseQuery(search.replace(/^\?/, "")));
    }

    constructor(init = "") {
      if (Object(init) !== init) loadQuery(this, toUsvString(init));
      else for (const [...pair] of init[Symbol.iterator] === undefined ? Object.entries(init) : init) {
        if (pair.length !== 2) throw new TypeError("Each pair must be a name and a value");
        this.#pairs.push(pair.map(toUsvString));
      }
    }

    #matcher(name, value) {
      const [key, expectedValue] = [toUsvString(name), value === undefined ? value : toUsvString(value)];
      return (pair) => pair[0] === key && (expectedValue === undefined || pair[1] === expectedValue);
    }

    #replacePairs(pairs) {
      this.#pairs = pairs;
      this.#onChange();
    }

    get size() { return this.#pairs.length; }
    get(name) { return this.#pairs.find(this.#matcher(name))?.[1] ?? null; }
    getAll(name) { return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]); }
    has(name, value) { return this.#pairs.some(this.#matcher(name, value)); }
    sort() { this.#replacePairs(this.#pairs.sort(([a], [b]) => (a > b) - (a < b))); }
    toString() { return this.#pairs.map((pair) => pair.map(encodeQueryPart).join("=")).join("&"); }

    append(name, value) {
      this.#pairs.push([toUsvString(name), toUsvString(value)]);
      this.#onChange();
    }

    delete(name, value) {
      const matches = this.#matcher(name, value);
      this.#replacePairs(this.#pairs.filter((pair) => !matches(pair)));
    }

    set(name, value) {
      const matches = this.#matcher(name), first = this.#pairs.find(matches);
      if (first === undefined) return this.append(name, value);
      first[1] = toUsvString(value);
      this.#replacePairs(this.#pairs.filter((pair) => pair === first || !matches(pair)));
    }

    forEach(visit, receiver) {
      for (const [name, value] of this) visit.call(receiver, value, name, this);
    }

    *entries() { for (let i = 0; i < this.#pairs.length; i++) yield [...this.#pairs[i]]; }
    *keys() { for (const [name] of this) yield name; }
    *values() { for (const [, value] of this) yield value; }
    [Symbol.iterator]() { return this.entries(); }
    get [Symbol.toStringTag]() { return "URLSearchParams"; }

    [INSPECT](depth, options, inspect) {
      const pairs = this.#pairs.map((pair) => pair.map((part) => inspect(part)).join(" => ")).join(", ");
      return `URLSearchParams {${pairs && ` ${pairs} `}}`;
    }
  }

  class URL {
    #parts;
    #params;
    /** Whether `#params` has changed. The query is serialized on the next read, so repeated appends are not quadratic. */
    #isStale = false;

    constructor(url, base) {
      this.#parts = parse(url, base) ?? URL.#throwInvalidUrl(url);
    }

    static #throwInvalidUrl(url) {
      throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: `${url}` });
    }

    static canParse(url, base) { return parse(url, base) !== undefined; }
    static parse(url, base) { return URL.canParse(url, base) ? new URL(url, base) : null; }

    get #currentParts() {
      if (this.#isStale) this.#parts = changeUrl(this.#parts[0], "search", this.#params.toString());
      this.#isStale = false;
      return this.#parts;
    }

    static {
      isUrl = (object) => #parts in object;
      for (const [name, read] of Object.entries(COMPONENTS)) {
        const accessors = {
          get() { return read(this.#currentParts); },
          set(value) {
            this.#parts = changeUrl(this.#currentParts[0], name, toUsvString(value)) ?? URL.#throwInvalidUrl(value);
            if (this.#params) loadQuery(this.#params, COMPONENTS.search(this.#parts));
          },
        };
        const set = name === "origin" ? undefined : accessors.set;
        Object.defineProperty(this.prototype, name, { get: accessors.get, set, enumerable: true, configurable: true });
      }
    }

    get searchParams() {
      if (!this.#params) setChangeListener((this.#params = new URLSearchParams(this.search)), () => (this.#isStale = true));
      return this.#params;
    }

    toString() { return this.href; }
    toJSON() { return this.href; }
    get [Symbol.toStringTag]() { return "URL"; }

    [INSPECT](depth, options, inspect) {
      const { hash, ...rest } = Object.fromEntries(Object.keys(COMPONENTS).map((name) => [name, this[name]]));
      return `URL ${inspect({ ...rest, searchParams: this.searchParams, hash }, options)}`;
    }
  }

  return { URL, URLSearchParams, isInstance: (object) => isUrl(object) || isParams(object) };
}
