// Keeps a project's own build working once the generators lie in it. The text is edited, so that its comments stay.

const STRING_OR_COMMENT = /"(?:\\.|[^"\\])*"|\/\/.*|\/\*[^]*?\*\//g;
/** A pattern that matches in every folder. */
const EVERYWHERE = /"include"\s*:\s*\[[^\]]*"(\.\/?"|(\.\/)?\*)/;

/** `ours` are the files and folders at the top of the project that hold the generators' TypeScript. */
export function fitTsconfig(text: string, ours: readonly string[]): string {
  const code = text.replace(STRING_OR_COMMENT, (found) => (found.startsWith('"') ? found : ' '.repeat(found.length)));
  const has = (keys: string): boolean => new RegExp(`"(${keys})"\\s*:`).test(code);
  const insert = (after: RegExp, entries: string): string | undefined => {
    const found = after.exec(code);
    if (!found) return undefined;
    const at = found.index + found[0].length;
    const [indent = ''] = /\r?\n[ \t]*(?=")/.exec(code.slice(at)) ?? [];
    const isEmpty = /^\s*[\]}]/.test(code.slice(at));
    const gap = /^[ \t]*\r?\n/.test(code.slice(at)) ? indent : '';
    return text.slice(0, at) + gap + entries + (isEmpty ? '' : ',') + text.slice(at);
  };

  if (has('include|files|extends') && !EVERYWHERE.test(code)) return text;
  if (!has('outDir|rootDir')) {
    // The project compiles the generators. Settings such as those of "cdk8s init" are too old for our declarations.
    if (has('skipLibCheck|extends')) return text;
    return insert(/"compilerOptions"\s*:\s*\{/, '"skipLibCheck": true') ?? text;
  }

  // The generators would lie outside of rootDir, or move all that is built one folder down.
  const names = ours.map((each) => JSON.stringify(each)).filter((name) => !code.includes(name));
  if (names.length === 0) return text;
  // Without "exclude", tsc leaves out its own output.
  const output = Array.from(code.matchAll(/"(?:outDir|declarationDir)"\s*:\s*("[^"]*")/g), ([, folder]) => folder);
  return (
    insert(/"exclude"\s*:\s*\[/, names.join(', ')) ??
    insert(/\{/, `"exclude": [${[...names, ...output].join(', ')}]`) ??
    text
  );
}
