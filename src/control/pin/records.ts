// Leaves the records of a pinned source as a round would, so that the whole pin is taken back if a part is refused.
import type { Change } from '../../engine';
import { groupBy } from '../../maps';
import { fileText, type GeneratedFile } from '../../output/generated-files';
import { appliedPath, canBeReadBack, refusalPath, releasesPath } from '../../output/layout';
import { appliedText } from '../../output/records/applied';
import { digest, recordIn } from '../../output/records/refusals';
import { releasesIn, releasesRecord } from '../../output/records/releases';
import type { PinContext } from './context';

export function recordsFor(changes: readonly Change[], { present, isFromCluster }: PinContext): Change[] {
  const bySource = groupBy(changes, ({ provenance }) => provenance && appliedPath(provenance));
  return [...bySource].flatMap(([path, own]) => {
    const [{ provenance }] = own;
    if (path === undefined || !provenance) return [];
    const files = own.map((each) => ({
      path: each.path,
      text: present.files.get(each.path) ?? undefined,
      replacedBy: digest(each.text),
    }));
    // The live object shows what one update alone has replaced.
    const applied = isFromCluster && own.length > 1 ? appliedText(provenance, files) : undefined;
    // While a source has a refusal, nothing that it has retired goes. But that record may hold a new password.
    const refusal = recordIn(present.generated.get(refusalPath(provenance)));
    const isInTheWay = refusal?.secrets.length === 0 && own.some(({ action }) => action === 'retiring');
    return [
      ...(applied && canBeReadBack(applied) ? [record(path, applied)] : []),
      ...(isInTheWay ? [record(refusalPath(provenance))] : []),
    ];
  });
}

/** As after `helm rollback`, a chart that then renders what is live runs no hook. One that is running is left to end. */
export function restoredReleases(files: readonly GeneratedFile[], { past, present }: PinContext): Change[] {
  return [...groupBy(files, ({ provenance }) => releasesPath(provenance))].flatMap(([path, [{ provenance }]]) => {
    const [then, now] = [releasesIn(past.generated.get(path)), releasesIn(present.generated.get(path))];
    if (!then || !now || then.uid !== now.uid) return [];
    const done = Object.entries(then.releases).flatMap(([name, progress]) =>
      progress.phase === 'done' ? [[name, { ...progress, awaits: now.releases[name]?.awaits }] as const] : [],
    );
    const releases = { ...now.releases, ...Object.fromEntries(done) };
    const text = fileText(releasesRecord(provenance, { uid: now.uid, releases }));
    return text === present.files.get(path) ? [] : record(path, text);
  });
}

function record(path: string, text?: string): Change {
  return { path, text, action: 'recorded', object: path };
}
