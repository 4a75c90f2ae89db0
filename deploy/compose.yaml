# Two nodes behind a load balancer, on one Postgres. Set WHELK_TOKEN and POSTGRES_PASSWORD in deploy/.env.
name: whelk

x-node: &node
  build: ..
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # Longer than timeouts.drain.
  environment:
    WHELK_TOKEN: ${WHELK_TOKEN:?Set WHELK_TOKEN to the operator's token}
    DATABASE_URL: postgres://whelk:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, in letters and digits}@postgres/whelk
  volumes:
    - ./agent.config.yaml:/whelk/agent.config.yaml:ro
    - ../soul:/whelk/soul:ro
    # Shared, so that a thread which moves keeps its files and its agent's session.
    - workspaces:/whelk/.whelk/workspaces
    - agents:/whelk/.whelk/agents
  depends_on:
    postgres: { condition: service_healthy }

services:
  node-1: *node
  node-2: *node

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: whelk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=whelk]
      interval: 2s
      retries: 30

  balancer:
    image: caddy:2
    restart: unless-stopped
    ports:
      - 127.0.0.1:7870:7870
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
    depends_on: [node-1, node-2]

volumes:
  postgres:
  workspaces:
  agents:
