import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** The first file that a project has decides. */
const USUAL_CHECKS = [
  ['pnpm-lock.yaml', 'pnpm test'],
  ['yarn.lock', 'yarn test'],
  ['bun.lock', 'bun test'],
  ['package.json', 'npm test'],
  ['Cargo.toml', 'cargo test'],
  ['go.mod', 'go test ./...'],
  ['uv.lock', 'uv run pytest'],
  ['pyproject.toml', 'pytest'],
  ['pytest.ini', 'pytest'],
  ['setup.py', 'pytest'],
  ['requirements.txt', 'pytest'],
  ['pom.xml', 'mvn test'],
  ['gradlew', './gradlew test'],
  ['Gemfile', 'bundle exec rake test'],
  ['mix.exs', 'mix test'],
  ['composer.json', 'composer test'],
] as const;

export function suggestVerify(path: string): string {
  return USUAL_CHECKS.find(([file]) => existsSync(join(path, file)))?.[1] ?? 'make test';
}
