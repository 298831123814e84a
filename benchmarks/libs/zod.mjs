// rounds: 1 120
// A server validates request bodies, some of them wrong.
import { z } from 'zod';
import { list, makeUser, run } from './support.mjs';

const User = z.object({
  id: z.number().int(),
  name: z.string().min(3).transform((name) => name.toUpperCase()),
  email: z.email(),
  age: z.number().min(5),
  tags: z.array(z.string()).max(3),
  address: z.object({ city: z.string(), zip: z.string().regex(/^\d{5}$/) }),
});
run(ROUNDS, (next) => list(600, (id) => User.safeParse(makeUser(next, id))).map((it) => it.data?.name ?? it.error.issues[0].message).join());
