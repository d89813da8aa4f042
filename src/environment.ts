// Keeps our credentials from the programs that a generator starts.
//
// They are taken out of the process's environment, which is what a child, a thread and a native module get. In its
// place, `process.env` answers for them by name and does not list them, so a config can still read one, and a copy such
// as `{ ...process.env }` has none.

/** Any of our options may be a credential, hold one as a URL does, or say where one is. */
const OURS = /^(CDK8S_DERIVE_|SOPS_AGE_)/i;
const AGE_IDENTITY = /AGE-(SECRET-KEY|PLUGIN)-[A-Z\d-]*1[A-Z\d]{20}/i;
/** A shorter credential may be a plain word, which another variable has by chance. */
const MIN_COPY_LENGTH = 8;

type Test = (name: string, value: string) => boolean;

const withheld = new Map<string, string>();
const tests: Test[] = [];
/** The process's own. Unset until `guardEnvironment`, so a caller that shares its process with us keeps its variables. */
let inherited: NodeJS.ProcessEnv | undefined;

/** For a process that may call generators, before it loads any code of the user's. */
export function guardEnvironment(): void {
  const real = (inherited = process.env);
  process.env = new Proxy(real, {
    get: (_, name: string) => withheld.get(name) ?? real[name],
    has: (_, name: string) => withheld.has(name) || name in real,
    getOwnPropertyDescriptor: (_, name: string) =>
      withheld.has(name)
        ? { value: withheld.get(name), writable: true, configurable: true, enumerable: false }
        : Object.getOwnPropertyDescriptor(real, name),
    deleteProperty: (_, name: string) => withheld.delete(name) || delete real[name],
    // A config may set one, as from a .env file.
    set(_, name: string, value: unknown) {
      place(real, name, String(value));
      return true;
    },
  });
  withhold((name, value) => OURS.test(name) || AGE_IDENTITY.test(value));
  withholdCopiesOf([process.env.CDK8S_DERIVE_GIT_TOKEN]);
}

/** From now on, no program inherits a variable that passes the test. */
export function withhold(test: Test): void {
  if (!inherited) return;
  tests.push(test);
  // All tests are run again, since `process.loadEnvFile` goes past `process.env`.
  for (const [name, value = ''] of Object.entries(inherited)) {
    if (isCredential(name, value)) place(inherited, name, withheld.get(name) ?? value);
  }
}

/** A credential often comes from a variable of another name, such as a CI system's. */
export function withholdCopiesOf(credentials: readonly (string | undefined)[]): void {
  const known = credentials.map((each) => each?.trim() ?? '').filter(({ length }) => length >= MIN_COPY_LENGTH);
  const isWord = (text: string): boolean => /^[a-z._-]{0,23}$/i.test(text);
  withhold((_, value) => known.some((each) => (isWord(each) ? value.trim() === each : value.includes(each))));
}

/** With all that is withheld, for our own code and for another run of this program. */
export function wholeEnvironment(env = process.env): NodeJS.ProcessEnv {
  return env === process.env ? { ...env, ...Object.fromEntries(withheld) } : env;
}

/** For a program of ours that finds its own credentials, such as git or the cluster's credential plugin. */
export function withoutOurVariables(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(env).filter(([name, value = '']) => !OURS.test(name) && !AGE_IDENTITY.test(value)),
  );
}

function isCredential(name: string, value: string): boolean {
  return withheld.has(name) || tests.some((test) => test(name, value));
}

function place(env: NodeJS.ProcessEnv, name: string, value: string): void {
  if (!isCredential(name, value)) return void (env[name] = value);
  withheld.set(name, value);
  delete env[name];
}
