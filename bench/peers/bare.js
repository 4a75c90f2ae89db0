// The floor of start-up and idle memory: Fastify with one route.
import Fastify from 'fastify';

const http = Fastify().get('/.well-known/agent-card.json', () => ({ name: 'bare' }));
console.log(`listening on ${await http.listen({ host: '127.0.0.1', port: 0 })}`);
