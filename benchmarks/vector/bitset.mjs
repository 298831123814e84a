// rounds: 1 30
// A search index intersects sets of documents, and counts what is left.
import { Checksum, Random } from "./support.mjs";

function countOnes(word) {
  word -= (word >>> 1) & 0x55555555;
  word = (word & 0x33333333) + ((word >>> 2) & 0x33333333);
  return (((word + (word >>> 4)) & 0x0f0f0f0f) * 0x01010101) >>> 24;
}

class BitSet {
  #words;

  constructor(words) {
    this.#words = words;
  }

  becomeIntersection(one, other) {
    let at = this.#words.length;
    while (at--) this.#words[at] = one.#words[at] & other.#words[at];
  }

  get size() {
    let size = 0;
    for (const word of this.#words) size += countOnes(word);
    return size;
  }
}

const random = new Random(29);
const checksum = new Checksum();
const [hits, ...terms] = Array.from({ length: 17 }, () => new BitSet(random.integers(Uint32Array, 2048, 0, 2 ** 32)));

for (let round = 0; round < ROUNDS; round++) {
  for (let query = 0; query < 1500; query++) {
    hits.becomeIntersection(terms[random.integer(0, 16)], terms[random.integer(0, 16)]);
    checksum.addInt(hits.size);
  }
}
console.log(checksum.toString());
