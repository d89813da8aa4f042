// cdk8s offers no way to change what `Helm` and `Include` do, so we step in where their constructors call something
// else. That reaches a subclass too, whenever it was imported. While no hook runs, they do what they always did.
import { Helm, Include, Yaml } from 'cdk8s';
import { _child_process as processes } from 'cdk8s/lib/_child_process';
import { Construct } from 'constructs';
import fs from 'node:fs';
import { join } from 'node:path';
import { toYaml } from '../yaml/stringify';
import { fillHelm, fillInclude } from './constructs';

/** Takes the place of the folder in which `Helm` would leave the values and the output, Secrets included. */
const NOWHERE = join('/', 'cdk8s-derive-nowhere');

let runningHooks = 0;
let restoreFs: (() => void) | undefined;
let isTakenOver = false;
/** What the constructor of `Helm` that is under way has asked for. */
let asked: { values?: unknown; program: string; args: string[] } | undefined;

export async function withOurConstructs<T>(hook: () => Promise<T>): Promise<T> {
  keepOurConstructs();
  try {
    return await hook();
  } finally {
    if (--runningHooks === 0) restoreFs?.();
  }
}

/** For a process of our own, where a hook that has run out of time may go on. */
export function keepOurConstructs(): void {
  if (runningHooks++ === 0) restoreFs = divertFiles();
  if (isTakenOver) return;
  isTakenOver = true;
  takeOverHelm();
  takeOverInclude();
}

/** This is undone, since jest shares `fs` among its test files. */
function divertFiles(): () => void {
  const { mkdtempSync, writeFileSync } = fs;
  fs.mkdtempSync = ((prefix: string, options?: fs.EncodingOption): string => {
    if (!String(prefix).endsWith('cdk8s-helm-')) return mkdtempSync(prefix, options);
    asked = { program: '', args: [] };
    return NOWHERE;
  }) as typeof mkdtempSync;
  fs.writeFileSync = (path, ...rest) => {
    if (typeof path !== 'string' || !path.startsWith(NOWHERE)) writeFileSync(path, ...rest);
  };
  return () => {
    Object.assign(fs, { mkdtempSync, writeFileSync });
    asked = undefined;
  };
}

/** Its constructor makes a folder, writes the values there, runs Helm, writes the output, and passes that to `super`. */
function takeOverHelm(): void {
  const [{ spawnSync }, stringify] = [processes, Yaml.stringify.bind(Yaml)];
  Yaml.stringify = (...documents: unknown[]) => {
    if (asked) [asked.values] = documents;
    return stringify(...documents);
  };
  processes.spawnSync = ((program: string, args: string[], options: object): object => {
    if (!asked) return spawnSync(program, args, options);
    asked = { ...asked, program, args };
    return { status: 0, stdout: '' };
  }) as typeof spawnSync;

  const construct = (_: unknown, given: [Construct, string], type: typeof Helm): object => {
    if (!asked) return Reflect.construct(Include, given, type) as Helm;
    const { program, args, values } = asked;
    asked = undefined;
    const command = {
      program,
      args: args.map((arg) => (String(arg).startsWith(NOWHERE) ? '-' : String(arg))),
      values: values === undefined ? undefined : valuesText(values),
    };
    const [scope, id] = given;
    return fillHelm(scope, id, command, () => Reflect.construct(Construct, [scope, id], type));
  };
  Object.setPrototypeOf(Helm, new Proxy(Include, { construct }));
}

/** Its constructor calls `super`, and then makes an ApiObject of each document from `Yaml.load`. */
function takeOverInclude(): void {
  const load = Yaml.load.bind(Yaml);
  let loading: Construct | undefined;
  const construct = (_: unknown, given: unknown[], type: typeof Include): object =>
    (loading = Reflect.construct(Construct, given, type) as Construct);
  Object.setPrototypeOf(Include, new Proxy(Construct, { construct }));
  Yaml.load = (url: string): unknown[] => {
    const include = loading;
    loading = undefined;
    if (!include || runningHooks === 0) return load(url);
    fillInclude(include, url);
    return [];
  };
}

/** cdk8s leaves `0o17` unquoted, which Helm reads as 15. As in cdk8s, `undefined` takes a default away. */
function valuesText(values: unknown): string {
  const plain = (_key: string, value: unknown): unknown =>
    value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : (value ?? null);
  return toYaml(JSON.parse(JSON.stringify(values, plain)));
}
