import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Where this package is installed. Compiled code is one folder deeper than the source. */
export const PACKAGE_ROOT = join(__dirname, existsSync(join(__dirname, '../package.json')) ? '..' : '../..');

export interface PackageJson {
  readonly version: string;
  readonly engines: { readonly node: string };
  readonly files: readonly string[];
  readonly scripts?: unknown;
  readonly dependencies: Readonly<Record<string, string>>;
  readonly bundleDependencies: readonly string[];
  readonly devDependencies: Readonly<Record<string, string>>;
  readonly peerDependencies: Readonly<Record<string, string>>;
}

export function packageJson(): PackageJson {
  return JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')) as PackageJson;
}
