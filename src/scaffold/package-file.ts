// A project's package.json. Entries are added to it, and only that of cdk8s-derive is ever changed.
import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { DeriveError, messageOf } from '../errors';
import { changeFile } from '../files/new-file';
import { readText } from '../files/text';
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

  /** In the section that has the package, if one does. */
  setDependency(name: string, spec: string): void {
    this.addDependencies('dependencies', { [name]: spec });
    const section = this.dependency(name)?.section ?? 'dependencies';
    this.json[section] = { ...this.section(section), [name]: spec };
  }

  script(name: string): string | undefined {
    const present = this.section('scripts')[name];
    return typeof present === 'string' && present !== NO_TEST ? present : undefined;
  }

  /** Returns the script's name, which ends in `:generators` if the plain one is for something else. */
  addScript(name: string, command: string, isOurs: (present: string) => boolean): string {
    const scripts = this.section('scripts');
    const present = this.script(name);
    const isFree = present === undefined;
    const key = isFree || isOurs(present) ? name : `${name}:generators`;
    this.json.scripts = { ...scripts, [key]: isFree ? command : (scripts[key] ?? command) };
    return key;
  }

  save(): 'added' | 'changed' | 'unchanged' {
    const { path, text, json } = this;
    if (text !== undefined && JSON.stringify(this.parse()) === JSON.stringify(json)) return 'unchanged';
    changeFile(path, `${JSON.stringify(json, null, /^[ \t]+(?=")/m.exec(text ?? '')?.[0] ?? 2)}\n`);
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
