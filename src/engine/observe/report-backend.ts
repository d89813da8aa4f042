// Tells what has been applied in a target cluster that is not read. It all comes from the applier.
import type { Health } from '../../api/status';
import { lacksKind } from '../../appliers/outages';
import { isPassedOver } from '../../appliers/steering';
import { isMentioned } from '../../appliers/verdict';
import { DeriveError } from '../../errors';
import { isHealthyAtOnce } from '../../kube/live/health';
import { displayName, groupKind, idOf, type KubeObject } from '../../kube/objects';
import { append } from '../../maps';
import { appliedObject, pathsOf, readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { clusterOfPath, isManifest } from '../../output/layout';
import { isHandedOver } from '../../output/leaving';
import { sameSecret } from '../../output/stand-ins';
import type { Emitted } from '../emitted';
import { hasApplied, isSilent, verdictOn, type Feedback } from './feedback';
import { HEALTHY, healthFrom } from './health';
import type { Backend, LastApplied, Observation } from './observation';
import type { Sources } from './observer';

/** An applied file, as far as it is needed once the file has gone. */
interface Applied {
  readonly text: string;
  readonly source?: string;
  readonly object?: KubeObject;
}

export class ReportBackend implements Backend {
  /** The files that the appliers last applied, as of a feedback. Only those that differ from before are parsed. */
  private applied?: { feedback: Feedback; byPath: Map<string, Applied>; bySource: Map<string, KubeObject[]> };

  constructor(private readonly from: Sources) {}

  async observe(emitted: Emitted): Promise<Observation> {
    const { feedback, previous, merged, settings } = this.from;
    if (isSilent(String(emitted.cluster), feedback, settings)) {
      const why = `the cluster ${emitted.cluster} has applied, since ${feedback ? 'it pulls' : 'the applier is not being read'}`;
      return { is: 'unreported', why, needsVerdict: true };
    }
    const paths = pathsOf(idOf(emitted.object));
    // A proposal that is being withdrawn differs from what is merged.
    const files = [
      ...paths.map((path) => previous.at(path)),
      ...paths.map((path) => merged && readOutputFile(path, merged.get(path) ?? null)),
    ];
    for (const file of files) {
      if (file?.type !== 'generated' || !hasApplied(feedback, file.path, file.text)) continue;
      if (await this.holds(file, emitted)) return { is: 'applied', health: this.healthOf(file), needsVerdict: true };
    }
    const is = paths.some((path) => this.wasApplied(path)) ? 'pending' : 'absent';
    return { is, what: `${displayName(emitted.object)} to be applied`, needsVerdict: true };
  }

  sight({ path, text }: GeneratedFile): ReturnType<Backend['sight']> {
    const { feedback, merged, settings } = this.from;
    const isHeard = !isSilent(String(clusterOfPath(path)), feedback, settings);
    const isOnItsWay = isHeard ? !hasApplied(feedback, path, text) : merged && merged.get(path) !== text;
    return { live: 'unknown', secret: 'unknown', report: isOnItsWay ? 'pending' : isHeard ? 'applied' : 'unreported' };
  }

  progressOf({ path, text }: GeneratedFile): Promise<'applied' | 'absent' | 'pending'> {
    const isApplied = hasApplied(this.from.feedback, path, text);
    return Promise.resolve(isApplied ? 'applied' : this.wasApplied(path) ? 'pending' : 'absent');
  }

  private healthOf(file: GeneratedFile): Health {
    const verdict = verdictOn(this.from.feedback, file.path);
    const object = appliedObject(file);
    const isHealthy = verdict?.unhealthy ? !isMentioned(object, verdict.unhealthy) : isHealthyAtOnce(groupKind(object));
    if (verdict && !verdict.outage && isHealthy) return HEALTHY;
    return healthFrom(file.object, { state: 'progressing', message: 'its applier does not report it as healthy' });
  }

  async lastApplied(file: GeneratedFile, [old]: readonly GeneratedFile[], refusal = ''): Promise<LastApplied> {
    const verdict = verdictOn(this.from.feedback, file.path);
    if (verdict?.applied && !verdict.appliedFiles)
      throw new DeriveError(`the commit that ${verdict.name} last applied cannot be read`);
    // Flux tries such a file only if it finds no object, but one may be there in a version that the file does not name.
    if (isPassedOver(file.object)) return lacksKind(refusal) ? 'present' : 'none';
    // The file is the only record of a hand-over. Without it the object would be pruned.
    if (isHandedOver(file.object)) return 'present';
    // To seal or unseal a Secret in one commit would delete it, unless its new form has never arrived.
    if (old && !old.sealed !== !file.sealed && !(await this.isMissing(file))) return 'present';
    return old ?? ((await this.isMissing(file)) ? 'none' : 'present');
  }

  /** A failed sync may have created the object all the same, unless there was none, or the applier would not prune it. */
  isMissing(file: GeneratedFile): Promise<boolean> {
    const { tracked, isUntouched } = verdictOn(this.from.feedback, file.path) ?? {};
    if (isUntouched) return Promise.resolve(!this.wasApplied(file.path));
    return Promise.resolve(tracked !== undefined && !isMentioned(appliedObject(file), tracked));
  }

  objectsOf(source: string): KubeObject[] {
    const { feedback } = this.from;
    if (feedback && this.applied?.feedback !== feedback) this.index(feedback);
    return (feedback && this.applied?.bySource.get(source)) ?? [];
  }

  appliedFile(path: string): GeneratedFile | undefined {
    const text =
      !this.from.live.reads(clusterOfPath(path)) && verdictOn(this.from.feedback, path)?.appliedFiles?.get(path);
    const file = text ? readOutputFile(path, text) : undefined;
    return file?.type === 'generated' ? file : undefined;
  }

  private index(feedback: Feedback): void {
    const [byPath, bySource] = [new Map<string, Applied>(), new Map<string, KubeObject[]>()];
    for (const { cluster, appliedFiles } of feedback.verdicts) {
      for (const [path, text] of this.from.live.reads(cluster) ? [] : (appliedFiles ?? [])) {
        if (text === null || clusterOfPath(path) !== cluster || !isManifest(path)) continue;
        const known = this.applied?.byPath.get(path);
        const { source, object } =
          byPath.set(path, known?.text === text ? known : outlineOf(path, text)).get(path) ?? {};
        if (source && object) append(bySource, source, object);
      }
    }
    this.applied = { feedback, byPath, bySource };
  }

  private wasApplied(path: string): boolean {
    return verdictOn(this.from.feedback, path)?.appliedFiles?.has(path) ?? false;
  }

  /** A hook that asks has a Secret whose file is not made yet, and goes by the content. */
  private async holds(file: GeneratedFile, emitted: Emitted): Promise<boolean> {
    const text = this.from.textOf(emitted, this.from.previous.files.get(file.path) ?? undefined);
    if (text !== undefined) return text === file.text;
    return sameSecret((await this.from.previous.decrypt(file)).secret, emitted.object);
  }
}

function outlineOf(path: string, text: string): Applied {
  const file = readOutputFile(path, text);
  if (file.type !== 'generated') return { text };
  const { apiVersion, kind, metadata } = file.object;
  return { text, source: file.provenance.source, object: { apiVersion, kind, metadata } };
}
