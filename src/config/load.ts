// Finds and runs the config file.
import { existsSync } from 'node:fs';
import { guardProblem } from '../api/define';
import type { Guard } from '../api/generator';
import { DeriveError } from '../errors';
import { isRecord } from '../json';
import { schemaProblems } from '../kube/schema/schema';
import type { Config } from './config';
import { importCode } from './import-code';
import { OPTIONS } from './options';
import { targetClustersProblem } from './target-clusters';

export const DEFAULT_CONFIG_FILES = ['ts', 'mts', 'cts', 'js', 'mjs', 'cjs'].map(
  (extension) => `cdk8s-derive.config.${extension}`,
);

export interface ConfigFile {
  readonly path: string;
  readonly config: Config;
}

export function findConfig(named: string | undefined): string | undefined {
  if (named === undefined || existsSync(named)) return named ?? DEFAULT_CONFIG_FILES.find((file) => existsSync(file));
  throw new DeriveError(`the config file ${named} does not exist; check the path, or run "cdk8s-derive init"`);
}

export async function loadConfig(path: string): Promise<ConfigFile> {
  const exported = await importCode(path);
  const config = exported.default ?? exported;
  const problem = problemWith(config);
  if (problem) throw new DeriveError(`${path}: ${problem}`);
  return { path, config };
}

const limit = {
  type: 'object',
  required: ['count', 'fraction'],
  properties: { count: { type: 'number', minimum: 0 }, fraction: { type: 'number', minimum: 0, maximum: 1 } },
};
/** Checked by `guardProblem`. */
const anything = { 'x-kubernetes-preserve-unknown-fields': true };
const GUARDS_SCHEMA = {
  type: 'object',
  properties: {
    guards: {
      type: 'object',
      additionalProperties: {
        type: 'object',
        properties: {
          removals: limit,
          updates: limit,
          windowMs: anything,
          protectedKinds: anything,
          disposableKinds: anything,
        },
      },
    },
  },
};

function problemWith(config: unknown): string | undefined {
  if (!isRecord(config) || Object.keys(config).length === 0) {
    return 'it exports no config; end it with "export default defineConfig({ generators: [...] })"';
  }
  const { generators = [], guards, targetClusters, unitPatch, ...options } = config;
  const known = ['generators', 'guards', 'targetClusters', 'unitPatch', ...Object.keys(OPTIONS)];
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    const stem = (key: string): string => key.toLowerCase().replace(/[-_]|s$/g, '');
    const meant = known.find((key) => stem(key) === stem(unknown));
    return `"${unknown}" is no setting; ${meant ? `write "${meant}"` : `use one of ${known.join(', ')}`}`;
  }
  if (unitPatch !== undefined && typeof unitPatch !== 'function')
    return 'unitPatch is not a function; write unitPatch: (unit) => ({ spec: { ... } })';
  if (!Array.isArray(generators)) return 'generators is not a list; write generators: [myGenerator]';
  const bad = generators.findIndex(
    (each) => !isRecord(each) || (each.type !== 'generator' && each.type !== 'aggregate'),
  );
  if (bad >= 0) {
    const remedy =
      typeof generators[bad] === 'function' ? 'call it, as in networkEgress()' : 'make it with defineGenerator';
    return `generators[${bad}] is not a generator; ${remedy}`;
  }
  const [problem] = schemaProblems(guards === undefined ? {} : { guards }, GUARDS_SCHEMA, { unknownFields: 'refuse' });
  if (problem) return problem;
  for (const [name, guard] of Object.entries((guards ?? {}) as Record<string, Guard | undefined>)) {
    const badGuard = guardProblem(guard ?? {});
    if (badGuard) return `guards.${name}.${badGuard}`;
  }
  return targetClustersProblem(targetClusters);
}
