// Finds the objects that the generators read, by running them, and makes fixtures of those.
import { TRACKING_ID } from '../appliers/keys';
import { Engine, maskedStatus, objectsRead, type EngineProps, type Plan } from '../engine';
import { compareText } from '../json';
import type { Secret } from '../kube/core';
import { MASK } from '../kube/secrets/mask';
import { idKey, idOf, isSecret, withoutKeys, type KubeObject } from '../kube/objects';
import { redactOnly, secretValues } from '../kube/secrets/redact';
import { hashedPath, plainPath } from '../output/layout';
import { toYaml } from '../yaml/stringify';
import { secretMasker } from './secret-masker';

export interface Capture {
  /** The text of each fixture, by a path like that of an output file. Sorted. */
  readonly fixtures: ReadonlyMap<string, string>;
  /** Why objects may be missing. */
  readonly problems: readonly string[];
}

/** Annotations in which a tool tracks an object, or keeps a copy of it. */
const BOOKKEEPING = /^(kapp\.k14s\.io\/|deployment\.kubernetes\.io\/revision)/;
const SECRET_HEADER = '# The values are masked. Do not apply this to a cluster.\n';

export async function capture({ settings, ...props }: EngineProps): Promise<Capture> {
  const { input } = props;
  // The output is thrown away, so it takes no key.
  const engine = new Engine({ ...props, settings: { ...settings, plaintextSecrets: true } });
  const plan = await engine.round(new Map(), { now: new Date() });
  const reads = [...plan.decisions.keys()].flatMap(({ run }) => run.reads);
  for (const { source, statusReads = [] } of await engine.states(plan)) {
    if (source.kind) reads.push({ type: 'object', kindId: source.kind.id, key: source.ref }, ...statusReads);
  }

  // Fixtures stand for the hub, so what was read of a target cluster, under an id such as `eu:Service`, is left out.
  const readable = reads.filter(
    (read) => read.type !== 'file' && !read.kindId.includes(':') && input.store.stateOf(read.kindId).state === 'known',
  );
  const objects = new Map(
    readable.flatMap((read) => objectsRead(read, input.store)).map((each) => [idKey(idOf(each)), each]),
  );
  const whole: KubeObject[] = [];
  for (const [, stored] of [...objects].sort(([a], [b]) => compareText(a, b))) {
    // A Secret that cannot be read has already failed its reader, which is reported.
    const object = isSecret(stored) ? await input.secret(stored.metadata).catch(() => undefined) : stored;
    if (object) whole.push(object);
  }
  const mask = secretMasker(whole);
  const fixtures = new Map<string, string>();
  for (const object of whole) {
    const text = isSecret(object)
      ? SECRET_HEADER + toYaml(mask(withoutValues(withoutNoise(object))))
      : toYaml(mask(withMaskedStatus(withoutNoise(object))));
    const plain = plainPath(idOf(object));
    fixtures.set(plain && !fixtures.has(plain) ? plain : hashedPath(idOf(object)), text);
  }
  return { fixtures: new Map([...fixtures].sort(([a], [b]) => compareText(a, b))), problems: problemsOf(plan) };
}

/** The uid, generation and status stay, since output can depend on them. */
function withoutNoise(object: KubeObject): KubeObject {
  const { resourceVersion, managedFields, annotations, ...metadata } = object.metadata;
  return {
    ...object,
    metadata: {
      ...metadata,
      annotations: withoutKeys(annotations, (key) => key === TRACKING_ID || BOOKKEEPING.test(key)),
    },
  };
}

/** Other controllers' messages, and those of earlier releases, may quote a Secret that a generator has just read. */
function withMaskedStatus(object: KubeObject & { status?: unknown }): KubeObject & { status?: unknown } {
  return { ...object, status: maskedStatus(object.status, []) };
}

/** The mask goes in `stringData`, so that a generator that copies the Secret still emits valid base64. */
function withoutValues(secret: Secret): Secret {
  const { data = {}, metadata, ...rest } = secret;
  const values = secretValues([secret]);
  const annotations = Object.entries(metadata.annotations ?? {}).map(([key, text]): [string, string] => [
    key,
    /\b(data|stringData)\\?"?\s*:/.test(text)
      ? MASK
      : key.startsWith('cdk8s-derive/')
        ? text
        : redactOnly(text, values),
  ]);
  return {
    ...rest,
    metadata: { ...metadata, annotations: metadata.annotations && Object.fromEntries(annotations) },
    stringData: Object.fromEntries(Object.keys(data).map((key) => [key, MASK])),
  };
}

function problemsOf({ problems, decisions }: Plan): string[] {
  const failedReads = [...decisions.values()].filter(({ outcome }) => outcome.reason === 'ReadFailed');
  return [...new Set([...problems, ...failedReads.map(({ outcome }) => outcome.message)])];
}
