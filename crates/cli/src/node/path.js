// Implements node:path for POSIX paths.
const { Object, TypeError } = builtIns;

function validatePath(path) {
  if (typeof path !== "string") throw new TypeError(`The path must be a string, not ${typeof path}`);
  return path;
}

const isAbsolute = (path) => validatePath(path).startsWith("/");

function normalizeSegments(path) {
  const segments = [];
  for (const segment of validatePath(path).split("/")) {
    if (segment === ".." && (segments.at(-1) ?? "..") !== "..") segments.pop();
    else if (segment !== "" && segment !== "." && !(segment === ".." && isAbsolute(path))) segments.push(segment);
  }
  return segments;
}

function normalize(path) {
  const joined = (isAbsolute(path) ? "/" : "") + normalizeSegments(path).join("/") || ".";
  return path.endsWith("/") && joined !== "/" ? `${joined}/` : joined;
}

function resolve(...paths) {
  const start = paths.findLastIndex(isAbsolute);
  return "/" + normalizeSegments((start < 0 ? [native.cwd(), ...paths] : paths.slice(start)).join("/")).join("/");
}

function relative(from, to) {
  const [source, target] = [from, to].map((path) => normalizeSegments(resolve(path)));
  let shared = 0;
  while (shared < source.length && source[shared] === target[shared]) shared++;
  return [...source.slice(shared).fill(".."), ...target.slice(shared)].join("/");
}

function parse(path) {
  let end = validatePath(path).length;
  while (path[end - 1] === "/") end--;
  const root = isAbsolute(path) ? "/" : "", slash = path.slice(0, end).lastIndexOf("/"), base = path.slice(slash + 1, end);
  const dot = base === ".." ? -1 : base.lastIndexOf("."), ext = dot > 0 ? base.slice(dot) : "";
  return { root, dir: slash > 0 ? path.slice(0, slash) : root, base, ext, name: base.slice(0, base.length - ext.length) };
}

function format({ root = "", dir, base, name = "", ext = "" }) {
  const file = base || name + (ext === "" || ext.startsWith(".") ? ext : `.${ext}`);
  return !dir || dir === root ? root + file : `${dir}/${file}`;
}

function basename(path, suffix) {
  const { base } = parse(path);
  if (suffix === path) return "";
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

function dirname(path) {
  const { dir } = parse(path);
  // In POSIX, the meaning of exactly two leading slashes is implementation-defined, so they are preserved.
  return dir === "/" && /^\/\/[^/]/.test(path) ? "//" : dir || ".";
}

const path = {
  sep: "/",
  delimiter: ":",
  basename, dirname, format, isAbsolute, normalize, parse, relative, resolve,
  extname: (path) => parse(path).ext,
  join: (...paths) => normalize(paths.filter((path) => validatePath(path) !== "").join("/")),
};
return Object.assign(path, { posix: path });
