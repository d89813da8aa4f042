// Brings forward the retry of what the API server has refused.
import type { Generator } from '../api/generator';
import type { Change } from '../engine';
import type { OutputFiles } from '../output/destination';
import { refusalPath } from '../output/layout';
import { describeSource } from '../output/provenance';
import { generatorTarget } from '../output/records/control';
import { dueNow, isDue, recordText, refusalRecords, type RefusalRecord } from '../output/records/refusals';
import { counted } from '../report/text';
import { Names } from '../review/names';
import { editMessage, type Edit } from './edit';

export interface RetryRequest {
  readonly targets: readonly string[] | 'all';
  readonly reason?: string;
  readonly now: Date;
}

export function retry(files: OutputFiles, generators: readonly Generator[], request: RetryRequest): Edit {
  const records = refusalRecords(files);
  const namesOfRecord = ({ provenance, objects }: RefusalRecord): string[] => [
    generatorTarget(provenance.generator),
    provenance.source,
    ...objects.map(({ object }) => object),
  ];
  const names = new Names(
    records.flatMap(namesOfRecord).map((name) => ({ name })),
    generators,
  );
  const remedy = records.length > 0 ? '"cdk8s-derive status" lists what is' : 'nothing is';
  const typed =
    request.targets === 'all' ? undefined : request.targets.map((each) => names.demand(each, 'is not refused', remedy));
  const chosen = records.filter((record) => !typed || namesOfRecord(record).some((name) => typed.includes(name)));

  const targets = chosen.map(({ provenance }) => describeSource(provenance)).sort();
  const notes = targets.map((target) => `${target} is tried again in the next round.`);
  const changes = chosen
    .filter((record) => !isDue(record, request.now))
    .map((record): Change => {
      const path = refusalPath(record.provenance);
      return { path, text: recordText(dueNow(record)), action: 'recorded', object: path };
    });
  const subject = `Retry ${targets.length === 1 ? targets.join() : counted(targets.length, 'source')}`;
  return {
    targets,
    changes,
    message: editMessage(subject, notes, request.reason),
    notes: notes.length > 0 ? notes : ['Nothing is refused.'],
  };
}
