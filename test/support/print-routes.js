// Loaded into a server with --import: prints each route that Fastify is given, whichever plugin adds it.
import { subscribe } from 'node:diagnostics_channel';

subscribe('fastify.initialization', ({ fastify }) => {
  fastify.addHook('onRoute', ({ method, url }) => {
    for (const each of [method].flat()) console.error(`route ${each} ${url}`);
  });
});
