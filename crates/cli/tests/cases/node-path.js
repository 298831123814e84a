const path = require("node:path");
for (const text of ["", ".", "..", "/", "//", "a", "a/", "/a", "a//b/../c/", "/../a", "../../a/.", ".hidden", "a.tar.gz", "a/b.", "/a/.b.c//"]) {
  console.log(JSON.stringify([path.normalize(text), path.dirname(text), path.basename(text), path.extname(text), path.join(text, "..", "x")]));
  console.log(JSON.stringify([path.resolve("/base/dir", text), path.relative("/base/dir", path.resolve("/base", text)), path.format(path.parse(text))]));
}
console.log(path.basename("/a/b.js", ".js"), path.join(), path.parse("/a/b.js"), path.format({ dir: "d", name: "n", ext: "e" }));
