// Syntax highlighting for one row of JavaScript, TypeScript or a WebAssembly listing. It keeps no state between rows.

const KEYWORDS = `abstract as async await break case catch class const continue declare default delete do else enum export
  extends false finally for from function if implements import in instanceof interface let namespace new null of private
  protected public readonly return static super switch this throw true try type typeof undefined var void while yield`;

function buildTokenPattern(parts) {
  return new RegExp(Object.entries(parts).map(([name, pattern]) => `(?<${name}>${pattern.source})`).join('|'), 'g');
}

const SCRIPT_TOKENS = buildTokenPattern({
  comment: /\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:[ /].*|$)/,
  string: /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`/,
  keyword: new RegExp(`(?<![.$])\\b(?:${KEYWORDS.split(/\s+/).join('|')})\\b(?![$])`),
  number: /\b\d[\w.]*/,
  callee: /[A-Za-z_$][\w$]*(?=\()/,
  word: /[A-Za-z_$][\w$]*/,
});

const WASM_TOKENS = buildTokenPattern({
  keyword: /\b(?:func|block|loop|if|else|end|br\w*|return\w*|call\w*|try\w*|catch\w*|throw\w*)\b/,
  callee: /\$.*/,
  word: /[a-z][\w.]*/,
  number: /-?\d[\w.]*/,
});

/** `marks` maps offsets in the text to the class that underlines the token there. */
function highlight(text, isWasm, marks) {
  const pieces = [];
  let done = 0;
  const add = (end, kind) => {
    const marked = [...marks].find(([offset]) => offset >= done && offset < end);
    if (marked && !kind && end - done > 1) {
      if (marked[0] > done) add(marked[0]);
      add(done + 1);
      if (done < end) add(end);
      return;
    }
    const piece = text.slice(done, (done = end));
    const classes = [kind && kind !== 'word' && `token-${kind}`, marked && `marked.${marked[1]}`].filter(Boolean);
    pieces.push(classes.length ? h(`span.${classes.join('.')}`, piece) : piece);
  };
  for (const match of text.matchAll(isWasm ? WASM_TOKENS : SCRIPT_TOKENS)) {
    if (match.index > done) add(match.index);
    add(match.index + match[0].length, Object.keys(match.groups).find((name) => match.groups[name] !== undefined));
  }
  if (done < text.length) add(text.length);
  return pieces;
}
