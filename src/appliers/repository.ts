// Compares the addresses of git repositories, across their HTTPS, SSH and scp-like forms.

/**
 * `same`: one host and path. `alike`: another host, with a path that differs at most by a prefix, as a Service name
 * gives. `namesake`: it may be a mirror, but only its commits can show that.
 */
export type Likeness = 'same' | 'alike' | 'namesake';

const URL_FORM = /^[\w+.-]+:\/\/(?:[^/]*@)?(\[[^\]]*\]|[^/:]*)(?::\d*)?(.*)$/s;
const SCP_FORM = /^(?:[^/]*@)?(\[[^\]]*\]|[^/:]+):(.*)$/s;

/** What some hosts write in one form of an address and not in another. They are applied in order to `host/path`. */
const SPELLINGS: readonly (readonly [RegExp, string])[] = [
  [/^(?:www|ssh|altssh)\./, ''],
  // Bitbucket Server.
  [/^([^/]*)\/scm(\/[^/]+\/[^/]+)$/, '$1$2'],
  // Azure DevOps, which may leave out a project that is named like the repository.
  [/^(?:dev\.azure|vs-ssh\.visualstudio)\.com\/v3\//, 'dev.azure.com/'],
  [/^([^/.]+)\.visualstudio\.com\/(?:defaultcollection\/)?/, 'dev.azure.com/$1/'],
  [/^(dev\.azure\.com\/[^/]+)\/_git(\/[^/]+)$/, '$1$2$2'],
  [/\/_git\//, '/'],
];

/** As in `example.com/team/derived`, with no credential. One on disk has no host. */
export function repositoryId(url: string): string {
  const [, host = '', path = url] = URL_FORM.exec(url) ?? SCP_FORM.exec(url) ?? [];
  const id = [host, ...path.split('/').filter(Boolean)].join('/').toLowerCase();
  return SPELLINGS.reduce((text, [pattern, plain]) => text.replace(pattern, plain), id.replace(/\/?\.git$/, ''));
}

/** Undefined for an address that is certainly that of another repository. */
export function likenessOf(url: string, ours: string): Likeness | undefined {
  const [a, b] = [partsOf(url), partsOf(ours)];
  if (a.name !== b.name) return undefined;
  const isNested = a.path.endsWith(b.path) || b.path.endsWith(a.path);
  if (a.host !== b.host) return isNested ? 'alike' : 'namesake';
  // Another path on our own host is another repository, even if it is a fork that has our commits.
  return a.path === b.path ? 'same' : isNested ? 'namesake' : undefined;
}

function partsOf(url: string): Record<'host' | 'path' | 'name', string> {
  const id = repositoryId(url);
  const [host = ''] = id.split('/');
  return { host, path: id.slice(host.length), name: id.slice(id.lastIndexOf('/') + 1) };
}
