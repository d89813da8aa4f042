// The settings of an Application or Kustomization that the promises rest on, each with the patch that mends it.
import type { KubeObject } from '../kube/objects';
import type { ApplierName } from './applier';
import { Application, IGNORE_OWNERS, isCascadeFinalizer, STEADY_RETRY } from './argo-cd';
import { fluxSecrets } from './flux';
import type { Hazard } from './verdict';

/** What a folder asks of whatever applies it. The functions read the output, so they are called last. */
export interface Needs {
  /** False for the partial manifests, which are never pruned. */
  readonly isWhole: boolean;
  readonly hasOwners: boolean;
  readonly hasSubfolders: () => boolean;
  readonly hasEncrypted: () => boolean;
}

export interface MissingSetting {
  /** What goes wrong, and the command that mends it. */
  readonly message: string;
  /** Whether it loses objects or stops the applier. The others may be a team's choice. */
  readonly isGrave: boolean;
}

interface Setting<T> {
  readonly isMissing: (subject: T) => boolean;
  /** @default unless the folder has the partial manifests */
  readonly matters?: (needs: Needs) => boolean;
  readonly harm: string;
  readonly isGrave?: true;
  readonly hazard?: Hazard;
  /** The arguments of `kubectl patch`. */
  readonly patch: (subject: T) => string;
}

interface Source {
  readonly directory?: { readonly recurse?: boolean };
  readonly plugin?: object;
}

interface Ignored extends Partial<Record<'group' | 'kind' | 'name' | 'namespace', string>> {
  readonly jsonPointers?: readonly string[];
  readonly jqPathExpressions?: readonly string[];
}

interface Retry {
  readonly limit?: number;
  readonly refresh?: boolean;
  readonly backoff?: { readonly duration?: string; readonly factor?: number; readonly maxDuration?: string };
}

interface ApplicationObject extends KubeObject {
  readonly spec?: {
    readonly source?: Source;
    readonly sources?: readonly Source[];
    readonly ignoreDifferences?: readonly Ignored[];
    readonly syncPolicy?: {
      readonly automated?: Partial<Record<'enabled' | 'prune' | 'selfHeal' | 'allowEmpty', boolean>> | null;
      readonly retry?: Retry;
      readonly syncOptions?: readonly string[];
    };
  };
  readonly status?: { readonly sourceType?: string; readonly sourceTypes?: readonly string[] };
}

interface KustomizationObject extends KubeObject {
  readonly spec?: Partial<Record<'prune' | 'force', boolean>> &
    Partial<
      Record<'deletionPolicy' | 'interval' | 'retryInterval' | 'timeout' | (typeof RENAMINGS)[number], string>
    > & {
      readonly decryption?: object;
      readonly sourceRef?: { readonly name?: string };
    };
}

/** An Application, and the position of its source that has the output. */
type App = ApplicationObject & { readonly index: number };

const always = (): boolean => true;
const ifWhole = ({ isWhole }: Needs): boolean => isWhole;

const [ONLY_CHANGED, RESPECT, REPLACE] = ['ApplyOutOfSyncOnly=true', 'RespectIgnoreDifferences=true', 'Replace=true'];
const RENAMINGS = ['targetNamespace', 'namePrefix', 'nameSuffix'] as const;
const MAX_WAIT_SECONDS = { 'argo-cd': 30, flux: 120 };

/** `Force=true` is not here, since Argo CD reads it only from an object's annotation. */
const ARGO_CD: readonly Setting<App>[] = [
  {
    isMissing: (app) => readerOf(app) === 'Directory' && !sourceOf(app).directory?.recurse,
    // The plugin, which the next one asks for, reads subfolders too.
    matters: (needs) => needs.hasSubfolders() && !needs.hasEncrypted(),
    harm: 'it lacks directory.recurse, so it applies no file in a subfolder',
    isGrave: true,
    patch: (app) => patchSource(app, 'directory', { ...sourceOf(app).directory, recurse: true }),
  },
  {
    isMissing: (app) => readerOf(app) === 'Directory',
    matters: (needs) => needs.hasEncrypted(),
    harm: 'it uses no plugin, so it cannot read the encrypted Secrets; install the plugin',
    isGrave: true,
    patch: (app) => patchSource(app, 'plugin', { name: 'cdk8s-derive' }),
  },
  automated('prune', 'an object stays live when its file is removed'),
  automated('selfHeal', 'a derived object that is edited or deleted is not repaired'),
  automated('allowEmpty', 'the last object is never pruned'),
  {
    isMissing: (app) => isAutomated(app) && repeatsOldCommit(retryOf(app)),
    harm: 'it lacks retry.refresh, so after a refusal it keeps trying the refused commit, and all sources wait for minutes',
    isGrave: true,
    patch: (app) => patchSpec(app, { syncPolicy: { retry: STEADY_RETRY } }),
  },
  {
    isMissing: (app) => isAutomated(app) && !repeatsOldCommit(retryOf(app)) && !isSteady(retryOf(app)),
    harm: 'its retries end or wait long, so a revert is slow to arrive, or a sync is given up during an outage',
    patch: (app) => patchSpec(app, { syncPolicy: { retry: STEADY_RETRY } }),
  },
  {
    isMissing: (app) => !ignoresOwners(app) || !syncOptionsOf(app).includes(ONLY_CHANGED),
    matters: (needs) => needs.isWhole && needs.hasOwners,
    harm: 'it puts back an owner reference that --cascade=orphan took off, so the output gets none, and waits for approval if no sidecar saw its source go',
    isGrave: true,
    hazard: 'restoresOwners',
    patch: (app) =>
      patchSpec(app, {
        ignoreDifferences: ignoresOwners(app) ? undefined : [...(app.spec?.ignoreDifferences ?? []), ...IGNORE_OWNERS],
        syncPolicy: { syncOptions: mendedSyncOptions(app) },
      }),
  },
  {
    isMissing: (app) => ignoresOwners(app) && syncOptionsOf(app).includes(RESPECT),
    matters: (needs) => needs.isWhole && needs.hasOwners,
    harm: `it has ${RESPECT}, so it never takes an owner reference off, and never prunes an object that has one`,
    isGrave: true,
    patch: (app) => patchSpec(app, { syncPolicy: { syncOptions: mendedSyncOptions(app) } }),
  },
  {
    isMissing: (app) => syncOptionsOf(app).includes(REPLACE),
    matters: always,
    harm: `it has ${REPLACE}, so a sync wipes the fields and finalizers that others have set`,
    isGrave: true,
    patch: (app) => patchSpec(app, { syncPolicy: { syncOptions: mendedSyncOptions(app) } }),
  },
  {
    isMissing: ({ metadata }) => metadata.finalizers?.some(isCascadeFinalizer) ?? false,
    harm: 'it has the resources finalizer, so deleting it deletes the derived objects, but for the data that the sidecar has marked',
    hazard: 'cascades',
    patch: (app) => {
      const metadata = { finalizers: app.metadata.finalizers?.filter((name) => !isCascadeFinalizer(name)) };
      // An ApplicationSet adds that finalizer unless it is told otherwise.
      const forSet = { spec: { syncPolicy: { preserveResourcesOnDeletion: true }, template: { metadata } } };
      return patchArguments(app, 'merge', setOf(app) ? forSet : { metadata });
    },
  },
];

const FLUX: readonly Setting<KustomizationObject>[] = [
  {
    isMissing: ({ spec }) => !spec?.decryption,
    matters: (needs) => needs.hasEncrypted(),
    harm: 'it lacks decryption, so an encrypted Secret stops it from applying anything; create the Secret with the age identity',
    isGrave: true,
    patch: (object) => {
      const secretRef = { name: fluxSecrets(object.spec?.sourceRef?.name ?? '').sops };
      return patchSpec(object, { decryption: { provider: 'sops', secretRef } });
    },
  },
  {
    isMissing: ({ spec }) => !spec?.prune,
    harm: 'it lacks prune, so an object stays live when its file is removed',
    // With prune, the default policy begins to delete.
    patch: (object) => patchSpec(object, { prune: true, deletionPolicy: 'Orphan' }),
  },
  {
    isMissing: ({ spec: { deletionPolicy = 'MirrorPrune', prune = false } = {} }) =>
      deletionPolicy === 'MirrorPrune' ? prune : deletionPolicy !== 'Orphan',
    harm: 'its deletionPolicy is not Orphan, so deleting it deletes the derived objects, but for the data that the sidecar has marked',
    hazard: 'cascades',
    patch: (object) => patchSpec(object, { deletionPolicy: 'Orphan' }),
  },
  {
    isMissing: ({ spec }) => spec?.force === true,
    matters: always,
    harm: 'it has force, so it deletes any object whose update is refused, even one that holds data',
    isGrave: true,
    hazard: 'forces',
    patch: (object) => patchSpec(object, { force: false }),
  },
  {
    isMissing: ({ spec }) => RENAMINGS.some((field) => spec?.[field]),
    matters: always,
    harm: `it has ${RENAMINGS.join(' or ')}, so the objects get other names than were generated; save what they hold, since Flux will replace them`,
    isGrave: true,
    patch: (object) => patchSpec(object, Object.fromEntries(RENAMINGS.map((field) => [field, null]))),
  },
  {
    isMissing: ({ spec }) => secondsIn(spec?.retryInterval ?? spec?.interval ?? '') > MAX_WAIT_SECONDS.flux,
    harm: 'it lacks a short retryInterval, so all sources go on waiting long after an outage',
    patch: (object) => patchSpec(object, { retryInterval: '1m' }),
  },
  {
    // By default it is half a minute less than the interval.
    isMissing: ({ spec }) => secondsIn(spec?.timeout ?? spec?.interval ?? '') > MAX_WAIT_SECONDS.flux,
    harm: 'it lacks a short timeout, so one Namespace or class that is not ready holds up all sources, unreported, for that long',
    patch: (object) => patchSpec(object, { timeout: '30s' }),
  },
];

/** A setting that an object lacks, whatever its folder needs. */
export interface Lack extends Pick<Setting<never>, 'hazard'>, MissingSetting {
  readonly matters: (needs: Needs) => boolean;
}

/** `index` is the position of an Application's source. */
export function lacksOf(applier: ApplierName, object: KubeObject, index = 0): Lack[] {
  const check = <T>(settings: readonly Setting<T>[], subject: T): Lack[] =>
    settings
      .filter(({ isMissing }) => isMissing(subject))
      .map(({ harm, patch, isGrave = false, hazard, matters = ifWhole }) => ({
        message: `${harm}${harm.includes(';') ? ', and' : ';'} run kubectl ${patch(subject)}`,
        ...{ isGrave, hazard, matters },
      }));
  return applier === 'flux' ? check(FLUX, object) : check(ARGO_CD, { ...object, index });
}

/** Whether an Application is known to read no plain file in a subfolder, as the root of an app of apps often does not. */
export function skipsSubfolders(application: ApplicationObject, index: number): boolean {
  const app = { ...application, index };
  return readerOf(app) === 'Helm' || (readerOf(app) === 'Directory' && !sourceOf(app).directory?.recurse);
}

/** One that is suspended has a warning of its own, and this patch would resume it. */
function automated(field: 'prune' | 'selfHeal' | 'allowEmpty', harm: string): Setting<App> {
  return {
    isMissing: (app) => isAutomated(app) && !app.spec?.syncPolicy?.automated?.[field],
    harm: `it lacks automated.${field}, so ${harm}`,
    patch: (app) => patchSpec(app, { syncPolicy: { automated: { [field]: true } } }),
  };
}

function isAutomated({ spec }: App): boolean {
  const { automated } = spec?.syncPolicy ?? {};
  return !!automated && automated.enabled !== false;
}

function sourceOf({ spec, index }: App): Source {
  return spec?.sources?.[index] ?? spec?.source ?? {};
}

/** Argo CD may find a plugin or a kustomization by itself, and then only the status says so. */
function readerOf(app: App): string {
  const { status, index } = app;
  return sourceOf(app).plugin ? 'Plugin' : (status?.sourceTypes?.[index] ?? status?.sourceType) || 'Directory';
}

/** The defaults here and in `isSteady` are Argo CD's. */
function retryOf({ spec }: App): Retry {
  return spec?.syncPolicy?.retry ?? { limit: 5 };
}

function repeatsOldCommit({ limit, refresh }: Retry): boolean {
  return !!limit && !refresh;
}

function isSteady({ limit = 0, backoff: { duration = '5s', factor = 2, maxDuration = '3m' } = {} }: Retry): boolean {
  const longest = Math.min(secondsIn(maxDuration) || Infinity, factor > 1 ? Infinity : secondsIn(duration));
  return limit < 0 && longest <= MAX_WAIT_SECONDS['argo-cd'];
}

function ignoresOwners({ spec }: App): boolean {
  return (spec?.ignoreDifferences ?? []).some(
    ({ group, kind, name, namespace, jsonPointers = [], jqPathExpressions = [] }) =>
      group === '*' &&
      kind === '*' &&
      !name &&
      !namespace &&
      [...jsonPointers, ...jqPathExpressions].some((path) => /^[./]metadata[./]ownerReferences$/.test(path)),
  );
}

function syncOptionsOf({ spec }: App): readonly string[] {
  return spec?.syncPolicy?.syncOptions ?? [];
}

/** A patch replaces the whole list, so each mends all of it, and they can be run in any order. */
function mendedSyncOptions(app: App): string[] {
  return [...new Set([...syncOptionsOf(app), ONLY_CHANGED])].filter(
    (option) => option !== REPLACE && option !== RESPECT,
  );
}

/** Of a duration as Go writes it. Argo CD takes a bare number too. */
function secondsIn(duration: string): number {
  const units: Record<string, number> = { h: 3600, m: 60, s: 1, '': 1 };
  const parts = Array.from(duration.matchAll(/([\d.]+)([^\d.]*)/g));
  return parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (units[unit] ?? 0), 0);
}

/** The ApplicationSet that has made an Application, and would undo a patch of it. */
function setOf({ metadata }: KubeObject): string | undefined {
  return metadata.ownerReferences?.find(({ kind }) => kind === 'ApplicationSet')?.name;
}

function patchSpec(object: KubeObject, spec: object): string {
  return patchArguments(object, 'merge', setOf(object) ? { spec: { template: { spec } } } : { spec });
}

/** Sets how a source is read. A merge patch would have to repeat all the sources, whose addresses may hold a password. */
function patchSource(app: App, field: 'directory' | 'plugin', value: object): string {
  if (!app.spec?.sources?.length) return patchSpec(app, { source: { directory: null, [field]: value } });
  const at = `${setOf(app) ? '/spec/template' : ''}/spec/sources/${app.index}`;
  const removal = sourceOf(app).directory ? [{ op: 'remove', path: `${at}/directory` }] : [];
  return patchArguments(app, 'json', [...removal, { op: 'add', path: `${at}/${field}`, value }]);
}

function patchArguments(object: KubeObject, type: 'merge' | 'json', patch: object): string {
  const { kind, metadata } = object;
  const set = setOf(object);
  const resource = kind === Application.kind ? `application${set ? 'set' : ''}s.argoproj.io` : 'kustomization';
  const quoted = JSON.stringify(patch).replaceAll("'", "'\\''");
  return `-n ${metadata.namespace} patch ${resource} ${set ?? metadata.name} --type ${type} -p '${quoted}'`;
}
