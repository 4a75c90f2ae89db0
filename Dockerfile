FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
# The image has its own Node, so the one that the package brings for older systems can go.
RUN npm run build \
 && npm prune --omit=dev --ignore-scripts \
 && rm -rf node_modules/node-linux-* node_modules/.bin/node

FROM node:24-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates git \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o node -g node /whelk /whelk/.whelk /whelk/.whelk/workspaces /whelk/.whelk/agents \
 && ln -s /app/bin/whelk.js /usr/local/bin/whelk
COPY --from=build /app /app
COPY --chown=node:node soul /whelk/soul
USER node
WORKDIR /whelk
EXPOSE 7870
HEALTHCHECK --interval=5s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:7870/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["whelk"]
CMD ["serve", "--host", "0.0.0.0"]
