// Leaves the records of a pinned source as a round would, so that the whole pin is taken back if a part is refused.
import type { Change } from '../../engine';
import { groupBy } from '../../maps';
import { appliedPath, canBeReadBack, refusalPath } from '../../output/layout';
import { appliedText } from '../../output/records/applied';
import { digest, recordIn } from '../../output/records/refusals';
import type { PinContext } from './context';

export function recordsFor(changes: readonly Change[], { present, isFromCluster }: PinContext): Change[] {
  const record = (path: string, text?: string): Change => ({ path, text, action: 'recorded', object: path });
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
