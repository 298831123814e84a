// rounds: 1 25
// A blog colours its code samples.
import hljs from 'highlight.js/lib/common';
import { makeSource, run } from './support.mjs';

run(ROUNDS, (next) => hljs.highlight(makeSource(next, 150), { language: 'javascript' }).value + hljs.highlightAuto(makeSource(next, 1)).language);
