// A project's package.json. Entries are added to it, and none is changed.
import { existsSync, writeFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { DeriveError, messageOf } from '../errors';
import { fileError, readText } from '../files/text';
import { compareText, isRecord } from '../json';

const DEPENDENCY_SECTIONS = ['dependencies', 'devDependencies', 'optionalDependencies'] as const;
type Section = (typeof DEPENDENCY_SECTIONS)[number];

/** What `npm init` writes for want of a test. */
const NO_TEST = 'echo "Error: no test specified" && exit 1';

export class PackageFile {
  /** Undefined in a new project. */
  readonly text: string | undefined;
  private readonly json: Record<string, unknown>;

  constructor(readonly path: string) {
    this.text = existsSync(path) ? readText(path) : undefined;
    const name = basename(dirname(resolve(path)))
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-');
    this.json =
      this.text === undefined ? { name: name.replace(/^-/, '') || 'generators', private: true } : this.parse();
  }

  field(name: string): unknown {
    return this.json[name];
  }

  get dependencyNames(): string[] {
    return DEPENDENCY_SECTIONS.flatMap((each) => Object.keys(this.section(each))).sort();
  }

  dependency(name: string): { readonly spec: string; readonly section: Section } | undefined {
    const section = DEPENDENCY_SECTIONS.find((each) => name in this.section(each));
    return section && { spec: String(this.section(section)[name]), section };
  }

  addDependencies(section: Section, wanted: Readonly<Record<string, string | undefined>>): void {
    const missing = Object.entries(wanted).filter(([name]) => !this.dependency(name));
    if (missing.length === 0) return;
    const entries = [...Object.entries(this.section(section)), ...missing];
    this.json[section] = Object.fromEntries(entries.sort(([a], [b]) => compareText(a, b)));
  }

  /** Returns the script's name, which ends in `:generators` if the plain one is for something else. */
  addScript(name: string, command: string, isOurs: (present: string) => boolean): string {
    const scripts = this.section('scripts');
    const present = scripts[name];
    const isFree = typeof present !== 'string' || present === NO_TEST;
    const key = isFree || isOurs(present) ? name : `${name}:generators`;
    this.json.scripts = { ...scripts, [key]: isFree ? command : (scripts[key] ?? command) };
    return key;
  }

  save(): 'added' | 'changed' | 'unchanged' {
    const { path, text, json } = this;
    if (text !== undefined && JSON.stringify(this.parse()) === JSON.stringify(json)) return 'unchanged';
    try {
      writeFileSync(path, `${JSON.stringify(json, null, /^[ \t]+(?=")/m.exec(text ?? '')?.[0] ?? 2)}\n`);
    } catch (error) {
      throw fileError('write', path, error);
    }
    return text === undefined ? 'added' : 'changed';
  }

  private section(name: string): Record<string, unknown> {
    const section = this.json[name];
    return isRecord(section) ? section : {};
  }

  private parse(): Record<string, unknown> {
    let json: unknown;
    try {
      json = JSON.parse(this.text ?? '');
    } catch (cause) {
      throw new DeriveError(`${this.path} is not valid JSON; mend it first: ${messageOf(cause)}`, { cause });
    }
    if (!isRecord(json)) throw new DeriveError(`${this.path} holds no JSON object; mend or remove it`);
    return json;
  }
}
